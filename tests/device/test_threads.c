// Sessions on several threads at once, from the first use of the driver on.
#include "base/text.h"
#include "support/check.h"
#include "support/tally.h"

#include <pthread.h>
#include <string.h>

enum { THREADS = 2, CYCLES = 6 };

typedef struct {
    int number;
    pthread_barrier_t *barrier;
    cn_first_error error;
} worker;

// Each thread makes its own mistake, and reads the message once both have.
static clnet_status keeps_its_own_message(const worker *self, clnet_device *device) {
    cn_phrase name = cn_phrase_of("thread%d", self->number);
    clnet_session *session = NULL;
    clnet_status status = tally_create(device, 2, &session);
    (void)clnet_session_read(session, name.text, NULL, 0);
    (void)pthread_barrier_wait(self->barrier);
    clnet_session_destroy(session);
    CN_TRY(status);
    return strstr(clnet_last_error(), name.text) ? CLNET_OK : CLNET_ERROR_INTERNAL;
}

// The two build different programs at once, and then the same one.
static void *work(void *context) {
    worker *self = context;
    clnet_device *device = NULL;
    (void)pthread_barrier_wait(self->barrier);
    cn_first_error_keep(&self->error, clnet_device_create(NULL, NULL, &device));
    for (int cycle = 0; cycle < CYCLES; cycle++)
        cn_first_error_keep(&self->error,
                            tally_cycle(device, cycle < CYCLES / 2 ? 2 + self->number : 2,
                                        100 * self->number + cycle));
    cn_first_error_keep(&self->error, keeps_its_own_message(self, device));
    clnet_device_destroy(device);
    return NULL;
}

static void two_sessions_on_two_threads_give_right_answers(void **state) {
    (void)state;
    pthread_barrier_t barrier;
    pthread_t threads[THREADS];
    worker workers[THREADS];
    assert_int_equal(pthread_barrier_init(&barrier, NULL, THREADS), 0);
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){.number = i, .barrier = &barrier};
        assert_int_equal(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
    assert_int_equal(pthread_barrier_destroy(&barrier), 0);
    for (int i = 0; i < THREADS; i++)
        assert_ok(cn_first_error_raise(&workers[i].error));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_sessions_on_two_threads_give_right_answers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
