# What the operating system and the C compiler provide, under one set of names.
from libc.stdint cimport int64_t


cdef enum:
    LINE_BYTES = 64  # of the cache
    STREAMED_BYTES = 1 << 23  # results this large would not stay in the cache anyway

cdef extern from *:
    """
    #include <stdint.h>
    #include <stdlib.h>
    #ifdef _WIN32
    #include <malloc.h>
    #include <windows.h>
    #define ms_load(p) InterlockedCompareExchange64((p), 0, 0)
    #define ms_exchange(p, v) InterlockedExchange64((p), (v))
    #define ms_add(p, v) InterlockedExchangeAdd64((p), (v))
    #define ms_publish(p, v) WriteRelease64((p), (v))
    #define ms_fence() MemoryBarrier()
    #define ms_pause() YieldProcessor()
    #define ms_prefetch(p) PreFetchCacheLine(PF_TEMPORAL_LEVEL_1, (p))
    #define ms_yield() SwitchToThread()
    #define ms_sleep(n) Sleep(n)
    static inline int ms_top_bit(uint64_t n) {
        unsigned long bit;
        _BitScanReverse64(&bit, n);
        return (int)bit;
    }
    #define ms_aligned(n) _aligned_malloc((n), 64)
    #define ms_free_aligned(p) _aligned_free(p)
    #define ms_map(n) VirtualAlloc(NULL, (n), MEM_COMMIT | MEM_RESERVE, PAGE_READWRITE)
    #define ms_unmap(p, n) VirtualFree((p), 0, MEM_RELEASE)
    #define ms_offer(p, n) VirtualAlloc((p), (n), MEM_RESET, PAGE_READWRITE)
    static inline int64_t ms_now(void) {
        LARGE_INTEGER ticks, rate;
        QueryPerformanceCounter(&ticks);
        QueryPerformanceFrequency(&rate);
        return (int64_t)(ticks.QuadPart * (1e9 / rate.QuadPart));
    }
    #else
    #include <sched.h>
    #include <sys/mman.h>
    #include <time.h>
    #define ms_load(p) __atomic_load_n((p), __ATOMIC_SEQ_CST)
    #define ms_exchange(p, v) __atomic_exchange_n((p), (v), __ATOMIC_SEQ_CST)
    #define ms_add(p, v) __atomic_fetch_add((p), (v), __ATOMIC_SEQ_CST)
    #define ms_publish(p, v) __atomic_store_n((p), (v), __ATOMIC_RELEASE)
    #define ms_fence() __atomic_thread_fence(__ATOMIC_SEQ_CST)
    #if defined(__x86_64__) || defined(__i386__)
    #define ms_pause() __builtin_ia32_pause()
    #elif defined(__aarch64__)
    #define ms_pause() __asm__ volatile("isb")
    #else
    #define ms_pause() ((void)0)
    #endif
    #define ms_prefetch(p) __builtin_prefetch(p)
    #define ms_yield() sched_yield()
    #define ms_sleep(n) nanosleep(&(struct timespec){(n) / 1000, (n) % 1000 * 1000000}, NULL)
    #define ms_top_bit(n) (63 - __builtin_clzll(n))
    #define ms_free_aligned(p) free(p)
    #define ms_unmap(p, n) munmap((p), (n))
    #ifdef MADV_FREE
    #define ms_offer(p, n) madvise((p), (n), MADV_FREE)
    #else
    #define ms_offer(p, n) ((void)0)
    #endif
    static inline void *ms_aligned(size_t n) {
        void *p;
        return posix_memalign(&p, 64, n) ? NULL : p;
    }
    static inline void *ms_map(size_t n) {
        /* Huge pages need an aligned range, so map one more and trim both ends. */
        const size_t huge = (size_t)2 << 20;
        char *p = mmap(NULL, n + huge, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (p == MAP_FAILED) return NULL;
        size_t lead = -(uintptr_t)p % huge;
        if (lead) munmap(p, lead);
        munmap(p + lead + n, huge - lead);
    #ifdef MADV_HUGEPAGE
        madvise(p + lead, n, MADV_HUGEPAGE);
    #endif
        return p + lead;
    }
    static inline int64_t ms_now(void) {
        struct timespec t;
        clock_gettime(CLOCK_MONOTONIC, &t);
        return t.tv_sec * (int64_t)1000000000 + t.tv_nsec;
    }
    #endif
    #define ms_start_thread(work, argument) (PyThread_start_new_thread((work), (argument)) != (unsigned long)-1)
    """
    int64_t atomic_load "ms_load"(int64_t* place) noexcept nogil
    int64_t atomic_exchange "ms_exchange"(int64_t* place, int64_t value) noexcept nogil
    int64_t atomic_add "ms_add"(int64_t* place, int64_t value) noexcept nogil  # returns the earlier value
    void publish "ms_publish"(int64_t* place, int64_t value) noexcept nogil  # after every earlier write
    void fence "ms_fence"() noexcept nogil
    void pause "ms_pause"() noexcept nogil
    void prefetch "ms_prefetch"(const void* place) noexcept nogil  # any address will do
    void yield_core "ms_yield"() noexcept nogil
    void sleep_ms "ms_sleep"(int milliseconds) noexcept nogil
    bint start_thread "ms_start_thread"(void (*work)(void*) noexcept nogil, void* argument) noexcept
    int64_t now_ns "ms_now"() noexcept nogil
    int top_bit "ms_top_bit"(size_t positive) noexcept nogil  # its place, from 0

    void* allocate_aligned "ms_aligned"(size_t size) noexcept nogil  # to 64 bytes
    void free_aligned "ms_free_aligned"(void* data) noexcept nogil
    void* map_pages "ms_map"(size_t size) noexcept nogil
    void unmap_pages "ms_unmap"(void* data, size_t size) noexcept nogil
    # The system may take the pages back whenever it needs them; until it does, using them again costs no fault.
    void offer_pages "ms_offer"(void* data, size_t size) noexcept nogil


cdef inline Py_ssize_t ceil_div(Py_ssize_t count, Py_ssize_t unit) noexcept nogil:
    return 1 if 0 < count <= unit else (count + unit - 1) // unit


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t power_of_two) noexcept nogil:
    return (count + power_of_two - 1) & -power_of_two


cdef inline Py_ssize_t magnitude(Py_ssize_t number) noexcept nogil:
    return -number if number < 0 else number
