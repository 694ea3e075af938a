#include "jobs/train_batches.h"

#include "front/losses.h"
#include "jobs/train_examples.h"
#include "transform/arithmetic.h"

static clnet_value data_array(const cn_pass_builder *b, const char *role, const cn_array *array) {
    const cn_train_pass *pass = b->pass;
    cn_shape example = cn_example_shape(array);
    int64_t elements = cn_shape_elements(&example);
    cn_phrase name = cn_phrase_of("%s %s", pass->name, role);
    clnet_label(b->graph, name.text);
    if (pass->window_steps > 0)
        return clnet_input(b->graph, name.text, array->type, 2,
                           (int64_t[]){pass->window_steps * pass->window_rows, elements});
    return cn_borrowed_constant(b->graph, array->type, CN_SHAPE(pass->examples.count, elements),
                                array->data, false);
}

// The windows of a pass are about equally full, since each is uploaded whole.
static int64_t window_steps(const cn_train_pass *pass, int64_t window_bytes) {
    int64_t example = cn_example_bytes(&pass->examples.x) + cn_example_bytes(&pass->examples.y);
    int64_t most = cn_max(1, window_bytes / example / pass->window_rows);
    return cn_divide_up(pass->steps, cn_divide_up(pass->steps, most));
}

cn_pass_builder cn_pass_begin(cn_training *training, int which, int64_t batch, cn_pass_builder b) {
    static const char *const names[CN_PASS_COUNT] = {"training", "validation", "test"};
    clnet_graph *g = training->graph;
    cn_train_pass *pass = &training->passes[which];
    pass->name = names[which];
    pass->batch = cn_min(batch, pass->examples.count);
    pass->steps = cn_divide_up(pass->examples.count, pass->batch);
    pass->full_share = cn_train_share(training, which, pass->batch);
    pass->short_share = cn_train_share(training, which, pass->examples.count % pass->batch);
    pass->window_rows = cn_max(1, cn_max(pass->full_share.count, pass->short_share.count));
    if (training->window_bytes > 0)
        pass->window_steps = window_steps(pass, training->window_bytes);
    b.pass = pass;
    b.x = data_array(&b, "examples", &pass->examples.x);
    b.y = data_array(&b, "targets", &pass->examples.y);
    b.loss_sum = cn_scalar_state(g, cn_phrase_of("%s loss", pass->name).text, CLNET_F32);
    b.loss_rounding =
        cn_scalar_state(g, cn_phrase_of("%s loss rounding", pass->name).text, CLNET_F32);
    if (training->classifies)
        b.correct_sum = cn_scalar_state(g, cn_phrase_of("%s correct", pass->name).text, CLNET_I32);
    pass->loss_sum = cn_state_name(g, b.loss_sum);
    pass->correct_sum = cn_state_name(g, b.correct_sum);
    if (pass->window_steps > 0) {
        pass->windows[0] = cn_state_name(g, b.x);
        pass->windows[1] = cn_state_name(g, b.y);
    }
    return b;
}

clnet_value cn_batch_start(const cn_pass_builder *b, clnet_value step, int64_t batches) {
    return cn_with_number(b->graph, CN_MUL, cn_with_number(b->graph, CN_MOD, step, (double)batches),
                          (double)b->pass->batch);
}

clnet_value cn_rows_from(clnet_graph *graph, clnet_value start, int64_t size) {
    return cn_add(graph, start, clnet_iota(graph, size));
}

// The rows of a share of the batch at `start`.
static clnet_value rows_of(const cn_pass_builder *b, clnet_value start, cn_share share) {
    clnet_graph *g = b->graph;
    const cn_train_pass *pass = b->pass;
    // A streamed run keeps the shuffled rows too, so that a resident one can go on from it.
    if (pass->window_steps == 0 && b->shuffled_rows)
        return clnet_slice(g, b->shuffled_rows, 0, share.first, share.count, 1);
    if (pass->window_steps > 0)
        start = cn_with_number(g, CN_MOD, start, (double)(pass->window_steps * pass->batch));
    else if (share.first > 0)
        start = cn_with_number(g, CN_ADD, start, (double)share.first);
    if (pass->window_steps > 0 && pass->window_rows != pass->batch)
        start =
            cn_with_number(g, CN_MUL, cn_with_number(g, CN_QUOTIENT, start, (double)pass->batch),
                           (double)pass->window_rows);
    return cn_rows_from(g, start, share.count);
}

cn_batch_result cn_batch_forward(const cn_pass_builder *b, clnet_value start, cn_share share,
                                 cn_model_mode mode) {
    clnet_graph *g = b->graph;
    const clnet_model *model = &b->training->model;
    // No result of an empty share is used, but later draws must get the same streams as elsewhere.
    if (share.count == 0)
        share = (cn_share){share.size, 0, share.size};
    clnet_value since = g->nodes.count;
    clnet_value rows = rows_of(b, start, share);
    clnet_value x = clnet_gather(g, b->x, rows, 0);
    clnet_value targets = clnet_gather(g, b->y, rows, 0);
    x = mode == CN_MODEL_TRAINING ? cn_augment_examples(g, model, &b->pass->examples, x, 0)
                                  : cn_prepare_examples(g, model, &b->pass->examples, x, 0);
    x = cn_model_apply(g, model, b->parameters, x, mode);
    cn_shift_draws(g, since, share.first, share.count);
    return (cn_batch_result){cn_outputs_for_loss(g, model, b->training->options.loss, x), targets};
}

static clnet_value total(clnet_graph *graph, clnet_value x) {
    return clnet_reduce(graph, CLNET_REDUCE_SUM, x, 0, NULL);
}

static clnet_value total_loss(const cn_pass_builder *b, cn_batch_result result) {
    clnet_loss loss = b->training->options.loss;
    return total(b->graph, cn_example_losses(b->graph, loss, result.outputs, result.targets));
}

static clnet_value total_correct(const cn_pass_builder *b, cn_batch_result result) {
    return total(b->graph, cn_examples_correct(b->graph, result.outputs, result.targets));
}

void cn_batch_give_totals(const cn_pass_builder *b, cn_batch_result result, cn_share share) {
    clnet_label(b->graph, "loss");
    cn_train_sums_give(b->graph, b->sums->loss, share, total_loss(b, result));
    clnet_label(b->graph, "accuracy");
    if (b->training->classifies)
        cn_train_sums_give(b->graph, b->sums->correct, share, total_correct(b, result));
}

// The sum of losses is Kahan's, since f32 would stall on a long epoch.
clnet_value cn_batch_add_to_metrics(const cn_pass_builder *b, cn_batch_result result,
                                    clnet_value start) {
    clnet_graph *g = b->graph;
    clnet_label(g, "loss");
    clnet_value first = cn_with_number(g, CN_EQUAL, start, 0);
    clnet_value before = cn_except_where(g, first, b->loss_sum);
    clnet_value loss = b->sums ? b->sums->loss : total_loss(b, result);
    loss = cn_subtract(g, loss, cn_except_where(g, first, b->loss_rounding));
    clnet_value after = cn_add(g, before, loss);
    clnet_set_next(g, b->loss_sum, after);
    clnet_set_next(g, b->loss_rounding, cn_subtract(g, cn_subtract(g, after, before), loss));
    if (b->training->classifies) {
        clnet_label(g, "accuracy");
        clnet_value correct =
            b->sums ? clnet_cast(g, b->sums->correct, CLNET_I32) : total_correct(b, result);
        clnet_set_next(g, b->correct_sum,
                       cn_add(g, cn_except_where(g, first, b->correct_sum), correct));
    }
    return after;
}
