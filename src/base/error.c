#include "base/error.h"

#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[CN_ERROR_BYTES];

const char *clnet_last_error(void) {
    return last_error;
}

const char *clnet_version(void) {
    return CLNET_VERSION_TEXT;
}

void cn_error_set_list(const char *format, va_list arguments) {
    char message[CN_ERROR_BYTES] = "";
    (void)vsnprintf(message, sizeof message, format, arguments);
    memcpy(last_error, message, sizeof message);
}

void cn_error_set(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    cn_error_set_list(format, arguments);
    va_end(arguments);
}

clnet_status cn_error_at(clnet_status status, const char *place_format, ...) {
    if (status == CLNET_OK)
        return status;
    char place[CN_ERROR_BYTES] = "";
    va_list arguments;
    va_start(arguments, place_format);
    (void)vsnprintf(place, sizeof place, place_format, arguments);
    va_end(arguments);
    return CN_FAIL(status, "%s: %s", place, last_error);
}

bool cn_first_error_keep(cn_first_error *first, clnet_status status) {
    if (status != CLNET_OK && first->status == CLNET_OK) {
        first->status = status;
        memcpy(first->message, last_error, sizeof first->message);
    }
    return status == CLNET_OK;
}
