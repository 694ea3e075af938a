#include "runtime/threads.h"

#include "io/file.h"

#include <signal.h>

// Drivers compile, and some run kernels, on the calling thread. Its default stack is only 2 MiB
// under `ulimit -s unlimited`, which clusters often set.
enum { STACK_BYTES = 16 << 20 };

static int create(pthread_t *thread, void *(*run)(void *context), void *context) {
    pthread_attr_t attributes;
    int code = pthread_attr_init(&attributes);
    if (code != 0)
        return code;
    code = pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (code == 0)
        code = pthread_create(thread, &attributes, run, context);
    pthread_attr_destroy(&attributes);
    return code;
}

clnet_status cn_start_thread(pthread_t *thread, void *(*run)(void *context), void *context,
                             const char *purpose) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigdelset(&all, SIGFPE); // PoCL handles it where a kernel divides by zero
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = create(thread, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code == 0 ? CLNET_OK
                     : CN_FAIL(CLNET_ERROR_RUN, "cannot start a thread to %s: %s", purpose,
                               cn_errno_phrase(code).text);
}
