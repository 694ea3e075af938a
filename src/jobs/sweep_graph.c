#include "jobs/sweep_graph.h"

#include "front/losses.h"
#include "jobs/train_examples.h"
#include "jobs/train_setup.h"
#include "transform/arithmetic.h"
#include "transform/gradient.h"
#include "transform/optimizer.h"

// What all shapes share.
typedef struct {
    cn_sweep_graph *sweep;
    clnet_graph *graph;
    clnet_value rate;
    clnet_value x; // of this step's block
    clnet_value y;
    clnet_value weights; // [batch, 1]: 1, or 0 for the filling
    clnet_value factors; // likewise: what makes a mean over the batch one over its real examples
    clnet_value starts_part;
    clnet_value optimizer_steps;
} builder;

static clnet_value state_like(clnet_graph *g, const char *name, clnet_type type, cn_shape shape) {
    return clnet_state(g, name, type, shape.rank, shape.dims, NULL);
}

static const char *name_for(clnet_graph *g, int shape, const char *role) {
    const char *name = cn_arena_format(&g->arena, "%d/%s", shape, role);
    cn_graph_keep(g, name ? CLNET_OK : CLNET_ERROR_MEMORY);
    return name ? name : "";
}

// ---- Blocks

typedef struct {
    int32_t *rows;
    float *weights;
    float *factors;
    int32_t *starts_part;
} block_tables;

static void fill_part(const cn_sweep_graph *sweep, clnet_sweep_part part,
                      const block_tables *tables) {
    const cn_sweep_task *task = &sweep->data->task;
    int64_t count = cn_part_count(task, part);
    int64_t first = sweep->blocks[part] * sweep->batch;
    for (int64_t i = 0; i < cn_round_up(count, sweep->batch); i++) {
        int64_t size = cn_min(sweep->batch, count - i / sweep->batch * sweep->batch);
        tables->rows[first + i] = (int32_t)(task->starts[part] + cn_min(i, count - 1));
        tables->weights[first + i] = i < count ? 1 : 0;
        tables->factors[first + i] = i < count ? (float)sweep->batch / (float)size : 0;
    }
    tables->starts_part[sweep->blocks[part]] = 1;
}

// The same order as training alone has, since the training part comes first.
static clnet_value add_shuffling(const builder *b, clnet_value rows_in_order, cn_shape shape) {
    clnet_graph *g = b->graph;
    clnet_label(g, "shuffle");
    clnet_value rows = state_like(g, "rows", CLNET_I32, shape);
    clnet_value epoch = cn_with_number(g, CN_ADD, clnet_step(g), 1);
    clnet_value operands[3];
    operands[0] = rows_in_order;
    operands[1] = clnet_scalar(g, (double)cn_part_count(&b->sweep->data->task, CLNET_SWEEP_TRAIN));
    operands[2] = cn_add(g, state_like(g, CN_SWEEP_SEED, CLNET_I64, CN_SCALAR_SHAPE),
                         cn_with_number(g, CN_MUL, epoch, CN_EPOCH_KEY_STRIDE));
    b->sweep->shuffle_routine = cn_graph_begin_routine(g, "shuffle");
    clnet_set_next(g, rows, cn_apply(g, CN_SHUFFLE, operands));
    return rows;
}

static clnet_value column_at(clnet_graph *g, const float *table, cn_shape shape,
                             clnet_value block) {
    clnet_value all = cn_borrowed_constant(g, CLNET_F32, shape, table, false);
    return cn_unsqueeze(g, clnet_gather(g, all, block, 0), 1);
}

static clnet_value rows_of(clnet_graph *g, const cn_array *array, clnet_value rows) {
    return clnet_gather(g, cn_borrowed_constant(g, array->type, array->shape, array->data, false),
                        rows, 0);
}

static clnet_status add_blocks(builder *b) {
    clnet_graph *g = b->graph;
    cn_sweep_graph *sweep = b->sweep;
    for (clnet_sweep_part part = 0; part <= CLNET_SWEEP_TEST; part++)
        sweep->blocks[part + 1] =
            sweep->blocks[part] +
            cn_divide_up(cn_part_count(&sweep->data->task, part), sweep->batch);
    int64_t blocks = sweep->blocks[CN_SWEEP_PARTS];
    cn_shape shape = CN_SHAPE(blocks, sweep->batch);
    int64_t places = cn_shape_elements(&shape);
    block_tables tables = {CN_NEW(&g->arena, int32_t, places), CN_NEW(&g->arena, float, places),
                           CN_NEW(&g->arena, float, places), CN_NEW(&g->arena, int32_t, blocks)};
    if (!tables.rows || !tables.weights || !tables.factors || !tables.starts_part)
        return CLNET_ERROR_MEMORY;
    for (clnet_sweep_part part = 0; part <= CLNET_SWEEP_TEST; part++)
        fill_part(sweep, part, &tables);
    clnet_value rows =
        add_shuffling(b, cn_borrowed_constant(g, CLNET_I32, shape, tables.rows, false), shape);

    clnet_label(g, "batch");
    clnet_value block = cn_with_number(g, CN_MOD, clnet_step(g), (double)blocks);
    clnet_value epoch = cn_with_number(g, CN_QUOTIENT, clnet_step(g), (double)blocks);
    b->optimizer_steps = cn_add(
        g, cn_with_number(g, CN_MUL, epoch, (double)sweep->blocks[CLNET_SWEEP_VALIDATION]), block);
    rows = clnet_gather(g, rows, block, 0);
    b->x = rows_of(g, &sweep->data->examples.x, rows);
    b->y = rows_of(g, &sweep->data->examples.y, rows);
    b->weights = column_at(g, tables.weights, shape, block);
    b->factors = column_at(g, tables.factors, shape, block);
    b->starts_part = clnet_gather(
        g, cn_borrowed_constant(g, CLNET_I32, CN_SHAPE(blocks), tables.starts_part, false), block,
        0);
    return clnet_graph_status(g);
}

// ---- One shape

static void add_training(const builder *b, const clnet_model *model, const clnet_value *states,
                         clnet_value outputs) {
    clnet_graph *g = b->graph;
    int count = model->parameters.count;
    clnet_value *gradients = CN_NEW(&g->arena, clnet_value, count);
    if (!cn_graph_keep(g, gradients ? CLNET_OK : CLNET_ERROR_MEMORY))
        return;
    clnet_label(g, "loss gradient");
    clnet_value seed =
        cn_multiply(g, cn_mean_loss_gradient(g, model->loss, outputs, b->y), b->factors);
    cn_backpropagate(g, outputs, seed, count, states, gradients);
    cn_optimizer adam = {
        .kind = CLNET_OPTIMIZER_ADAM, .rate = b->rate, .steps = b->optimizer_steps};
    for (int i = 0; i < count; i++)
        cn_optimizer_update(g, &adam, states[i], gradients[i]);
}

static void add_to_score(const builder *b, const char *name, clnet_value terms) {
    clnet_graph *g = b->graph;
    clnet_value sum = cn_graph_find(g, name);
    terms = cn_multiply(g, clnet_cast(g, terms, CLNET_F32), b->weights);
    clnet_set_next(g, sum,
                   cn_add(g, cn_except_where(g, b->starts_part, sum),
                          clnet_reduce(g, CLNET_REDUCE_SUM, terms, 0, NULL)));
}

static void add_scoring(const builder *b, int index, clnet_value outputs) {
    clnet_graph *g = b->graph;
    const cn_sweep_graph *sweep = b->sweep;
    cn_sweep_shape *shape = &sweep->shapes.items[index];
    const char **scores = &sweep->scores[(ptrdiff_t)index * CN_SWEEP_SCORES];
    clnet_label(g, "loss");
    add_to_score(b, scores[CN_SWEEP_LOSS], cn_example_losses(g, shape->model->loss, outputs, b->y));
    if (sweep->data->task.classes == 0)
        return;
    clnet_label(g, "accuracy");
    add_to_score(b, scores[CN_SWEEP_CORRECT], cn_examples_correct(g, outputs, b->y));
    shape->predictions = name_for(g, index, "predictions");
    int64_t rows = sweep->blocks[CN_SWEEP_PARTS] - sweep->blocks[CLNET_SWEEP_TEST];
    clnet_value state = state_like(g, shape->predictions, CLNET_I32, CN_SHAPE(rows, sweep->batch));
    clnet_value row = cn_reshape(g, cn_first_largest(g, outputs), CN_SHAPE(1, sweep->batch));
    cn_add_update(g, (cn_update){state, row, true});
}

static void add_keeping(clnet_graph *g, cn_sweep_shape *shape, const clnet_value *states) {
    shape->routines[CN_SWEEP_KEEP] = cn_graph_begin_routine(g, "keep best");
    shape->routines[CN_SWEEP_RESTORE] = cn_graph_begin_routine(g, "restore best");
    for (int i = 0; i < shape->model->parameters.count && cn_graph_ok(g); i++) {
        clnet_label(g, shape->model->parameters.items[i].name);
        clnet_value best = state_like(g, cn_phrase_of("%s best", shape->states[i]).text, CLNET_F32,
                                      cn_shape_of(g, states[i]));
        g->routine = shape->routines[CN_SWEEP_KEEP];
        clnet_set_next(g, best, states[i]);
        g->routine = shape->routines[CN_SWEEP_RESTORE];
        clnet_set_next(g, states[i], best);
    }
}

static clnet_status add_shape(const builder *b, int index) {
    clnet_graph *g = b->graph;
    cn_sweep_shape *shape = &b->sweep->shapes.items[index];
    const clnet_model *model = shape->model;
    clnet_value *states = CN_NEW(&g->arena, clnet_value, model->parameters.count);
    shape->states = CN_NEW(&g->arena, const char *, model->parameters.count);
    if (!states || !shape->states)
        return CLNET_ERROR_MEMORY;
    for (int i = 0; i < model->parameters.count; i++) {
        shape->states[i] = name_for(g, index, model->parameters.items[i].name);
        states[i] = state_like(g, shape->states[i], CLNET_F32, model->parameters.items[i].shape);
    }
    clnet_label(g, "batch");
    clnet_value x = cn_prepare_examples(g, model, &b->sweep->data->examples, b->x, 0);
    clnet_value outputs = cn_model_apply(g, model, states, x, CN_MODEL_EVALUATING);
    shape->routines[CN_SWEEP_TRAIN] = cn_graph_begin_routine(g, "train");
    add_training(b, model, states, outputs);
    shape->routines[CN_SWEEP_SCORE] = cn_graph_begin_routine(g, "score");
    add_scoring(b, index, outputs);
    if (b->sweep->keeps_best)
        add_keeping(g, shape, states);
    return clnet_graph_status(g);
}

clnet_status cn_sweep_build(cn_sweep_graph *sweep) {
    clnet_graph *g = sweep->graph = clnet_graph_create();
    int scores = sweep->shapes.count * CN_SWEEP_SCORES;
    sweep->scores = g ? CN_NEW(&g->arena, const char *, scores) : NULL;
    if (!sweep->scores)
        return CLNET_ERROR_MEMORY;
    clnet_graph_set_replicas(g, sweep->replicas);
    g->in_strands = sweep->in_strands;
    // Side by side, so that one transfer reads them all.
    for (int i = 0; i < scores; i++) {
        sweep->scores[i] = name_for(g, i / CN_SWEEP_SCORES,
                                    i % CN_SWEEP_SCORES == CN_SWEEP_LOSS ? "loss" : "correct");
        state_like(g, sweep->scores[i], CLNET_F32, CN_SCALAR_SHAPE);
    }
    builder b = {.sweep = sweep,
                 .graph = g,
                 .rate = state_like(g, CN_SWEEP_RATE, CLNET_F32, CN_SCALAR_SHAPE)};
    CN_TRY(add_blocks(&b));
    for (int i = 0; i < sweep->shapes.count; i++)
        CN_TRY(add_shape(&b, i));
    return CLNET_OK;
}
