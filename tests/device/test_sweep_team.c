// A sweep on two devices. Its shapes are those of test_sweep.c's regression, to share its kernels.
#include "support/check.h"
#include "support/pocl.h"
#include "support/rankings.h"

#include <clnet/clnet.h>
#include <math.h>
#include <pthread.h>

enum { ROWS = 100, INPUTS = 5, SEEDS = 3, HOUR = 3600 };

static pthread_t caller;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
clnet_status __real_clnet_session_report(const clnet_session *session, clnet_report *report);
clnet_status __wrap_clnet_session_report(const clnet_session *session, clnet_report *report);

// The second device claims a compilation that outlasts the whole run.
clnet_status __wrap_clnet_session_report(const clnet_session *session, clnet_report *report) {
    clnet_status status = __real_clnet_session_report(session, report);
    report->compile_seconds += pthread_equal(pthread_self(), caller) ? 0 : HOUR;
    return status;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static clnet_data *make_data(void) {
    float x[ROWS][INPUTS];
    float y[ROWS];
    uint64_t seed = 3;
    for (int row = 0; row < ROWS; row++) {
        for (int i = 0; i < INPUTS; i++)
            x[row][i] = (float)next_uniform(&seed);
        y[row] = 3 * x[row][0] - x[row][1] + 0.5F;
    }
    clnet_data *data = NULL;
    assert_ok(clnet_data_create(&(clnet_array){CLNET_F32, 2, {ROWS, INPUTS}, x},
                                &(clnet_array){CLNET_F32, 1, {ROWS}, y}, NULL, NULL, &data));
    return data;
}

static clnet_sweep_options grid(uint64_t seed, int64_t seeds) {
    static const int64_t depth = 0;
    return (clnet_sweep_options){.size = sizeof(clnet_sweep_options),
                                 .depth_count = 1,
                                 .depths = &depth,
                                 .seeds = seeds,
                                 .seed = seed,
                                 .epochs = 5,
                                 .batch = 16,
                                 .patience = CLNET_PATIENCE_OFF};
}

static clnet_ranking *sweep(const char *devices, clnet_sweep_options options,
                            clnet_report *report) {
    clnet_data *data = make_data();
    clnet_device *device = NULL;
    clnet_ranking *ranking = NULL;
    assert_ok(clnet_device_create(NULL, devices, &device));
    assert_ok(clnet_sweep(device, data, &options, &ranking, report));
    clnet_device_destroy(device);
    clnet_data_destroy(data);
    return ranking;
}

static void two_devices_give_the_networks_of_one_and_count_no_time_twice(void **state) {
    (void)state;
    clnet_sweep_options options = grid(0, SEEDS);
    assert_ok(clnet_usage_create(&options.usage));
    clnet_report report = {.size = sizeof report};
    clnet_ranking *shared = sweep("0,1", options, &report);

    assert_int_equal(clnet_usage_count(options.usage), 2);
    double busiest = 0;
    for (int i = 0; i < 2; i++) {
        clnet_device_usage usage = {.size = sizeof usage};
        assert_ok(clnet_usage_describe(options.usage, i, &usage));
        assert_close(usage.work_share, (2.0 - i) / SEEDS, 1e-9);
        busiest = fmax(busiest, usage.busy_share);
    }
    // So all waiting was for the compiler, and only work is left to count as running.
    assert_true(report.compile_seconds >= HOUR);
    assert_close(busiest, 1, 1e-9);

    assert_int_equal(clnet_ranking_count(shared), SEEDS);
    for (int place = 0; place < SEEDS; place++) {
        clnet_sweep_member member = member_at(shared, place);
        clnet_ranking *alone = sweep("0", grid(member.seed, 1), NULL);
        assert_close(member.test_loss, member_at(alone, 0).test_loss, 1e-4 * member.test_loss);
        clnet_ranking_destroy(alone);
    }
    clnet_ranking_destroy(shared);
    clnet_usage_destroy(options.usage);
}

int main(void) {
    if (!use_pocl("pthread pthread"))
        return EXIT_SKIPPED;
    caller = pthread_self();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_devices_give_the_networks_of_one_and_count_no_time_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
