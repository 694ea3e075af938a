#ifndef CN_BASE_CLOCK_H
#define CN_BASE_CLOCK_H

#include <time.h>

// Seconds on a clock that never runs backwards.
static inline double cn_clock_seconds(void) {
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#endif
