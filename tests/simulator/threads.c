/* Runs a kernel's grid on one processor. Threads that meet at barriers and shuffles are coroutines.
 *
 * A warp runs as far as it can before the next one starts, and every other block takes its warps in reverse, so a
 * missing barrier gives a wrong answer.
 */
#undef _FORTIFY_SOURCE /* which forbids a jump to another stack */
#include <setjmp.h>
#include <stdlib.h>
#include <ucontext.h>

#include "simulator.h"

enum { WARP = 32, MAX_THREADS = 1024, STACK_BYTES = 1 << 18 };
typedef enum { AT_SHUFFLE, AT_BARRIER, FINISHED } Stop;
typedef struct { jmp_buf resume; int exists; Stop stop; uint32_t offered, source, taken; } Fiber;

static Fiber fibers[MAX_THREADS];
static jmp_buf scheduler;
static const Code *code;
static const int64_t *words;
static unsigned thread, block;

int sim_thread(void) { return thread; }
int sim_block(void) { return block; }

static void stop(Stop reason) {
    fibers[thread].stop = reason;
    if (!_setjmp(fibers[thread].resume)) _longjmp(scheduler, 1);
}

void sim_barrier(void) { stop(AT_BARRIER); }

uint32_t sim_shuffle(uint32_t members, uint32_t value, uint32_t source, uint32_t clamp) {
    if (members != UINT32_MAX || clamp != WARP - 1) fault("a shuffle is not over the whole warp");
    fibers[thread].offered = value;
    fibers[thread].source = source % WARP;
    stop(AT_SHUFFLE);
    return fibers[thread].taken;
}

static void live(void) {
    for (;;) {
        code->function(words);
        stop(FINISHED);
    }
}

static void resume(void) {
    static ucontext_t start;
    if (_setjmp(scheduler)) return;
    if (fibers[thread].exists) _longjmp(fibers[thread].resume, 1);
    fibers[thread].exists = 1;
    getcontext(&start);
    start.uc_stack = (stack_t){.ss_sp = malloc(STACK_BYTES), .ss_size = STACK_BYTES};
    makecontext(&start, live, 0);
    setcontext(&start);
}

/* Returns whether the threads all stopped for one reason. If not, they are abandoned. */
static int agree(unsigned first, unsigned count) {
    for (unsigned other = first; other < first + count; other++) {
        if (fibers[other].stop == fibers[first].stop) continue;
        fault("threads %u and %u of block %u do not meet", first, other, block);
        for (unsigned each = 0; each < MAX_THREADS; each++) fibers[each].exists = 0;
        return 0;
    }
    return 1;
}

static int run_warp(unsigned first) {
    do {
        for (thread = first; thread < first + WARP; thread++) resume();
        if (!agree(first, WARP)) return 0;
        for (unsigned lane = first; lane < first + WARP; lane++)
            fibers[lane].taken = fibers[first + fibers[lane].source].offered;
    } while (fibers[first].stop == AT_SHUFFLE);
    return 1;
}

static int run_block(unsigned threads) {
    do {
        for (unsigned first = 0; first < threads; first += WARP)
            if (!run_warp(block % 2 ? first : threads - WARP - first)) return 0;
        if (!agree(0, threads)) return 0;
    } while (fibers[0].stop == AT_BARRIER);
    return 1;
}

void run_grid(const Code *kernel, const int64_t *parameters, unsigned blocks, unsigned threads) {
    code = kernel;
    words = parameters;
    for (block = blocks; block--;) {
        if (code->cooperates && !run_block(threads)) return;
        for (thread = 0; !code->cooperates && thread < threads; thread++) code->function(words);
    }
}
