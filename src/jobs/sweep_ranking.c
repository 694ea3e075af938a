// A sweep's results.
#include "jobs/sweep.h"

#include "base/sized.h"

#include <stdlib.h>

static clnet_status copy_preparation(cn_arena *arena, cn_preparation *preparation) {
    size_t count = (size_t)cn_shape_elements(&preparation->shape);
    preparation->mean = cn_arena_copy(arena, preparation->mean, count, sizeof(float));
    preparation->deviation = cn_arena_copy(arena, preparation->deviation, count, sizeof(float));
    return preparation->mean && preparation->deviation ? CLNET_OK : CLNET_ERROR_MEMORY;
}

static clnet_status keep_task(clnet_ranking *ranking, const cn_sweep_task *task) {
    cn_arena *arena = &ranking->arena;
    cn_sweep_task *own = &ranking->task;
    *own = *task;
    CN_TRY(copy_preparation(arena, &own->preparation));
    CN_TRY(cn_legend_copy(arena, &task->legend, &own->legend));
    for (int class = own->legend.classes.count; class < task->classes; class ++) {
        const char *name = cn_arena_format(arena, "%d", class);
        CN_TRY(name ? CN_PUSH(arena, own->legend.classes, name) : CLNET_ERROR_MEMORY);
    }
    own->rows =
        cn_arena_copy(arena, task->rows, (size_t)task->starts[CN_SWEEP_PARTS], sizeof(int64_t));
    ranking->confusion = CN_NEW(arena, int32_t, task->classes * task->classes + 1);
    if (task->classes == 0)
        own->target_means =
            cn_arena_copy(arena, task->target_means, (size_t)task->outputs, sizeof(double));
    return own->rows && ranking->confusion && (task->classes > 0 || own->target_means)
               ? CLNET_OK
               : CLNET_ERROR_MEMORY;
}

clnet_status cn_ranking_create(const cn_sweep_task *task, clnet_ranking **ranking) {
    *ranking = calloc(1, sizeof **ranking);
    return *ranking ? keep_task(*ranking, task) : CN_OUT_OF_MEMORY();
}

void clnet_ranking_destroy(clnet_ranking *ranking) {
    if (!ranking)
        return;
    for (int i = 0; i < ranking->count; i++)
        free(ranking->members[i].weights);
    cn_arena_free(&ranking->arena);
    free(ranking);
}

int cn_member_compare(const cn_member *a, const cn_member *b) {
    const clnet_sweep_member *p = &a->facts;
    const clnet_sweep_member *q = &b->facts;
    if (cn_member_has_score(a) != cn_member_has_score(b))
        return cn_member_has_score(a) ? -1 : 1;
    // Comparisons with NaN are false, so a score that there is none of decides nothing.
    if (p->validation_accuracy > q->validation_accuracy ||
        p->validation_accuracy < q->validation_accuracy)
        return p->validation_accuracy > q->validation_accuracy ? -1 : 1;
    if (p->validation_loss > q->validation_loss || p->validation_loss < q->validation_loss)
        return p->validation_loss < q->validation_loss ? -1 : 1;
    if (p->parameters != q->parameters)
        return p->parameters < q->parameters ? -1 : 1;
    return a->number - b->number;
}

// ---- Models

clnet_status cn_sweep_model(const cn_sweep_task *task, const clnet_sweep_member *member,
                            clnet_model **model) {
    clnet_model *made = *model = clnet_model_create();
    if (!made)
        return CLNET_ERROR_MEMORY;
    clnet_model_set_input(made, 1, &task->inputs);
    clnet_model_set_scale(made, task->scale);
    clnet_model_set_loss(made, task->loss);
    for (int64_t layer = 0; layer <= member->depth; layer++) {
        clnet_dense_layer dense = {.size = sizeof dense,
                                   .outputs = layer < member->depth ? member->width : task->outputs,
                                   .init = CLNET_INIT_GLOROT};
        clnet_model_add_dense_layer(made, &dense);
        if (layer < member->depth)
            clnet_model_add_activation(made, CLNET_TANH);
    }
    made->preparation = task->preparation;
    CN_TRY(copy_preparation(&made->arena, &made->preparation));
    CN_TRY(cn_legend_copy(&made->arena, &task->legend, &made->legend));
    return clnet_model_status(made);
}

// The last layer's weights and biases take in the scaling of the targets.
static void undo_target_scaling(const cn_sweep_task *task, clnet_model *model) {
    cn_parameter *biases = &model->parameters.items[model->parameters.count - 1];
    cn_parameter *weights = biases - 1;
    for (int64_t i = 0; i < cn_shape_elements(&weights->shape); i++)
        weights->values[i] = (float)(weights->values[i] * task->target_deviation);
    for (int64_t i = 0; i < task->outputs; i++)
        biases->values[i] =
            (float)(biases->values[i] * task->target_deviation + task->target_means[i]);
}

static clnet_status make_model(const clnet_ranking *ranking, const cn_member *member,
                               clnet_model **model) {
    CN_TRY(cn_sweep_model(&ranking->task, &member->facts, model));
    const float *values = member->weights;
    CN_EACH (parameter, (*model)->parameters) {
        size_t count = (size_t)cn_shape_elements(&parameter->shape);
        CN_TRY(clnet_model_write(*model, parameter->name, values, count));
        values += count;
    }
    if (ranking->task.classes == 0)
        undo_target_scaling(&ranking->task, *model);
    return CLNET_OK;
}

static clnet_status check_place(const clnet_ranking *ranking, int place) {
    if (!ranking)
        return CN_FAIL(CLNET_ERROR_INPUT, "the ranking is NULL");
    if (place < 0 || place >= ranking->count)
        return CN_FAIL(CLNET_ERROR_INPUT, "no place %d: the ranking's are 0 to %d", place,
                       ranking->count - 1);
    return CLNET_OK;
}

clnet_status clnet_ranking_model(const clnet_ranking *ranking, int place, clnet_model **model) {
    if (!model)
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_ranking_model: `model` is NULL");
    *model = NULL;
    CN_TRY(check_place(ranking, place));
    const cn_member *member = &ranking->members[place];
    if (!cn_member_has_score(member))
        return CN_FAIL(CLNET_ERROR_INPUT, "the network in place %d %s, so it has no weights", place,
                       member->facts.diverged ? "diverged" : "never finished an epoch");
    clnet_status status = make_model(ranking, member, model);
    if (status != CLNET_OK) {
        clnet_model_destroy(*model);
        *model = NULL;
    }
    return status;
}

// ---- Figures

int clnet_ranking_count(const clnet_ranking *ranking) {
    return ranking ? ranking->count : 0;
}

clnet_status clnet_ranking_describe(const clnet_ranking *ranking, int place,
                                    clnet_sweep_member *member) {
    CN_TRY(check_place(ranking, place));
    return cn_sized_write(member, &ranking->members[place].facts, sizeof *member,
                          "clnet_sweep_member");
}

int clnet_ranking_class_count(const clnet_ranking *ranking) {
    return ranking ? ranking->task.classes : 0;
}

static bool has_class(const clnet_ranking *ranking, int index) {
    return index >= 0 && index < clnet_ranking_class_count(ranking);
}

const char *clnet_ranking_class_name(const clnet_ranking *ranking, int index) {
    return has_class(ranking, index) ? ranking->task.legend.classes.items[index] : NULL;
}

int64_t clnet_ranking_confusion(const clnet_ranking *ranking, int actual, int predicted) {
    return has_class(ranking, actual) && has_class(ranking, predicted)
               ? ranking->confusion[actual * ranking->task.classes + predicted]
               : 0;
}

int64_t clnet_ranking_rows(const clnet_ranking *ranking, clnet_sweep_part part,
                           const int64_t **rows) {
    bool exists = ranking && (unsigned)part < CN_SWEEP_PARTS;
    if (rows)
        *rows = exists ? ranking->task.rows + ranking->task.starts[part] : NULL;
    return exists ? cn_part_count(&ranking->task, part) : 0;
}
