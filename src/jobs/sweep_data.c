// A sweep's data: what its targets mean, its three parts, and its scaling.
#include "jobs/sweep.h"

#include "front/network.h"
#include "jobs/train_examples.h"
#include "jobs/train_setup.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CLASSES = 4096, USUAL_CLASSES = 100 };

static const double held_share = 0.15; // for validation, and again for testing

typedef struct {
    const clnet_data *source;
    cn_arena *arena;
    cn_sweep_data *data;
    const char *place;
    int64_t given;   // examples that are split; the data's own test part follows them
    int64_t count;   // in all
    int64_t columns; // of the targets as they are given
} preparing;

static const void *example_at(const preparing *p, bool of_targets, int64_t row) {
    const cn_examples *part =
        &p->source->parts[row < p->given ? CLNET_DATA_TRAIN : CLNET_DATA_TEST];
    const cn_array *array = of_targets ? &part->y : &part->x;
    return (const char *)array->data +
           (row < p->given ? row : row - p->given) * cn_example_bytes(array);
}

// ---- Targets

// The class that a whole number or a one-hot row stands for, or -1.
static int64_t class_at(const preparing *p, int64_t row) {
    const float *target = example_at(p, true, row);
    if (p->columns == 1)
        return *target >= 0 && *target < 0x1p24F && *target == floorf(*target) ? (int64_t)*target
                                                                               : -1;
    int64_t found = -1;
    for (int64_t i = 0; i < p->columns; i++) {
        if (target[i] != 0 && (target[i] != 1 || found >= 0))
            return -1;
        found = target[i] != 0 ? i : found;
    }
    return found;
}

static clnet_status count_classes(const preparing *p, clnet_loss loss, int64_t *classes) {
    *classes = p->source->legend.classes.count;
    // A table's reader has decided already.
    if (*classes > 0 || loss == CLNET_LOSS_SQUARED_ERROR ||
        (p->source->target_column > 0 && loss == CLNET_LOSS_DEFAULT))
        return CLNET_OK;
    int64_t least = INT64_MAX;
    for (int64_t row = 0; row < p->count; row++) {
        int64_t class = class_at(p, row);
        least = cn_min(least, class);
        if (class < 0 && loss == CLNET_LOSS_CROSS_ENTROPY)
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "%s: cross-entropy needs class numbers from 0 or one-hot rows, and the "
                           "target of example %" PRId64
                           " is neither; fit numbers with the squared error",
                           p->place, row);
        if (class < 0) {
            *classes = 0;
            return CLNET_OK;
        }
        *classes = cn_max(*classes, p->columns > 1 ? p->columns : class + 1);
    }
    bool are_quantities =
        p->columns == 1 && (least > 1 || *classes > cn_min(USUAL_CLASSES, cn_max(2, p->count / 2)));
    if (are_quantities && loss == CLNET_LOSS_DEFAULT)
        *classes = 0;
    return CLNET_OK;
}

static clnet_status read_targets(const preparing *p, clnet_loss loss) {
    cn_sweep_task *task = &p->data->task;
    int64_t classes = 0;
    CN_TRY(count_classes(p, loss, &classes));
    if (classes > MOST_CLASSES)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: there are %" PRId64 " classes, and a sweep takes at most %d; is this "
                       "the right target?",
                       p->place, classes, MOST_CLASSES);
    bool varies = classes == 0;
    for (int64_t row = 1; !varies && row < p->given; row++)
        varies = class_at(p, row) != class_at(p, 0);
    if (!varies)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: all examples are of one class, so there is nothing to learn; is this "
                       "the right target?",
                       p->place);
    task->classes = (int)classes;
    task->outputs = classes > 0 ? classes : p->columns;
    task->loss = classes > 0 && loss == CLNET_LOSS_DEFAULT ? CLNET_LOSS_CROSS_ENTROPY
                 : classes > 0                             ? loss
                                                           : CLNET_LOSS_SQUARED_ERROR;
    return CLNET_OK;
}

// ---- The split

typedef struct {
    int64_t class;
    double draw;
    int64_t row;
} ticket;

static int by_class_then_draw(const void *first, const void *second) {
    const ticket *a = first;
    const ticket *b = second;
    if (a->class != b->class)
        return a->class < b->class ? -1 : 1;
    if (a->draw != b->draw)
        return a->draw < b->draw ? -1 : 1;
    return a->row < b->row ? -1 : 1;
}

// Walks through the classes in turn, and gives each example to the part that is furthest behind its
// share. So the shares hold within each class, and in all. A class's first is always for training.
static void deal_tickets(const preparing *p, const ticket *tickets, unsigned char *parts) {
    double test_share = p->given == p->count ? held_share : 0;
    const double shares[] = {1 - held_share - test_share, held_share, test_share};
    double owed[CN_SWEEP_PARTS] = {0};
    for (int64_t i = 0; i < p->given; i++) {
        bool is_first = i == 0 || tickets[i].class != tickets[i - 1].class;
        int chosen = CLNET_SWEEP_TRAIN;
        for (int part = 0; part < CN_SWEEP_PARTS; part++) {
            owed[part] += shares[part];
            chosen = !is_first && owed[part] > owed[chosen] ? part : chosen;
        }
        owed[chosen] -= 1;
        parts[tickets[i].row] = (unsigned char)chosen;
    }
    memset(parts + p->given, CLNET_SWEEP_TEST, (size_t)(p->count - p->given));
}

static clnet_status split(const preparing *p, uint64_t seed, cn_arena *scratch) {
    cn_sweep_task *task = &p->data->task;
    ticket *tickets = CN_NEW(scratch, ticket, p->given);
    unsigned char *parts = CN_NEW(scratch, unsigned char, p->count);
    int64_t *rows = CN_NEW(p->arena, int64_t, p->count);
    if (!tickets || !parts || !rows)
        return CLNET_ERROR_MEMORY;
    cn_draw_key key = cn_draw_key_for(seed, "sweep", "split");
    for (int64_t row = 0; row < p->given; row++)
        tickets[row] = (ticket){task->classes > 0 ? class_at(p, row) : 0,
                                cn_draw(key, CLNET_UNIFORM, row), row};
    qsort(tickets, (size_t)p->given, sizeof *tickets, by_class_then_draw);
    deal_tickets(p, tickets, parts);
    for (int part = 0; part < CN_SWEEP_PARTS; part++) {
        int64_t *end = &task->starts[part + 1];
        *end = task->starts[part];
        for (int64_t row = 0; row < p->count; row++)
            if (parts[row] == part)
                rows[(*end)++] = row;
        if (*end == task->starts[part])
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "%s: %" PRId64 " example%s%s too few to hold any out for validation and "
                           "testing; add more, or choose another target",
                           p->place, p->given, p->given == 1 ? " is" : "s",
                           task->classes > 0
                               ? cn_phrase_of(" of %d classes are", task->classes).text
                           : p->given == 1 ? ""
                                           : " are");
    }
    task->rows = rows;
    return CLNET_OK;
}

// ---- The examples, in order

static clnet_status scale_targets(const preparing *p, float *targets) {
    cn_sweep_task *task = &p->data->task;
    int64_t trained = cn_part_count(task, CLNET_SWEEP_TRAIN);
    double *means = CN_NEW(p->arena, double, p->columns);
    if (!means)
        return CLNET_ERROR_MEMORY;
    for (int64_t i = 0; i < trained * p->columns; i++)
        means[i % p->columns] += targets[i] / (double)trained;
    double squares = 0;
    for (int64_t i = 0; i < trained * p->columns; i++)
        squares += pow(targets[i] - means[i % p->columns], 2);
    double deviation = sqrt(squares / (double)(trained * p->columns));
    // What is left of a constant is only the rounding of its mean.
    task->target_deviation = deviation > 1e-12 * fabs(means[0]) ? deviation : 1;
    task->target_means = means;
    for (int64_t i = 0; i < p->count * p->columns; i++)
        targets[i] = (float)((targets[i] - means[i % p->columns]) / task->target_deviation);
    return CLNET_OK;
}

static double blind_loss(const cn_sweep_data *data) {
    const cn_sweep_task *task = &data->task;
    if (task->classes > 0)
        return task->loss == CLNET_LOSS_CROSS_ENTROPY ? log(task->classes) : 1.0 / task->classes;
    const float *held =
        (const float *)data->examples.y.data + task->starts[CLNET_SWEEP_VALIDATION] * task->outputs;
    int64_t count = cn_part_count(task, CLNET_SWEEP_VALIDATION) * task->outputs;
    double squares = 0;
    for (int64_t i = 0; i < count; i++)
        squares += pow(held[i], 2);
    return fmax(1, squares / (double)count);
}

static clnet_status arrange(const preparing *p) {
    const cn_sweep_task *task = &p->data->task;
    const cn_array *given = &p->source->parts[CLNET_DATA_TRAIN].x;
    size_t bytes = (size_t)cn_example_bytes(given);
    int64_t columns = task->classes > 0 ? 1 : p->columns;
    char *x = cn_arena_allocate(p->arena, (size_t)p->count, bytes);
    float *y = cn_arena_allocate(p->arena, (size_t)p->count, (size_t)columns * sizeof *y);
    if (!x || !y)
        return CLNET_ERROR_MEMORY;
    for (int64_t i = 0; i < p->count; i++) {
        memcpy(x + (size_t)i * bytes, example_at(p, false, task->rows[i]), bytes);
        if (task->classes > 0)
            y[i] = (float)class_at(p, task->rows[i]);
        else
            memcpy(y + i * columns, example_at(p, true, task->rows[i]),
                   (size_t)columns * sizeof *y);
    }
    p->data->examples = (cn_examples){p->count,
                                      {given->type, CN_SHAPE(p->count, task->inputs), x},
                                      {CLNET_F32, CN_SHAPE(p->count, columns), y},
                                      p->place,
                                      p->place};
    return task->classes > 0 ? CLNET_OK : scale_targets(p, y);
}

static clnet_status measure_inputs(const preparing *p, double scale) {
    cn_sweep_task *task = &p->data->task;
    cn_examples trained =
        cn_examples_slice(&p->data->examples, 0, cn_part_count(task, CLNET_SWEEP_TRAIN));
    clnet_model model = {
        .has_input = true, .input = CN_SHAPE(task->inputs), .preparation.standardize = true};
    task->scale = model.scale = cn_examples_scale(&model, &trained, scale);
    CN_TRY(cn_measure_standardisation(&model, &trained, p->arena));
    task->preparation = model.preparation;
    int64_t figures = cn_shape_elements(&model.preparation.shape);
    if (cn_first_not_finite(model.preparation.mean, figures) >= 0 ||
        cn_first_not_finite(model.preparation.deviation, figures) >= 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s: a scale of %g makes the inputs too large for f32",
                       p->place, task->scale);
    return CLNET_OK;
}

static clnet_status check_parts(const clnet_data *source) {
    if (!source)
        return CN_FAIL(CLNET_ERROR_INPUT, "the data is NULL");
    const cn_examples *train = &source->parts[CLNET_DATA_TRAIN];
    const cn_examples *test = &source->parts[CLNET_DATA_TEST];
    if (train->count == 0 || !train->y.data)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s: the data has no training examples with targets",
                       train->count > 0 ? train->x_place : test->x_place);
    if (test->count > 0 && (test->x.type != train->x.type ||
                            cn_example_bytes(&test->x) != cn_example_bytes(&train->x) ||
                            cn_example_bytes(&test->y) != cn_example_bytes(&train->y)))
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: the test examples or targets differ in type or size from those for "
                       "training",
                       test->x_place);
    if (train->count + test->count > INT32_MAX / 4)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s: a sweep takes fewer than 2^29 examples",
                       train->x_place);
    return CLNET_OK;
}

clnet_status cn_sweep_prepare_data(const clnet_data *source, const clnet_sweep_options *options,
                                   cn_arena *arena, cn_sweep_data *data) {
    CN_TRY(check_parts(source));
    const cn_examples *train = &source->parts[CLNET_DATA_TRAIN];
    *data = (cn_sweep_data){.task = {.inputs = cn_shape_elements(&train->x.shape) / train->count,
                                     .legend = source->legend,
                                     .target_deviation = 1}};
    const preparing p = {source,
                         arena,
                         data,
                         train->y_place,
                         train->count,
                         train->count + source->parts[CLNET_DATA_TEST].count,
                         cn_shape_elements(&train->y.shape) / train->count};
    CN_TRY(read_targets(&p, options->loss));
    cn_arena scratch = {0};
    clnet_status status = split(&p, options->split_seed, &scratch);
    cn_arena_free(&scratch);
    CN_TRY(status);
    CN_TRY(arrange(&p));
    data->blind_loss = blind_loss(data);
    return measure_inputs(&p, options->scale);
}
