// Teams: their exchanges, failures and usage. It opens devices, and runs nothing on them.
#include "base/numbers.h"
#include "runtime/team.h"
#include "support/check.h"
#include "support/compare.h"
#include "support/pocl.h"
#include "support/thread_ranks.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST = 3 * 2048 + 5, TURNS = 3 };

// Three workers as one process, as ranks of two and one, and as three ranks.
static const int layouts[] = {1, 2, 3};

typedef struct {
    cn_work work;
    int culprit; // a worker or rank; -1 for all
    int turn;
    clnet_status status;
    clnet_report reports[MOST_THREAD_RANKS];
    clnet_usage *usages[MOST_THREAD_RANKS];
} trial;

static clnet_status run_work(clnet_device *device, int rank, void *context) {
    trial *self = context;
    self->reports[rank].size = sizeof(clnet_report);
    return cn_team_finish(
        device, cn_team_run(device, self->work, self, &self->reports[rank], self->usages[rank]));
}

static void assert_all_end(int ranks, rank_job job, trial *self, clnet_status status,
                           const char *message) {
    cn_first_error results[MOST_THREAD_RANKS];
    run_thread_ranks(ranks, "0,1,2", job, self, results);
    for (int rank = 0; rank < ranks; rank++) {
        assert_string_equal(results[rank].message, message);
        assert_int_equal(results[rank].status, status);
    }
}

static float value_of(int worker, int64_t place) {
    return (float)((place * 7 + 1) % 1000 << worker);
}

static clnet_status check_values(const float *values, int64_t count, int factor) {
    for (int64_t i = 0; i < count; i++)
        if (values[i] != value_of(0, i) * (float)factor)
            return CN_FAIL(CLNET_ERROR_RUN, "value %d of %d is %g", (int)i, (int)count, values[i]);
    return CLNET_OK;
}

static clnet_status trade_values(cn_worker *worker, int64_t count) {
    float values[LONGEST];
    for (int root = -1; root < worker->count; root++) {
        for (int64_t i = 0; i < count; i++)
            values[i] = value_of(worker->index, i);
        CN_TRY(root < 0 ? cn_worker_sum(worker, values, count)
                        : cn_worker_broadcast(worker, root, values, 4 * count));
        CN_TRY(check_values(values, count, root < 0 ? (1 << worker->count) - 1 : 1 << root));
    }
    return CLNET_OK;
}

static clnet_status send_values(cn_worker *worker, int from, int to) {
    float values[LONGEST];
    for (int64_t i = 0; i < LONGEST; i++)
        values[i] = value_of(worker->index, i);
    bool has_part = worker->index == from || worker->index == to;
    CN_TRY(cn_worker_send(worker, from, to, has_part ? values : NULL, sizeof values));
    return has_part ? check_values(values, LONGEST, 1 << from) : CLNET_OK;
}

static clnet_status trade_all(cn_worker *worker, void *context) {
    (void)context;
    static const int64_t counts[] = {0, 1, 6, 7, 2048, 2049, LONGEST};
    for (int i = 0; i < CN_COUNT(counts); i++)
        CN_TRY(trade_values(worker, counts[i]));
    for (int pair = 0; pair < 9; pair++)
        CN_TRY(send_values(worker, pair / 3, pair % 3));
    for (int setter = -1; setter < worker->count; setter++) {
        bool flag = worker->index == setter;
        CN_TRY(cn_worker_any(worker, &flag));
        if (flag != (setter >= 0))
            return CN_FAIL(CLNET_ERROR_RUN, "the flag of worker %d went astray", setter);
    }
    return worker->count == 3 ? CLNET_OK : CN_FAIL(CLNET_ERROR_RUN, "the count is wrong");
}

static void sums_broadcasts_and_sends_arrive(void **state) {
    (void)state;
    for (int i = 0; i < CN_COUNT(layouts); i++)
        assert_all_end(layouts[i], run_work, &(trial){.work = trade_all}, CLNET_OK, "");
}

static clnet_status fail_in_turn(cn_worker *worker, void *context) {
    const trial *self = context;
    for (int turn = 0; turn <= TURNS; turn++) {
        if (turn == self->turn && (self->culprit < 0 || worker->index == self->culprit))
            return CN_FAIL(self->status, "it broke");
        if (turn < TURNS)
            CN_TRY(trade_values(worker, LONGEST));
    }
    return CLNET_OK;
}

static void one_failure_ends_all_with_its_message(void **state) {
    (void)state;
    // With two ranks, the first has devices 0 and 2.
    static const char *const messages[][4] = {
        {"it broke", "device 0: it broke", "device 1: it broke", "device 2: it broke"},
        {"it broke", "rank 0: device 0: it broke", "rank 0: device 2: it broke",
         "rank 1: it broke"},
        {"it broke", "rank 0: it broke", "rank 1: it broke", "rank 2: it broke"},
    };
    for (int i = 0; i < CN_COUNT(layouts); i++)
        for (int culprit = -1; culprit < 3; culprit++)
            for (int turn = 0; turn <= TURNS; turn++)
                assert_all_end(layouts[i], run_work,
                               &(trial){.work = fail_in_turn, culprit, turn, CLNET_ERROR_DEVICE},
                               CLNET_ERROR_DEVICE, messages[i][culprit + 1]);
}

static clnet_status wait_to_be_abandoned(cn_worker *worker, void *context) {
    (void)context;
    while (worker->index != 1 && !cn_worker_is_abandoned(worker))
        sched_yield();
    return CN_FAIL(CLNET_ERROR_RUN, "worker %d gave up", worker->index);
}

static void long_work_sees_that_it_is_abandoned(void **state) {
    (void)state;
    assert_all_end(1, run_work, &(trial){.work = wait_to_be_abandoned}, CLNET_ERROR_RUN,
                   "worker 1 gave up");
}

// The culprit leaves the first job before it starts. The second must then work.
static clnet_status leave_early(clnet_device *device, int rank, void *context) {
    trial *self = context;
    cn_first_error first = {0};
    cn_first_error_keep(&first, rank == self->culprit
                                    ? cn_team_finish(device, CN_FAIL(self->status, "no file"))
                                    : run_work(device, rank, context));
    CN_TRY(run_work(device, rank, context));
    if (first.status == CLNET_INTERRUPTED)
        return CN_FAIL(first.status, "stopped");
    return cn_first_error_raise(&first);
}

static void a_rank_may_leave_before_the_work(void **state) {
    (void)state;
    assert_all_end(3, leave_early, &(trial){trade_all, 1, .status = CLNET_ERROR_INPUT},
                   CLNET_ERROR_INPUT, "rank 1: no file");
    assert_all_end(2, leave_early, &(trial){trade_all, 0, .status = CLNET_INTERRUPTED},
                   CLNET_INTERRUPTED, "stopped");
}

static clnet_status disagree(cn_worker *worker, void *context) {
    const trial *self = context;
    float values[9] = {0};
    if (worker->index == 2)
        return self->turn ? CLNET_OK : cn_worker_sum(worker, values, 9);
    return cn_worker_sum(worker, values, 8);
}

static void exchanges_that_differ_are_an_error(void **state) {
    (void)state;
    for (int leaves = 0; leaves < 2; leaves++) {
        trial self = {.work = disagree, .turn = leaves};
        assert_all_end(1, run_work, &self, CLNET_ERROR_INTERNAL,
                       "the devices did not make the same exchanges");
        assert_all_end(2, run_work, &self, CLNET_ERROR_INPUT,
                       "the ranks are not doing the same job; give each the same options and "
                       "files, and the same version of clnet");
    }
}

static clnet_status account(cn_worker *worker, void *context) {
    (void)context;
    float values[10] = {0};
    CN_TRY(cn_worker_sum(worker, values, 10));
    worker->report.steps = 5 + worker->index;
    worker->report.launches = 1 << worker->index;
    worker->report.run_seconds = 2 + worker->index;
    worker->busy_seconds = 1 + worker->index;
    worker->work_share = worker->index == 1 ? 0 : 0.5;
    worker->advice = worker->index == 0 ? "use fewer" : "not this";
    return CN_FAIL(CLNET_INTERRUPTED, "stopped");
}

static void every_rank_learns_what_each_device_did(void **state) {
    (void)state;
    trial self = {.work = account};
    assert_ok(clnet_usage_create(&self.usages[0]));
    assert_ok(clnet_usage_create(&self.usages[1]));
    assert_all_end(2, run_work, &self, CLNET_INTERRUPTED, "stopped");
    clnet_device_info info = {.size = sizeof info};
    assert_ok(clnet_device_describe(test_device(), &info));
    for (int rank = 0; rank < 2; rank++) {
        assert_int_equal(self.reports[rank].steps, 5);
        assert_int_equal(self.reports[rank].launches, 7);
        assert_close(self.reports[rank].run_seconds, 4, 0);
        assert_int_equal(clnet_usage_count(self.usages[rank]), 2);
        assert_string_equal(clnet_usage_advice(self.usages[rank]), "use fewer");
        clnet_device_usage last = {.size = sizeof last};
        assert_ok(clnet_usage_describe(self.usages[rank], 1, &last));
        assert_int_equal(last.rank, 1);
        assert_int_equal(last.index, 1);
        assert_int_equal(last.bytes_exchanged, 40);
        assert_close(last.busy_share, 0.75, 0);
        assert_string_equal(last.name, info.name);
        assert_fails(clnet_usage_describe(self.usages[rank], 2, &last), CLNET_ERROR_INPUT, "no ");
        clnet_usage_destroy(self.usages[rank]);
    }
}

static void shares_follow_speeds_and_leave_nothing_out(void **state) {
    (void)state;
    const double tenths[] = {0.1, 0.1, 0.1, 0.7};
    static const int64_t cases[][5] = {
        {0, 0, 0, 0, 0}, {1, 1, 0, 0, 0}, {10, 1, 1, 1, 7}, {128, 13, 13, 13, 89}};
    for (int i = 0; i < CN_COUNT(cases); i++) {
        int64_t next = 0;
        for (int index = 0; index < 4; index++) {
            int64_t first = 0;
            int64_t count = 0;
            cn_worker_share(&(cn_worker){.index = index, .count = 4, .speeds = tenths}, cases[i][0],
                            &first, &count);
            assert_int_equal(first, next);
            assert_int_equal(count, cases[i][1 + index]);
            next += count;
        }
    }
}

static void a_team_is_described_and_sessions_refuse_it(void **state) {
    (void)state;
    clnet_device *team = NULL;
    assert_ok(clnet_device_create("pocl", "2,0", &team));
    assert_int_equal(clnet_device_member_count(team), 2);
    clnet_device_info info = {.size = sizeof info};
    assert_ok(clnet_device_describe(team, &info));
    assert_int_equal(info.index, 2);
    assert_ok(clnet_device_describe_member(team, 1, &info));
    assert_int_equal(info.index, 0);
    assert_fails(clnet_device_describe_member(team, 2, &info), CLNET_ERROR_INPUT, "no device 2");
    clnet_graph *graph = clnet_graph_create();
    clnet_session *session = NULL;
    assert_fails(clnet_session_create(team, graph, NULL, &session), CLNET_ERROR_INPUT,
                 "a session runs on one device, and 2 were named");
    clnet_inference *inference = NULL;
    assert_fails(clnet_inference_load(team, "none.onnx", NULL, &inference), CLNET_ERROR_INPUT,
                 "inference runs on one device");
    clnet_graph_destroy(graph);
    clnet_device_destroy(team);
}

static bool refuse_sum(void *context, float *values, int64_t count) {
    (void)context;
    memset(values, 0, (size_t)count * sizeof *values);
    return false;
}

static bool refuse_broadcast(void *context, int root, void *data, int64_t bytes) {
    (void)context, (void)root, (void)data, (void)bytes;
    return false;
}

static void a_bad_collective_is_refused(void **state) {
    (void)state;
    clnet_device *device = NULL;
    clnet_collective collective = {.size = sizeof collective, .rank = 2, .ranks = 2};
    assert_fails(clnet_device_create_for_rank(NULL, NULL, NULL, &device), CLNET_ERROR_INPUT,
                 "NULL");
    assert_fails(clnet_device_create_for_rank(NULL, NULL, &collective, &device), CLNET_ERROR_INPUT,
                 "no rank 2 among 2");
    collective.rank = 1;
    assert_fails(clnet_device_create_for_rank(NULL, NULL, &collective, &device), CLNET_ERROR_INPUT,
                 "`sum`");
    collective.sum = refuse_sum;
    collective.broadcast = refuse_broadcast;
    assert_fails(clnet_device_create_for_rank(NULL, NULL, &collective, &device), CLNET_ERROR_RUN,
                 "rank 1: the exchange with the other ranks failed");
    assert_null(device);
}

int main(void) {
    if (!use_pocl("basic basic basic"))
        return EXIT_SKIPPED;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_broadcasts_and_sends_arrive),
        cmocka_unit_test(one_failure_ends_all_with_its_message),
        cmocka_unit_test(long_work_sees_that_it_is_abandoned),
        cmocka_unit_test(a_rank_may_leave_before_the_work),
        cmocka_unit_test(exchanges_that_differ_are_an_error),
        cmocka_unit_test(every_rank_learns_what_each_device_did),
        cmocka_unit_test(shares_follow_speeds_and_leave_nothing_out),
        cmocka_unit_test(a_team_is_described_and_sessions_refuse_it),
        cmocka_unit_test(a_bad_collective_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
