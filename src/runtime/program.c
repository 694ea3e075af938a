#include "runtime/program.h"

#include "base/warning.h"
#include "runtime/pocl_cache.h"
#include "runtime/program_cache.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static cn_cache_key key_for(const clnet_device *device, const char *source, const char *options) {
    return cn_cache_key_of(cn_device_identity(device), options ? options : "", source);
}

// Sources that differ seldom share one.
enum { TURNS = 61 };
static pthread_mutex_t turns[TURNS];

static void make_turns(void) {
    for (int i = 0; i < TURNS; i++)
        pthread_mutex_init(&turns[i], NULL);
}

pthread_mutex_t *cn_program_lock(const char *source) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_turns);
    cn_cache_key key = cn_cache_key_of("", "", source ? source : "");
    pthread_mutex_t *turn = &turns[key.bytes[0] % TURNS];
    pthread_mutex_lock(turn);
    return turn;
}

static void append_build_log(cl_program program, cl_device_id id) {
    size_t bytes = 0;
    if (clGetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes) != CL_SUCCESS)
        return;
    char *log = calloc(bytes + 1, 1);
    bool is_read = log && (bytes == 0 || clGetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_LOG,
                                                               bytes, log, NULL) == CL_SUCCESS);
    if (is_read && log[strspn(log, " \t\r\n")])
        cn_error_set("%s; the compiler said:\n%s", clnet_last_error(), log);
    else if (is_read)
        cn_error_set("%s; the compiler gave no reason, so update the driver or try another device",
                     clnet_last_error());
    free(log);
}

// Builds a program whose creation gave `code`. On failure it is released.
static clnet_status finish_build(cl_device_id id, cl_int code, const char *options,
                                 cl_program *program) {
    if (code == CL_SUCCESS)
        code = clBuildProgram(*program, 1, &id, options, NULL, NULL);
    clnet_status status = cn_cl_check(code, "compiling the kernels");
    if (status != CLNET_OK && *program) {
        append_build_log(*program, id);
        (void)clReleaseProgram(*program);
        *program = NULL;
    }
    return status;
}

static bool build_from_cache(const clnet_device *device, const char *source, const char *options,
                             cl_program *program) {
    cn_cache_key key = key_for(device, source, options);
    size_t bytes = 0;
    unsigned char *binary = cn_cache_load(&key, &bytes);
    if (!binary)
        return false;
    cl_device_id id = cn_device_id(device);
    cl_int code = CL_SUCCESS;
    const unsigned char *binaries[] = {binary};
    *program =
        clCreateProgramWithBinary(cn_device_context(device), 1, &id, &bytes, binaries, NULL, &code);
    clnet_status status = finish_build(id, code, options, program);
    free(binary);
    if (status != CLNET_OK)
        cn_warn("the driver refused an entry of the program cache, so it is compiled again: %s",
                clnet_last_error());
    return status == CLNET_OK;
}

clnet_status cn_program_build(clnet_device *device, const char *source, const char *options,
                              cl_program *program, bool *cached) {
    *cached = build_from_cache(device, source, options, program);
    if (*cached)
        return CLNET_OK;
    cl_int code = CL_SUCCESS;
    *program = clCreateProgramWithSource(cn_device_context(device), 1, &source, NULL, &code);
    return cn_error_at(finish_build(cn_device_id(device), code, options, program), "%s",
                       cn_device_name(device));
}

static clnet_status fetch_binary(cl_program program, unsigned char **binary, size_t *bytes) {
    const char *doing = "fetching the compiled program";
    CN_TRY(cn_cl_check(
        clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof *bytes, bytes, NULL), doing));
    if (*bytes == 0)
        return CN_FAIL(CLNET_ERROR_DEVICE, "the driver gives no binaries");
    *binary = calloc(*bytes, 1);
    if (!*binary)
        return CN_OUT_OF_MEMORY();
    return cn_cl_check(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof *binary, binary, NULL),
                       doing);
}

void cn_program_store(clnet_device *device, const char *source, const char *options,
                      cl_program program) {
    // This may run after a failure, whose message the caller has yet to read.
    char earlier_error[CN_ERROR_BYTES];
    (void)snprintf(earlier_error, sizeof earlier_error, "%s", clnet_last_error());
    if (cn_cache_prepare() &&
        (cn_cache_is_named() || !cn_pocl_keeps_programs(cn_device_identity(device)))) {
        cn_cache_key key = key_for(device, source, options);
        unsigned char *binary = NULL;
        size_t bytes = 0;
        // A partial binary is worth no warning: the process that caused it stores the same program.
        if (fetch_binary(program, &binary, &bytes) != CLNET_OK)
            cn_warn("the program cache was not updated: %s", clnet_last_error());
        else if (!cn_pocl_binary_is_partial(binary, bytes))
            cn_cache_store(&key, binary, bytes);
        free(binary);
    }
    cn_error_set("%s", earlier_error);
}
