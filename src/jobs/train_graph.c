// One graph for a whole training run. Its routines share the weights and the data, and each finds
// its own batch and adds to the metrics, so the host has nothing to do within an epoch.
#include "jobs/train_setup.h"

#include "front/losses.h"
#include "jobs/train_examples.h"
#include "transform/arithmetic.h"
#include "transform/gradient.h"
#include "transform/optimizer.h"

#include <math.h>

enum { TEST_BATCH = 256 };

// What the routines of one pass share.
typedef struct {
    const cn_training *training;
    clnet_graph *graph;
    cn_train_pass *pass;
    const clnet_value *parameters;
    clnet_value x; // [count, inputs]
    clnet_value y; // [count, targets]
    clnet_value loss_sum;
    clnet_value loss_rounding;
    clnet_value correct_sum;
    // In training only:
    clnet_value steps;
    clnet_value finite_steps;
    clnet_value shuffled_rows; // of this step's batch
} builder;

typedef struct {
    clnet_value outputs;
    clnet_value targets;
} batch_result;

static clnet_value scalar_state(clnet_graph *graph, const char *name, clnet_type type) {
    return clnet_state(graph, name, type, 0, NULL, NULL);
}

static clnet_value resident(clnet_graph *graph, const char *label, const cn_array *array) {
    int64_t count = array->shape.dims[0];
    cn_shape example = cn_example_shape(array);
    clnet_label(graph, label);
    return cn_borrowed_constant(graph, array->type, CN_SHAPE(count, cn_shape_elements(&example)),
                                array->data, false);
}

static builder begin_pass(const cn_training *training, cn_train_pass *pass, const char *part,
                          const clnet_value *parameters) {
    clnet_graph *g = training->graph;
    builder b = {.training = training, .graph = g, .pass = pass, .parameters = parameters};
    b.x = resident(g, cn_phrase_of("%s examples", part).text, &pass->examples->x);
    b.y = resident(g, cn_phrase_of("%s targets", part).text, &pass->examples->y);
    b.loss_sum = scalar_state(g, cn_phrase_of("%s loss", part).text, CLNET_F32);
    b.loss_rounding = scalar_state(g, cn_phrase_of("%s loss rounding", part).text, CLNET_F32);
    if (training->classifies)
        b.correct_sum = scalar_state(g, cn_phrase_of("%s correct", part).text, CLNET_I32);
    if (cn_graph_ok(g)) {
        pass->loss_sum = cn_node_at(g, b.loss_sum)->name;
        pass->correct_sum = training->classifies ? cn_node_at(g, b.correct_sum)->name : NULL;
    }
    return b;
}

// Where a step's batch starts, in walks of `batches` steps.
static clnet_value batch_start(const builder *b, clnet_value step, int64_t batches) {
    return cn_with_number(b->graph, CN_MUL, cn_with_number(b->graph, CN_MOD, step, (double)batches),
                          (double)b->pass->batch);
}

static clnet_value rows_from(clnet_graph *graph, clnet_value start, int64_t size) {
    return cn_add(graph, start, clnet_iota(graph, size));
}

static batch_result forward(const builder *b, clnet_value rows) {
    clnet_graph *g = b->graph;
    const cn_training *training = b->training;
    bool trains = b->pass == &training->train;
    clnet_value x = clnet_gather(g, b->x, rows, 0);
    clnet_value targets = clnet_gather(g, b->y, rows, 0);
    x = (trains ? cn_augment_examples : cn_prepare_examples)(g, training->model, b->pass->examples,
                                                             x, training->options.scale);
    return (batch_result){cn_model_apply(g, training->model, b->parameters, x,
                                         trains ? CN_MODEL_TRAINING : CN_MODEL_EVALUATING),
                          targets};
}

static clnet_value total(clnet_graph *graph, clnet_value x) {
    return clnet_reduce(graph, CLNET_REDUCE_SUM, x, 0, NULL);
}

// Returns the new sum of losses. It is Kahan's, since f32 would stall on a long epoch.
static clnet_value add_to_metrics(const builder *b, batch_result result, clnet_value start) {
    clnet_graph *g = b->graph;
    clnet_label(g, "loss");
    clnet_value first = cn_with_number(g, CN_EQUAL, start, 0);
    clnet_value before = cn_except_where(g, first, b->loss_sum);
    clnet_value loss =
        total(g, cn_example_losses(g, b->training->options.loss, result.outputs, result.targets));
    loss = cn_subtract(g, loss, cn_except_where(g, first, b->loss_rounding));
    clnet_value after = cn_add(g, before, loss);
    clnet_set_next(g, b->loss_sum, after);
    clnet_set_next(g, b->loss_rounding, cn_subtract(g, cn_subtract(g, after, before), loss));
    if (b->training->classifies) {
        clnet_label(g, "accuracy");
        clnet_value correct = total(g, cn_examples_correct(g, result.outputs, result.targets));
        clnet_set_next(g, b->correct_sum,
                       cn_add(g, cn_except_where(g, first, b->correct_sum), correct));
    }
    return after;
}

// ---- Training

static int64_t steps_in_epoch(const builder *b) {
    return cn_divide_up(b->pass->examples->count, b->pass->batch);
}

// The rows of a step's batch. Past the end of a short batch they are of no use.
static clnet_value shuffled_rows(const builder *b, clnet_value step) {
    clnet_graph *g = b->graph;
    clnet_label(g, "shuffle");
    // The epoch, from 1, goes in the key's high word, so no key is the seed that draws use.
    clnet_value epoch = cn_with_number(g, CN_QUOTIENT, step, (double)steps_in_epoch(b));
    clnet_value high = cn_with_number(g, CN_MUL, cn_with_number(g, CN_ADD, epoch, 1), 0x1p32);
    clnet_value operands[3];
    operands[0] = rows_from(g, batch_start(b, step, steps_in_epoch(b)), b->pass->batch);
    operands[1] = clnet_scalar(g, (double)b->pass->examples->count);
    operands[2] = cn_add(g, cn_seed(g), high);
    return clnet_cast(g, cn_apply(g, CN_SHUFFLE, operands), CLNET_I32);
}

static void update_parameters(const builder *b, batch_result result) {
    clnet_graph *g = b->graph;
    const clnet_train_options *options = &b->training->options;
    const clnet_model *model = b->training->model;
    clnet_value *trained = CN_NEW(&g->arena, clnet_value, model->parameters.count);
    clnet_value *gradients = CN_NEW(&g->arena, clnet_value, model->parameters.count);
    if (!cn_graph_keep(g, trained && gradients ? CLNET_OK : CLNET_ERROR_MEMORY))
        return;
    int count = 0;
    for (int i = 0; i < model->parameters.count; i++)
        if (!model->parameters.items[i].is_statistic)
            trained[count++] = b->parameters[i];
    clnet_label(g, "loss gradient");
    clnet_value seed = cn_mean_loss_gradient(g, options->loss, result.outputs, result.targets);
    cn_backpropagate(g, result.outputs, seed, count, trained, gradients);
    cn_optimizer optimizer = {options->optimizer, options->learning_rate, options->momentum,
                              b->steps};
    for (int i = 0; i < count; i++)
        cn_optimizer_update(g, &optimizer, trained[i], gradients[i]);
}

static void add_training_step(const builder *b, int64_t size) {
    clnet_graph *g = b->graph;
    clnet_label(g, "batch");
    clnet_value start = batch_start(b, b->steps, steps_in_epoch(b));
    clnet_value next_step = cn_with_number(g, CN_ADD, b->steps, 1);
    clnet_set_next(g, b->steps, next_step);
    batch_result result =
        forward(b, b->shuffled_rows ? clnet_slice(g, b->shuffled_rows, 0, 0, size, 1)
                                    : rows_from(g, start, size));
    // Shuffling one step ahead keeps it off the chain of stages that wait for each other.
    if (b->shuffled_rows)
        clnet_set_next(g, b->shuffled_rows, shuffled_rows(b, next_step));
    update_parameters(b, result);
    clnet_value loss_sum = add_to_metrics(b, result, start);
    clnet_value finite = cn_with_number(g, CN_LESS, loss_sum, INFINITY);
    clnet_set_next(g, b->finite_steps, cn_add(g, b->finite_steps, finite));
}

static void add_training(cn_training *training, const clnet_value *parameters) {
    clnet_graph *g = training->graph;
    cn_train_pass *pass = &training->train;
    pass->examples = &training->data->parts[CLNET_DATA_TRAIN];
    pass->batch = cn_min(training->options.batch, pass->examples->count);
    builder b = begin_pass(training, pass, "training", parameters);
    b.steps = scalar_state(g, CN_TRAIN_STEPS, CLNET_I64);
    b.finite_steps = scalar_state(g, CN_TRAIN_FINITE_STEPS, CLNET_I64);
    if (!training->options.no_shuffle)
        b.shuffled_rows =
            clnet_state_from(g, "shuffled rows", shuffled_rows(&b, cn_literal(g, CLNET_I64, 0)));
    pass->full_routine = CN_STEP_ROUTINE;
    add_training_step(&b, pass->batch);
    if (pass->examples->count % pass->batch > 0) {
        pass->short_routine = cn_graph_begin_routine(g, "short step");
        add_training_step(&b, pass->examples->count % pass->batch);
    }
}

// ---- Testing

// A size that divides the count saves compiling a routine for the rest.
static int64_t test_batch(int64_t count) {
    for (int64_t batch = TEST_BATCH; batch >= TEST_BATCH / 4; batch--)
        if (count % batch == 0)
            return batch;
    return cn_min(count, TEST_BATCH);
}

static void add_test_step(const builder *b, clnet_value start, int64_t size) {
    clnet_label(b->graph, "batch");
    add_to_metrics(b, forward(b, rows_from(b->graph, start, size)), start);
}

static void add_testing(cn_training *training, const clnet_value *parameters) {
    clnet_graph *g = training->graph;
    cn_train_pass *pass = &training->test;
    pass->examples = &training->data->parts[CLNET_DATA_TEST];
    int64_t count = pass->examples->count;
    if (count == 0)
        return;
    pass->batch = test_batch(count);
    builder b = begin_pass(training, pass, "test", parameters);
    pass->full_routine = cn_graph_begin_routine(g, "test");
    clnet_label(g, "batch");
    add_test_step(&b, batch_start(&b, clnet_step(g), count / pass->batch), pass->batch);
    int64_t rest = count % pass->batch;
    if (rest > 0) {
        pass->short_routine = cn_graph_begin_routine(g, "short test");
        add_test_step(&b, cn_literal(g, CLNET_I64, (double)(count - rest)), rest);
    }
}

clnet_status cn_training_build(cn_training *training) {
    training->graph = clnet_graph_create();
    if (!training->graph)
        return CLNET_ERROR_MEMORY;
    const clnet_value *parameters = cn_model_add_states(training->graph, training->model);
    if (parameters) {
        add_training(training, parameters);
        add_testing(training, parameters);
    }
    return clnet_graph_status(training->graph);
}
