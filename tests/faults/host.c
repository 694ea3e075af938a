// Stands in for whatever takes host memory, a thread or a file.
#include "faults/layer.h"

#include <dirent.h>
#include <errno.h>
#include <jansson.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

static bool is_refused(const char *call) {
    if (!fault_strikes(FAULT_ALLOCATION, call) && !fault_strikes(FAULT_EXHAUSTION, call))
        return false;
    errno = ENOMEM;
    return true;
}

#define TAKE(name, ...) (is_refused(#name) ? NULL : ledger_add(REAL(name)(__VA_ARGS__), #name))

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's own names
WRAP(malloc, void *, size_t bytes) {
    return TAKE(malloc, bytes);
}

WRAP(calloc, void *, size_t count, size_t size) {
    return TAKE(calloc, count, size);
}

WRAP(realloc, void *, void *old, size_t bytes) {
    if (is_refused("realloc"))
        return NULL;
    (void)ledger_remove(old);
    return ledger_add(REAL(realloc)(old, bytes), "realloc");
}

WRAP(strdup, char *, const char *text) {
    return TAKE(strdup, text);
}

WRAP(strndup, char *, const char *text, size_t length) {
    return TAKE(strndup, text, length);
}

WRAP(realpath, char *, const char *path, char *room) {
    return room ? REAL(realpath)(path, room) : TAKE(realpath, path, NULL);
}

WRAP(free, void, void *memory) {
    (void)ledger_remove(memory);
    REAL(free)(memory);
}

WRAP(newlocale, locale_t, int categories, const char *name, locale_t base) {
    return is_refused("newlocale") ? NULL : REAL(newlocale)(categories, name, base);
}

// With 64-bit offsets, the linker knows fopen and gzopen by these names.
FILE *fopen64(const char *path, const char *mode);

WRAP(fopen64, FILE *, const char *path, const char *mode) {
    return TAKE(fopen64, path, mode);
}

WRAP(gzopen64, gzFile, const char *path, const char *mode) {
    return is_refused("gzopen") ? NULL : REAL(gzopen64)(path, mode);
}

WRAP(opendir, DIR *, const char *path) {
    return is_refused("opendir") ? NULL : REAL(opendir)(path);
}

WRAP(fdopen, FILE *, int descriptor, const char *mode) {
    return TAKE(fdopen, descriptor, mode);
}

WRAP(fclose, int, FILE *stream) {
    (void)ledger_remove(stream);
    return REAL(fclose)(stream);
}

// Thousands of runs would wait for the disk.
WRAP(fsync, int, int descriptor) {
    return descriptor < 0 ? REAL(fsync)(descriptor) : 0;
}

// NOLINTBEGIN(performance-no-int-to-ptr): a thread's number is its key in the ledger
WRAP(pthread_create, int, pthread_t *thread, const pthread_attr_t *attributes,
     void *(*work)(void *), void *context) {
    int code = is_refused("pthread_create")
                   ? EAGAIN
                   : REAL(pthread_create)(thread, attributes, work, context);
    if (code == 0)
        (void)ledger_add((void *)*thread, "pthread_create");
    return code;
}

WRAP(pthread_join, int, pthread_t thread, void **result) {
    (void)ledger_remove((void *)thread);
    return REAL(pthread_join)(thread, result);
}
// NOLINTEND(performance-no-int-to-ptr)

// Jansson 2.14 does not check that its buffer for a token has doubled, and then drops characters or
// reads past the end. No caller can prevent that, so those sizes are never refused.
static void *allocate_for_jansson(size_t bytes) {
    bool may_be_token = bytes >= 32 && (bytes & (bytes - 1)) == 0;
    return !may_be_token && is_refused("Jansson") ? NULL
                                                  : ledger_add(REAL(malloc)(bytes), "Jansson");
}

__attribute__((constructor)) static void serve_jansson(void) {
    json_set_alloc_funcs(allocate_for_jansson, __wrap_free);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
