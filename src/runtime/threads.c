#include "runtime/threads.h"

#include "io/file.h"

#include <signal.h>

clnet_status cn_start_thread(pthread_t *thread, void *(*run)(void *context), void *context,
                             const char *purpose) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code == 0 ? CLNET_OK
                     : CN_FAIL(CLNET_ERROR_RUN, "cannot start a thread to %s: %s", purpose,
                               cn_errno_phrase(code).text);
}
