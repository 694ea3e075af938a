// Group 0 of a crew runs every step, and offers the other groups a share of some levels. It does
// any share that has not been taken by the time its own is done, so it never waits for a group that
// is not running. Each other group has a word: the number of its last offer, plus a state.
#define OFFERED 0
#define TAKEN 1
#define FINISHED 2
#define NEXT_OFFER 4
#define LOOKS_FOR_OFFER (1 << 21) // about 0.4 ms

#ifdef __clang__
#define FENCE __sync_synchronize()
#define CHANGE(word, from, to) __sync_bool_compare_and_swap(word, from, to)
#else
#define FENCE mem_fence(CLK_GLOBAL_MEM_FENCE)
#define CHANGE(word, from, to) (atomic_cmpxchg(word, from, to) == (from))
#endif

INLINE void tell_crew(volatile global uint *words, int size, uint news) {
    FENCE;
    for (int member = 1; member < size; member++)
        words[member] = news;
}

// False if none comes for a long time, as when group 0 has ended or is not running.
INLINE bool await_offer(volatile global uint *word, uint offer) {
    for (int look = 0; look < LOOKS_FOR_OFFER; look++)
        if (*word >= offer)
            return true;
    return false;
}

// Where group 0 comes too late, it waits for the share to be finished.
INLINE bool take_share(volatile global uint *word, uint offer, bool leads) {
    if (*word == offer + OFFERED && CHANGE(word, offer + OFFERED, offer + TAKEN))
        return true;
    while (leads && *word != offer + FINISHED) {
    }
    FENCE;
    return false;
}
