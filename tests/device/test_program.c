// Contexts, compiling and the program cache.
#include "runtime/pocl_cache.h"
#include "runtime/program.h"
#include "runtime/program_cache.h"
#include "support/folder.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char source[] = "kernel __attribute__((reqd_work_group_size(1, 1, 1)))\n"
                             "void answer(global int *out) { *out = ANSWER; }\n";

static clnet_device *device;
static cn_phrase warning;

static void keep_warning(void *context, const char *message) {
    *(cn_phrase *)context = cn_phrase_of("%s", message);
}

static int open_device(void **state) {
    (void)state;
    clnet_set_warning_handler(keep_warning, &warning);
    assert_ok(clnet_device_create(NULL, NULL, &device));
    return unsetenv("CLNET_CACHE") || setenv("CLNET_CACHE_DIR", "cache/programs", 1);
}

static int close_device(void **state) {
    (void)state;
    clnet_device_destroy(device);
    return 0;
}

static int launch(cl_program program) {
    cl_context context = cn_device_context(device);
    cl_command_queue queue = clCreateCommandQueue(context, cn_device_id(device), 0, NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof(cl_int), NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "answer", NULL);
    const size_t one = 1;
    cl_int answer = 0;
    assert_int_equal(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer), 0);
    assert_int_equal(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL), 0);
    assert_int_equal(
        clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof answer, &answer, 0, NULL, NULL), 0);
    assert_int_equal(clReleaseKernel(kernel), 0);
    assert_int_equal(clReleaseMemObject(buffer), 0);
    assert_int_equal(clReleaseCommandQueue(queue), 0);
    return answer;
}

// Builds, runs and stores as a session does. Returns whether the cache had the program.
static bool run(int answer) {
    cn_phrase options = cn_phrase_of("-DANSWER=%d", answer);
    cl_program program = NULL;
    bool cached = false;
    warning = (cn_phrase){""};
    assert_ok(cn_program_build(device, source, options.text, &program, &cached));
    assert_int_equal(launch(program), answer);
    if (!cached)
        cn_program_store(device, source, options.text, program);
    assert_int_equal(clReleaseProgram(program), 0);
    return cached;
}

static void the_second_build_comes_from_the_cache(void **state) {
    (void)state;
    assert_false(run(1));
    assert_false(run(2));
    assert_true(run(1));
    assert_true(run(2));
    assert_string_equal(warning.text, "");
    assert_int_equal(count_entries("cache/programs", NULL), 2);
}

static void a_binary_of_pocl_needs_its_bitcode(void **state) {
    (void)state;
    static const unsigned char whole[] = "poclbin\0/program.bc BC\xC0\xDE";
    assert_false(cn_pocl_binary_is_partial(whole, sizeof whole - 1));
    assert_true(cn_pocl_binary_is_partial(whole, sizeof whole - 2));
    assert_false(cn_pocl_binary_is_partial(whole + 1, sizeof whole - 3));
}

static void every_part_changes_the_key(void **state) {
    (void)state;
    const cn_cache_key keys[] = {cn_cache_key_of("a", "b", "c"), cn_cache_key_of("x", "b", "c"),
                                 cn_cache_key_of("a", "x", "c"), cn_cache_key_of("a", "b", "x"),
                                 cn_cache_key_of("a", "", "bc")};
    for (int i = 1; i < 5; i++)
        assert_memory_not_equal(&keys[0], &keys[i], sizeof *keys);
    clnet_device_info info = {.size = sizeof info};
    assert_ok(clnet_device_describe(device, &info));
    assert_contains(cn_device_identity(device), info.name);
    assert_contains(cn_device_identity(device), info.driver_version);
}

static void a_damaged_entry_is_a_warning_and_is_replaced(void **state) {
    (void)state;
    assert_false(run(1));
    cn_phrase entry;
    assert_int_equal(count_entries("cache/programs", &entry), 1);
    for (off_t length = 10; length <= 100; length *= 10) {
        assert_int_equal(truncate(entry.text, length), 0);
        assert_false(run(1));
        assert_contains(warning.text, "damaged");
        assert_true(run(1));
    }
}

static void a_binary_that_the_driver_refuses_is_replaced(void **state) {
    (void)state;
    static const unsigned char junk[256] = "no driver wrote this";
    cn_cache_key key = cn_cache_key_of(cn_device_identity(device), "-DANSWER=1", source);
    assert_true(cn_cache_prepare());
    cn_cache_store(&key, junk, sizeof junk);
    assert_false(run(1));
    assert_contains(warning.text, "refused");
    assert_true(run(1));
}

static void an_unwritable_cache_is_a_warning(void **state) {
    (void)state;
    put_file("cache", "not a folder", 12);
    assert_false(run(1));
    assert_contains(warning.text, "cannot be written");
}

static void a_failed_build_carries_the_log(void **state) {
    (void)state;
    cl_program program = NULL;
    bool cached = true;
    assert_fails(cn_program_build(device, source, "-DANSWER=undeclared_name", &program, &cached),
                 CLNET_ERROR_DEVICE, "undeclared_name");
    assert_contains(clnet_last_error(), "CL_BUILD_PROGRAM_FAILURE");
    assert_null(program);
    assert_fails(cn_cl_check(999, "waiting"), CLNET_ERROR_DEVICE, "while waiting: code 999");
}

static void *open_many_times(void *shared) {
    *(bool *)shared = true;
    for (int i = 0; i < 1000; i++) {
        clnet_device *again = NULL;
        if (clnet_device_create(NULL, NULL, &again) != CLNET_OK ||
            cn_device_context(again) != cn_device_context(device))
            *(bool *)shared = false;
        clnet_device_destroy(again);
    }
    return NULL;
}

static void threads_share_one_context(void **state) {
    (void)state;
    pthread_t threads[4];
    bool shared[4];
    for (int i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, open_many_times, &shared[i]), 0);
    for (int i = 0; i < 4; i++) {
        assert_int_equal(pthread_join(threads[i], NULL), 0);
        assert_true(shared[i]);
    }
    assert_false(run(1));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        test_in_folder(the_second_build_comes_from_the_cache),
        cmocka_unit_test(a_binary_of_pocl_needs_its_bitcode),
        test_in_folder(every_part_changes_the_key),
        test_in_folder(a_damaged_entry_is_a_warning_and_is_replaced),
        test_in_folder(a_binary_that_the_driver_refuses_is_replaced),
        test_in_folder(an_unwritable_cache_is_a_warning),
        test_in_folder(a_failed_build_carries_the_log),
        test_in_folder(threads_share_one_context),
    };
    return cmocka_run_group_tests(tests, open_device, close_device);
}
