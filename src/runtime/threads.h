// Threads of the library's own.
#ifndef CN_RUNTIME_THREADS_H
#define CN_RUNTIME_THREADS_H

#include <clnet/status.h>
#include <pthread.h>

// The thread blocks signals, so that the caller's handlers run where they did before.
// `purpose` is for the message, as in "stream the data".
clnet_status cn_start_thread(pthread_t *thread, void *(*run)(void *context), void *context,
                             const char *purpose);

#endif
