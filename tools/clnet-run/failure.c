#include "failure.h"

#include <stdarg.h>
#include <stdio.h>

static char own_message[8192];

void failure_set(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(own_message, sizeof own_message, format, arguments);
    va_end(arguments);
}

const char *failure_message(void) {
    return *own_message ? own_message : clnet_last_error();
}

int exit_status_for(clnet_status status) {
    switch (status) {
    case CLNET_OK: return 0;
    case CLNET_ERROR_INPUT: return EXIT_BAD_INPUT;
    case CLNET_ERROR_DEVICE: return EXIT_DEVICE;
    case CLNET_INTERRUPTED: return EXIT_INTERRUPTED;
    default: return EXIT_RUN_FAILED;
    }
}
