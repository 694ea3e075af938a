// One graph for a whole training run. Its routines share the weights and the data, and each finds
// its own batch and adds to the metrics, so the host has nothing to do within an epoch.
//
// On a team, a routine only adds its share of the batch to the sums. Its sequel does all the rest
// from those, so every device has the named states that one alone would have.
#include "jobs/train_batches.h"

#include "front/losses.h"
#include "transform/arithmetic.h"
#include "transform/gradient.h"
#include "transform/optimizer.h"

#include <math.h>

// Evaluation keeps nothing for a gradient, so the same memory holds larger batches.
enum { MOST_TEST_BATCH = 256, TEST_BATCHES_IN_ONE = 4 };

static void set_sequel(clnet_graph *graph, int routine, int sequel) {
    if (cn_graph_ok(graph))
        graph->routines.items[routine].sequel = sequel;
}

// ---- Training

// The rows of a step's batch. Past the end of a short batch they are of no use.
static clnet_value shuffled_rows(const cn_pass_builder *b, clnet_value step) {
    clnet_graph *g = b->graph;
    clnet_label(g, "shuffle");
    clnet_value epoch = cn_with_number(g, CN_QUOTIENT, step, (double)b->pass->steps);
    clnet_value high =
        cn_with_number(g, CN_MUL, cn_with_number(g, CN_ADD, epoch, 1), CN_EPOCH_KEY_STRIDE);
    clnet_value operands[3];
    operands[0] = cn_rows_from(g, cn_batch_start(b, step, b->pass->steps), b->pass->batch);
    operands[1] = clnet_scalar(g, (double)b->pass->examples.count);
    operands[2] = cn_add(g, cn_seed(g), high);
    return clnet_cast(g, cn_apply(g, CN_SHUFFLE, operands), CLNET_I32);
}

static bool is_statistic(const cn_pass_builder *b, int parameter) {
    return b->training->model.parameters.items[parameter].is_statistic;
}

// Takes back the next value that the model has given a statistic, and returns it.
static clnet_value hold_statistic(const cn_pass_builder *b, int parameter) {
    clnet_value next = b->parameters[parameter];
    CN_EACH (update, b->graph->routines.items[b->graph->routine].updates)
        if (update->state == b->parameters[parameter]) {
            next = update->next;
            update->next = update->state;
        }
    return next;
}

static cn_batch_result forward_in_training(const cn_pass_builder *b, clnet_value start,
                                           cn_share share) {
    cn_batch_result result = cn_batch_forward(b, start, share, CN_MODEL_TRAINING);
    for (int i = 0; i < b->training->model.parameters.count; i++)
        if (b->training->frozen[i] && is_statistic(b, i))
            hold_statistic(b, i);
    return result;
}

// Of the values, by parameter, lists those of the trained ones. None if the graph has failed.
static cn_ints of_trained(const cn_pass_builder *b, const clnet_value *values) {
    cn_ints list = {0};
    for (int i = 0; i < b->training->model.parameters.count; i++)
        if (!is_statistic(b, i) && !b->training->frozen[i])
            cn_graph_keep(b->graph, CN_PUSH(&b->graph->arena, list, values[i]));
    return cn_graph_ok(b->graph) ? list : (cn_ints){0};
}

static cn_ints find_gradients(const cn_pass_builder *b, cn_batch_result result, cn_share share) {
    clnet_graph *g = b->graph;
    cn_ints trained = of_trained(b, b->parameters);
    cn_ints gradients = of_trained(b, b->parameters);
    clnet_label(g, "loss gradient");
    clnet_value seed =
        cn_mean_loss_gradient(g, b->training->options.loss, result.outputs, result.targets);
    cn_backpropagate(g, result.outputs, cn_weighted_by_share(g, seed, share), gradients.count,
                     trained.items, gradients.items);
    return gradients;
}

static void update_parameters(const cn_pass_builder *b, cn_ints gradients) {
    clnet_graph *g = b->graph;
    const clnet_train_options *options = &b->training->options;
    cn_ints trained = of_trained(b, b->parameters);
    cn_optimizer optimizer = {options->optimizer,
                              cn_scheduled_rate(g, options, b->pass->steps, b->steps),
                              options->momentum, options->weight_decay, b->steps};
    if (b->rate)
        clnet_set_next(g, b->rate, optimizer.rate);
    if (options->clip_norm > 0)
        cn_clip_gradients(g, options->clip_norm, gradients.count, gradients.items);
    for (int i = 0; i < cn_min(trained.count, gradients.count); i++)
        cn_optimizer_update(g, &optimizer, trained.items[i], gradients.items[i]);
}

static void add_training_share(const cn_pass_builder *b, cn_share share) {
    clnet_graph *g = b->graph;
    clnet_label(g, "batch");
    cn_batch_result result =
        forward_in_training(b, cn_batch_start(b, b->steps, b->pass->steps), share);
    cn_ints gradients = find_gradients(b, result, share);
    if (!gradients.items) // the graph has failed, since there is always something to train
        return;
    for (int i = 0, trained = 0; cn_graph_ok(g) && i < b->training->model.parameters.count; i++) {
        if (b->training->frozen[i])
            continue;
        clnet_label(g, cn_state_name(g, b->parameters[i]));
        clnet_value part =
            is_statistic(b, i)
                ? cn_weighted_by_share(g, cn_subtract(g, hold_statistic(b, i), b->parameters[i]),
                                       share)
                : gradients.items[trained++];
        cn_train_sums_give(g, b->sums->parameters[i], share, part);
    }
    cn_batch_give_totals(b, result, share);
}

static void move_statistics(const cn_pass_builder *b) {
    for (int i = 0; i < b->training->model.parameters.count; i++) {
        if (b->training->frozen[i] || !is_statistic(b, i))
            continue;
        clnet_label(b->graph, b->training->model.parameters.items[i].name);
        clnet_set_next(b->graph, b->parameters[i],
                       cn_add(b->graph, b->parameters[i], b->sums->parameters[i]));
    }
}

// A whole step on one device, or the sequel on a team.
static void add_training_step(const cn_pass_builder *b, cn_share share) {
    clnet_graph *g = b->graph;
    clnet_label(g, "batch");
    clnet_value start = cn_batch_start(b, b->steps, b->pass->steps);
    clnet_value next_step = cn_with_number(g, CN_ADD, b->steps, 1);
    clnet_set_next(g, b->steps, next_step);
    cn_batch_result result = {0};
    if (b->sums)
        move_statistics(b);
    else
        result = forward_in_training(b, start, share);
    // Shuffling one step ahead keeps it off the chain of stages that wait for each other.
    if (b->shuffled_rows)
        clnet_set_next(g, b->shuffled_rows, shuffled_rows(b, next_step));
    update_parameters(b, b->sums ? of_trained(b, b->sums->parameters)
                                 : find_gradients(b, result, share));
    clnet_value loss_sum = cn_batch_add_to_metrics(b, result, start);
    clnet_value finite = cn_with_number(g, CN_LESS, loss_sum, INFINITY);
    clnet_set_next(g, b->finite_steps, cn_add(g, b->finite_steps, finite));
}

static void add_training(cn_training *training, cn_pass_builder b) {
    clnet_graph *g = training->graph;
    const clnet_train_options *options = &training->options;
    b = cn_pass_begin(training, CN_TRAINING_PASS, options->batch, b);
    cn_train_pass *pass = b.pass;
    b.steps = cn_scalar_state(g, CN_TRAIN_STEPS, CLNET_I64);
    b.finite_steps = cn_scalar_state(g, CN_TRAIN_FINITE_STEPS, CLNET_I64);
    training->rate_varies =
        options->rate_schedule != CLNET_RATE_CONSTANT || options->warmup_steps > 0;
    if (training->rate_varies)
        b.rate = cn_scalar_state(g, CN_TRAIN_RATE, CLNET_F32);
    if (!options->no_shuffle)
        b.shuffled_rows =
            clnet_state_from(g, "shuffled rows", shuffled_rows(&b, cn_literal(g, CLNET_I64, 0)));
    void (*add_routine)(const cn_pass_builder *, cn_share) =
        b.sums ? add_training_share : add_training_step;
    pass->full_routine = CN_STEP_ROUTINE;
    add_routine(&b, pass->full_share);
    if (pass->short_share.size > 0) {
        pass->short_routine = cn_graph_begin_routine(g, "short step");
        add_routine(&b, pass->short_share);
    }
    if (!b.sums)
        return;
    int update = cn_graph_begin_routine(g, "update");
    add_training_step(&b, pass->full_share);
    set_sequel(g, pass->full_routine, update);
    if (pass->short_routine)
        set_sequel(g, pass->short_routine, update);
}

// ---- Validation and testing

// A size that divides the count saves compiling a routine for the rest.
static int64_t test_batch(int64_t count, int64_t training_batch) {
    int64_t most = cn_min(MOST_TEST_BATCH, cn_size_product(training_batch, TEST_BATCHES_IN_ONE));
    for (int64_t batch = most; batch >= most / TEST_BATCHES_IN_ONE; batch--)
        if (count % batch == 0)
            return batch;
    return most;
}

static void add_test_step(const cn_pass_builder *b, clnet_value start, cn_share share) {
    clnet_graph *g = b->graph;
    clnet_label(g, "batch");
    cn_batch_result result = cn_batch_forward(b, start, share, CN_MODEL_EVALUATING);
    if (b->sums) {
        int routine = g->routine;
        cn_batch_give_totals(b, result, share);
        cn_phrase name = cn_phrase_of("%s totals", g->routines.items[routine].name);
        set_sequel(g, routine, cn_graph_begin_routine(g, name.text));
    }
    cn_batch_add_to_metrics(b, result, start);
}

static void add_testing(cn_training *training, int which, cn_pass_builder b) {
    clnet_graph *g = training->graph;
    cn_train_pass *pass = &training->passes[which];
    int64_t count = pass->examples.count;
    if (count == 0)
        return;
    b = cn_pass_begin(training, which, test_batch(count, training->options.batch), b);
    pass->full_routine = cn_graph_begin_routine(g, pass->name);
    clnet_label(g, "batch");
    add_test_step(&b, cn_batch_start(&b, clnet_step(g), count / pass->batch), pass->full_share);
    int64_t rest = pass->short_share.size;
    if (rest > 0) {
        pass->short_routine = cn_graph_begin_routine(g, cn_phrase_of("short %s", pass->name).text);
        add_test_step(&b, cn_literal(g, CLNET_I64, (double)(count - rest)), pass->short_share);
    }
}

// ---- The whole

static clnet_status add_keeping_of_best(cn_training *training, const clnet_value *parameters) {
    clnet_graph *g = training->graph;
    training->best = CN_NEW(&g->arena, const char *, training->model.parameters.count);
    if (!training->best)
        return CLNET_ERROR_MEMORY;
    training->best_routine = cn_graph_begin_routine(g, "keep best");
    for (int i = 0; i < training->model.parameters.count; i++) {
        const cn_parameter *own = &training->model.parameters.items[i];
        training->best[i] =
            training->frozen[i] ? own->name : cn_arena_format(&g->arena, "%s best", own->name);
        if (!training->best[i])
            return CLNET_ERROR_MEMORY;
        clnet_label(g, own->name);
        if (!training->frozen[i])
            clnet_set_next(g,
                           clnet_state(g, training->best[i], CLNET_F32, own->shape.rank,
                                       own->shape.dims, NULL),
                           parameters[i]);
    }
    return CLNET_OK;
}

clnet_status cn_training_build(cn_training *training) {
    clnet_model *model = &training->model;
    clnet_graph *g = training->graph = clnet_graph_create();
    training->frozen = g ? CN_NEW(&g->arena, bool, model->parameters.count) : NULL;
    if (!training->frozen)
        return CLNET_ERROR_MEMORY;
    CN_TRY(cn_freeze_mark(model, &training->options, training->frozen));
    CN_TRY(
        cn_measure_standardisation(model, &training->passes[CN_TRAINING_PASS].examples, &g->arena));
    const clnet_value *parameters = cn_model_add_states(g, model);
    CN_TRY(clnet_graph_status(g));
    cn_pass_builder common = {.training = training, .graph = g, .parameters = parameters};
    cn_train_sums sums = {0};
    if (cn_training_is_shared(training)) {
        CN_TRY(cn_train_sums_add(training, &sums));
        common.sums = &sums;
    }
    add_training(training, common);
    add_testing(training, CN_VALIDATION_PASS, common);
    add_testing(training, CN_TEST_PASS, common);
    if (training->options.patience > 0)
        CN_TRY(add_keeping_of_best(training, parameters));
    return clnet_graph_status(g);
}
