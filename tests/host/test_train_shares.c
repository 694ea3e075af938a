// A team's training graphs on the interpreter, and their plans.
#include "jobs/train_run.h"
#include "support/interpreter.h"
#include "support/plans.h"
#include "support/training_cases.h"

#include <math.h>

enum { MOST_WORKERS = 9 };

typedef struct {
    int count;
    double speeds[MOST_WORKERS];
    cn_worker workers[MOST_WORKERS];
    cn_training trainings[MOST_WORKERS];
    interpreter *oracles[MOST_WORKERS];
} team;

static const team one = {.count = 1, .speeds = {1}};
static const team two = {.count = 2, .speeds = {0.5, 0.5}};
static const team uneven = {.count = 3, .speeds = {0.2, 0.55, 0.25}};
static const team crowd = {.count = 9, .speeds = {0.2, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1}};

static void build(team *self, const training_task *task) {
    for (int i = 0; i < self->count; i++) {
        cn_training *training = &self->trainings[i];
        self->workers[i] = (cn_worker){.index = i, .count = self->count, .speeds = self->speeds};
        assert_ok(cn_training_check(training, task->model, task->data, &task->options));
        training->worker = &self->workers[i];
        assert_ok(cn_training_build(training));
    }
}

static void start(team *self, const training_task *task) {
    build(self, task);
    for (int i = 0; i < self->count; i++)
        self->oracles[i] = interpreter_create(self->trainings[i].graph, task->options.seed);
}

static void finish(team *self) {
    for (int i = 0; i < self->count; i++) {
        interpreter_destroy(self->oracles[i]);
        clnet_graph_destroy(self->trainings[i].graph);
    }
}

// Returns the mean loss, as the last worker has it.
static double run_pass(team *self, int which, double *accuracy) {
    const cn_train_pass *pass = &self->trainings[0].passes[which];
    for (int64_t step = 0; step < pass->steps; step++)
        assert_ok(interpreter_run_team(self->oracles, self->count,
                                       cn_train_is_full(pass, step) ? pass->full_routine
                                                                    : pass->short_routine));
    interpreter *last = self->oracles[self->count - 1];
    if (accuracy)
        *accuracy = interpreter_read(last, pass->correct_sum)[0] / (double)pass->examples.count;
    return interpreter_read(last, pass->loss_sum)[0] / (double)pass->examples.count;
}

// Between them the cases have every optimizer, clipping, decay, schedules and a frozen layer.
static void losses_match_pytorch_on_any_team(void **unused) {
    (void)unused;
    const team teams[] = {two, uneven, crowd};
    for (int i = 0; i < PINNED_CASES; i++) {
        training_task task = pinned_task(&pinned_cases[i]);
        team group = teams[i % CN_COUNT(teams)];
        start(&group, &task);
        for (clnet_epoch epoch = {.number = 1}; epoch.number <= PINNED_EPOCHS; epoch.number++) {
            epoch.loss = run_pass(&group, CN_TRAINING_PASS, &epoch.accuracy);
            if (epoch.number % 5 == 0)
                epoch.test_loss = run_pass(&group, CN_TEST_PASS, &epoch.test_accuracy);
            check_pinned_epoch(&pinned_cases[i], &epoch, 5e-6);
        }
        finish(&group);
        training_task_free(&task);
    }
}

// `shape` is that of all the examples, whose targets are `outputs` numbers each.
static training_task random_task(const char *model, cn_shape shape, int64_t outputs, float *x) {
    training_task task = {.options = {.size = sizeof task.options}};
    float y[256] = {0};
    uint64_t seed = 3;
    for (int64_t i = 0; i < cn_shape_elements(&shape); i++)
        x[i] = (float)next_uniform(&seed);
    assert_true(shape.dims[0] * outputs <= CN_COUNT(y));
    clnet_array examples = {CLNET_F32, shape.rank, {0}, x};
    memcpy(examples.shape, shape.dims, (size_t)shape.rank * sizeof(int64_t));
    task.options.loss = CLNET_LOSS_SQUARED_ERROR;
    assert_ok(clnet_model_parse(model, 0, NULL, &task.model));
    assert_ok(clnet_data_create(&examples,
                                &(clnet_array){CLNET_F32, 2, {shape.dims[0], outputs}, y}, NULL,
                                NULL, &task.data));
    return task;
}

static int count_named_states(const clnet_graph *graph) {
    int count = 0;
    for (clnet_value value = 1; value < graph->nodes.count; value++)
        count += cn_graph_find(graph, cn_node_at(graph, value)->name) == value;
    return count;
}

static void assert_same_states(team *group, team *alone) {
    const clnet_graph *graph = alone->trainings[0].graph;
    for (int worker = 0; worker < group->count; worker++) {
        assert_int_equal(count_named_states(group->trainings[worker].graph),
                         count_named_states(graph));
        for (clnet_value value = 1; value < graph->nodes.count; value++) {
            const cn_node *node = cn_node_at(graph, value);
            if (cn_graph_find(graph, node->name) != value)
                continue;
            const double *wanted = interpreter_read(alone->oracles[0], node->name);
            const double *got = interpreter_read(group->oracles[worker], node->name);
            for (int64_t i = 0; i < cn_shape_elements(&node->shape); i++)
                assert_close(got[i], wanted[i], 1e-6);
        }
    }
}

static void an_example_draws_the_same_on_any_team(void **unused) {
    (void)unused;
    static const char model[] =
        "{\"version\": 1, \"input\": [2, 4, 4], \"crop\": true, \"flip\": true, \"layers\": ["
        "{\"type\": \"conv\", \"outputs\": 3, \"kernel\": 3}, {\"type\": \"dropout\"},"
        "{\"type\": \"dense\", \"outputs\": 2}]}";
    float x[24 * 2 * 6 * 6];
    training_task task = random_task(model, CN_SHAPE(24, 2, 6, 6), 2, x);
    task.options.optimizer = CLNET_OPTIMIZER_SGD;
    task.options.learning_rate = 0.1;
    task.options.momentum = 0.5;
    task.options.batch = 7;
    task.options.pad = 1;
    task.options.validation = 0.25;
    task.options.patience = 1;
    team teams[] = {one, two, uneven, crowd};
    for (int i = 0; i < CN_COUNT(teams); i++) {
        start(&teams[i], &task);
        for (int pass = 0; pass < 4; pass++)
            run_pass(&teams[i], pass % 2 ? CN_VALIDATION_PASS : CN_TRAINING_PASS, NULL);
        if (i > 0)
            assert_same_states(&teams[i], &teams[0]);
    }
    for (int i = 0; i < CN_COUNT(teams); i++)
        finish(&teams[i]);
    training_task_free(&task);
}

// One step of a model that is only a batch norm of one channel, whose targets are 0.
static void check_batch_norm(team group, int64_t batch, const int64_t *counts) {
    static const char model[] = "{\"version\": 1, \"input\": [1], \"layers\": [{\"type\": "
                                "\"batch_norm\", \"name\": \"norm\", \"epsilon\": 0.0625}]}";
    float x[16] = {0};
    training_task task = random_task(model, CN_SHAPE(batch, 1), 1, x);
    task.options.no_shuffle = true;
    start(&group, &task);
    double wanted[] = {0.9 * 0, 0.9 * 1, 0}; // the running mean and variance, and the loss
    const float *own = x;
    for (int i = 0; i < cn_min(group.count, MOST_WORKERS); own += counts[i++]) {
        assert_int_equal(group.trainings[i].passes[CN_TRAINING_PASS].full_share.count, counts[i]);
        double count = (double)counts[i];
        double mean = 0;
        double squares = 0;
        for (int j = 0; j < counts[i]; j++)
            mean += own[j] / count;
        for (int j = 0; j < counts[i]; j++)
            squares += (own[j] - mean) * (own[j] - mean);
        if (counts[i] == 0)
            continue;
        wanted[0] += 0.1 * mean * count / (double)batch;
        wanted[1] += 0.1 * squares / (count - 1) * count / (double)batch;
        wanted[2] += squares / (squares / count + 0.0625) / (double)batch;
    }
    assert_close(run_pass(&group, CN_TRAINING_PASS, NULL), wanted[2], 1e-6);
    for (int i = 0; i < group.count; i++) {
        assert_close(interpreter_read(group.oracles[i], "norm.running_mean")[0], wanted[0], 1e-7);
        assert_close(interpreter_read(group.oracles[i], "norm.running_var")[0], wanted[1], 1e-7);
    }
    finish(&group);
    training_task_free(&task);
}

static void batch_norm_uses_each_share_and_weighs_their_statistics(void **unused) {
    (void)unused;
    check_batch_norm(two, 7, (int64_t[MOST_WORKERS]){4, 3});
    check_batch_norm(uneven, 16, (int64_t[MOST_WORKERS]){4, 8, 4});
}

static void batch_norm_is_never_left_one_example_of_several(void **unused) {
    (void)unused;
    check_batch_norm(two, 2, (int64_t[MOST_WORKERS]){2, 0});
    check_batch_norm(two, 3, (int64_t[MOST_WORKERS]){3, 0});
    check_batch_norm(uneven, 5, (int64_t[MOST_WORKERS]){2, 3, 0});
}

// ---- Plans

static training_task cifar_task(int64_t batch) {
    static const uint8_t zeros[128 * 3 * 24 * 24];
    training_task task = {.options = {.size = sizeof task.options, .batch = batch}};
    assert_ok(clnet_model_load(CLNET_SOURCE_DIR "/examples/cifar-conv.json", 0, NULL, &task.model));
    assert_ok(clnet_data_create(&(clnet_array){CLNET_U8, 4, {batch, 3, 24, 24}, zeros},
                                &(clnet_array){CLNET_U8, 1, {batch}, zeros}, NULL, NULL,
                                &task.data));
    return task;
}

// Of the states in buckets: their orders, their rows and where they lie from the first on.
static uint64_t digest_layout(const cn_plan *plan) {
    uint64_t digest = 0;
    CN_EACH (buffer, plan->buffers) {
        const cn_node *node = cn_node_at(plan->graph, buffer->value);
        if (buffer->pool != CN_POOL_STATE || node->op != CN_STATE || !node->stored.bucket)
            continue;
        int64_t place[] = {buffer->offset - step_of(plan)->buckets.items[0].offset, buffer->pitch};
        digest = cn_digest(digest, place, sizeof place);
        digest = cn_digest(digest, &node->stored.order, sizeof node->stored.order);
    }
    CN_EACH (bucket, step_of(plan)->buckets)
        digest = cn_digest(digest, &bucket->bytes, sizeof bucket->bytes);
    return digest;
}

static void buckets_lie_alike_whatever_the_device_and_the_share(void **unused) {
    (void)unused;
    training_task task = cifar_task(34);
    team group = {.count = 3, .speeds = {0.97, 0.029, 0.001}};
    build(&group, &task);
    cn_target wide_cpu = cpu;
    wide_cpu.vector_width = 16;
    const cn_target *targets[] = {&cpu, &gpu, &wide_cpu};
    const int64_t counts[] = {33, 1, 0};
    uint64_t digests[3];
    for (int i = 0; i < CN_COUNT(counts); i++) {
        assert_int_equal(group.trainings[i].passes[CN_TRAINING_PASS].full_share.count, counts[i]);
        cn_plan *plan = plan_for(group.trainings[i].graph, targets[i], CLNET_SCHEDULE_AUTO);
        assert_int_equal(step_of(plan)->buckets.count, 4);
        digests[i] = digest_layout(plan);
        assert_int_equal(digests[i], digests[0]);
        // Else every step would copy the weights into the order that convolutions want.
        clnet_value weights = cn_graph_find(plan->graph, "conv2.weight");
        assert_true(cn_order_moves(&cn_node_at(plan->graph, weights)->stored.order));
        cn_plan_destroy(plan);
    }
    training_task_free(&task);
}

// The share of a routine's work that is in launches which start after that level.
static double work_after(const cn_routine_plan *routine, int level) {
    double work[2] = {0, 0};
    CN_EACH (launch, routine->launches)
        for (int i = launch->first_stage; i < launch->end_stage; i++)
            work[routine->stages.items[launch->first_stage].level > level] +=
                routine->stages.items[i].work;
    return work[1] / (work[0] + work[1]);
}

// On one core the step would otherwise be a single launch.
static void most_gradients_can_leave_long_before_the_backward_pass_ends(void **unused) {
    (void)unused;
    training_task task = cifar_task(128);
    cn_target one_core = cpu;
    one_core.compute_units = 1;
    const cn_target *targets[] = {&one_core, &gpu};
    team group = two;
    build(&group, &task);
    for (int i = 0; i < 2; i++) {
        cn_plan *plan = plan_for(group.trainings[i].graph, targets[i], CLNET_SCHEDULE_AUTO);
        int64_t bytes[2] = {0, 0};
        CN_EACH (bucket, step_of(plan)->buckets)
            bytes[work_after(step_of(plan), bucket->level) > 0.4] += bucket->bytes;
        assert_true(bytes[1] > 8 * bytes[0]);
        cn_plan_destroy(plan);
    }
    training_task_free(&task);
}

static void a_team_that_gains_too_little_gets_advice(void **unused) {
    (void)unused;
    const cn_share half = {64, 0, 32};
    const cn_courier_cost heavy = {4 << 20, 0.99};
    assert_string_equal(cn_train_advice(2, half, heavy, 0.05, 0.002).text, "");
    assert_string_equal(
        cn_train_advice(2, half, heavy, 0.005, 0.003).text,
        "the model is too small to gain from 2 devices at a batch of 64: a step of "
        "5.0 ms has about 2.0 ms of arithmetic, and waits 3.0 ms for an exchange of "
        "4.0 MiB; use one device, or a larger batch");
    assert_contains(cn_train_advice(2, half, (cn_courier_cost){640, 0.02}, 5e-5, 0).text,
                    "a step of 50 us has about 1 us of arithmetic");
    assert_contains(cn_train_advice(4, (cn_share){3, 0, 1}, heavy, 1, 0).text,
                    "a batch of 3 is too small to share among 4 devices");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(losses_match_pytorch_on_any_team),
        cmocka_unit_test(an_example_draws_the_same_on_any_team),
        cmocka_unit_test(batch_norm_uses_each_share_and_weighs_their_statistics),
        cmocka_unit_test(batch_norm_is_never_left_one_example_of_several),
        cmocka_unit_test(buckets_lie_alike_whatever_the_device_and_the_share),
        cmocka_unit_test(most_gradients_can_leave_long_before_the_backward_pass_ends),
        cmocka_unit_test(a_team_that_gains_too_little_gets_advice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
