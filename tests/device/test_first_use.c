// The check at a driver's first use. cli/test_doctor.py has the drivers that fail it.
#include "runtime/known_answers.h"
#include "support/compare.h"
#include "support/folder.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 4 };

static void *use_first(void *status) {
    *(clnet_status *)status = cn_check_first_use(test_device());
    return NULL;
}

static void threads_share_one_check(void **state) {
    (void)state;
    (void)test_device();
    assert_int_equal(setenv("CLNET_CACHE_DIR", "cache", 1), 0);
    assert_int_equal(unsetenv("CLNET_CACHE") || unsetenv("CLNET_DRIVER_CHECK"), 0);
    pthread_t threads[THREADS];
    clnet_status statuses[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, use_first, &statuses[i]), 0);
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
    for (int i = 0; i < THREADS; i++)
        assert_ok(statuses[i]);

    // The pass is the only entry, and a second check would write it again.
    cn_phrase pass;
    assert_int_equal(count_entries("cache", &pass), 1);
    assert_contains(pass.text, ".passed");
    assert_int_equal(unlink(pass.text), 0);
    assert_ok(cn_check_first_use(test_device()));
    assert_int_equal(count_entries("cache", NULL), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {test_in_folder(threads_share_one_check)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
