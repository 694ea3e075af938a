// A terminal's Ctrl-C reaches the driver's linker too, and PoCL aborts the process if that dies.
// Threads and children inherit a blocked signal, so it is blocked wherever a driver starts them.
#ifndef CN_RUNTIME_INTERRUPTS_H
#define CN_RUNTIME_INTERRUPTS_H

#include <pthread.h>
#include <signal.h>

// Returns this thread's mask as it was, for cn_restore_interrupts.
static inline sigset_t cn_hold_interrupts(void) {
    sigset_t interrupt;
    sigset_t before;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    pthread_sigmask(SIG_BLOCK, &interrupt, &before);
    return before;
}

static inline void cn_restore_interrupts(const sigset_t *before) {
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

#endif
