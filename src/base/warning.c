#include "base/warning.h"

#include <clnet/status.h>
#include <pthread.h>
#include <stdio.h>

// Held during a call, so that a handler's context may be freed once the handler is replaced.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static clnet_warning_callback current_handler;
static void *current_context;

void clnet_set_warning_handler(clnet_warning_callback handler, void *context) {
    pthread_mutex_lock(&lock);
    current_handler = handler;
    current_context = context;
    pthread_mutex_unlock(&lock);
}

void cn_warn(const char *format, ...) {
    char message[CN_ERROR_BYTES] = "";
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&lock);
    if (current_handler)
        current_handler(current_context, message);
    pthread_mutex_unlock(&lock);
}
