/* What the parts of the simulated driver share. */
#include <stddef.h>
#include <stdint.h>

enum { DEVICES = 2 };

/* A kernel's own IR, compiled for this processor. */
typedef struct {
    void (*function)(const int64_t *words);
    int word_count, max_threads, cooperates;
    char symbol[64];
} Code;

extern int running_device;

void fault(const char *format, ...);
void *sim_memory(uint64_t address, int64_t size, int64_t alignment);
void run_grid(const Code *code, const int64_t *words, unsigned blocks, unsigned threads);
/* Has `work` called on a copy of `state` when the stream gets there. Returns a CUresult. */
int sim_queue(void *stream, void (*work)(void *), const void *state, size_t size);
