// The signals are blocked in every thread, and one thread waits for them. A handler would not do:
// PoCL's LLVM puts in its own, which deletes the files that it is compiling. Children inherit the
// block too, so a terminal's Ctrl-C spares PoCL's linker and gnuplot.
#include "interrupt.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool deferred;
static const char *last_words; // if set, an interrupt is never deferred
static atomic_bool requested;
static atomic_bool hushed;
static sigset_t signals;

static void block_signals(void) {
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    // Ignoring these two is not enough, as a driver's LLVM may put in handlers of its own.
    sigset_t blocked = signals;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
}

// OpenBLAS starts threads as it is loaded, so main would be too late.
__attribute__((used, section(".preinit_array"))) static void (*const before_libraries)(void) =
    block_signals;

// Not through stdio, whose lock another thread may hold.
static void say(const char *text) {
    if (hushed)
        return;
    if (isatty(STDERR_FILENO))
        (void)!write(STDERR_FILENO, "\n", 1);
    (void)!write(STDERR_FILENO, text, strlen(text));
}

static void *wait_for_signals(void *unused) {
    int number = 0;
    while (sigwait(&signals, &number) == 0) {
        pthread_mutex_lock(&lock);
        if (!deferred || last_words) {
            say(last_words
                    ? last_words
                    : "clnet-run: interrupted before the first step, so nothing was written\n");
            _exit(EXIT_INTERRUPTED);
        }
        pthread_mutex_unlock(&lock);
        if (atomic_exchange(&requested, true))
            say("clnet-run: still saving the results; Ctrl-\\ gives them up\n");
    }
    return unused;
}

clnet_status interrupt_watch(void) {
    // A closed pipe or a file size limit is then an error that can be reported.
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)signal(SIGCHLD, SIG_DFL); // if it came ignored, no child could be waited for
    block_signals();                // some C libraries do not run .preinit_array
    pthread_t watcher;
    int code = pthread_create(&watcher, NULL, wait_for_signals, NULL);
    if (code != 0)
        return FAIL(CLNET_ERROR_RUN, "cannot start a thread: %s", strerror(code));
    pthread_detach(watcher);
    return CLNET_OK;
}

void interrupt_defer(void) {
    pthread_mutex_lock(&lock);
    deferred = true;
    pthread_mutex_unlock(&lock);
}

void interrupt_always_ends(const char *message) {
    pthread_mutex_lock(&lock);
    last_words = message;
    pthread_mutex_unlock(&lock);
}

void interrupt_hush(void) {
    hushed = true;
}

bool interrupt_requested(void) {
    return requested;
}
