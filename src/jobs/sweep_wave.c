// A wave is the members that train together, in one session.
#include "jobs/sweep_graph.h"

#include "runtime/routines.h"
#include "runtime/strands.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Planning takes time in proportion to the square of the shapes.
enum { MOST_SHAPES = 64 };

// With tanh and Adam a network that has blown up seldom gets as far as infinity. So it has also
// diverged once its loss is this many times that of a network that knows nothing.
static const double divergence = 100;

typedef struct {
    cn_member *member;
    int shape;
    int64_t replica;
    bool chosen; // for the next routine
    bool over;
    double best_loss;
} entry;

typedef struct {
    cn_sweep_run *run;
    cn_arena arena;
    cn_sweep_graph sweep;
    clnet_session *session;
    entry *entries;
    int count;
    uint64_t *seeds; // by replica
    float *rates;
    cn_strand *strands;
    float *scores; // [replica][shape][CN_SWEEP_SCORES]
} wave;

// ---- The start

static bool have_one_shape(const cn_member *a, const cn_member *b) {
    return a->facts.depth == b->facts.depth && a->facts.width == b->facts.width;
}

// `replicas` has one for each learning rate and seed of the grid, plus one, or 0 while it has none.
static clnet_status enter(wave *w, cn_member *member, int64_t *replicas) {
    const clnet_sweep_options *options = w->run->options;
    cn_sweep_graph *sweep = &w->sweep;
    if (w->count == 0 || !have_one_shape(member, w->entries[w->count - 1].member)) {
        CN_TRY(CN_PUSH(&w->arena, sweep->shapes, (cn_sweep_shape){0}));
        CN_TRY(cn_sweep_model(&sweep->data->task, &member->facts,
                              &sweep->shapes.items[sweep->shapes.count - 1].model));
    }
    int64_t *replica = &replicas[member->number % (options->learning_rate_count * options->seeds)];
    if (*replica == 0) {
        w->seeds[sweep->replicas] = member->facts.seed;
        w->rates[sweep->replicas] = (float)member->facts.learning_rate;
        *replica = ++sweep->replicas;
    }
    w->entries[w->count++] =
        (entry){member, sweep->shapes.count - 1, *replica - 1, .best_loss = INFINITY};
    return CLNET_OK;
}

static clnet_status build(wave *w, cn_member *const *members, int count, bool alone) {
    const clnet_sweep_options *options = w->run->options;
    int64_t trained = cn_part_count(&w->run->data->task, CLNET_SWEEP_TRAIN);
    w->sweep = (cn_sweep_graph){.data = w->run->data,
                                .in_strands = !alone,
                                .keeps_best = options->patience > 0,
                                .batch = cn_min(options->batch, trained)};
    w->entries = CN_NEW(&w->arena, entry, count);
    w->seeds = CN_NEW(&w->arena, uint64_t, count);
    w->rates = CN_NEW(&w->arena, float, count);
    w->strands = CN_NEW(&w->arena, cn_strand, count);
    int64_t *replicas = CN_NEW(&w->arena, int64_t, options->learning_rate_count * options->seeds);
    if (!w->entries || !w->seeds || !w->rates || !w->strands || !replicas)
        return CLNET_ERROR_MEMORY;
    for (int i = 0; i < count; i++)
        CN_TRY(enter(w, members[i], replicas));
    w->scores =
        CN_NEW(&w->arena, float, w->sweep.replicas * w->sweep.shapes.count * CN_SWEEP_SCORES);
    return w->scores ? cn_sweep_build(&w->sweep) : CLNET_ERROR_MEMORY;
}

static clnet_status upload_parameter(wave *w, const cn_sweep_shape *shape, int index,
                                     float *values) {
    int64_t count = cn_shape_elements(&shape->model->parameters.items[index].shape);
    for (int64_t replica = 0; replica < w->sweep.replicas; replica++)
        cn_parameter_draw(shape->model, index, w->seeds[replica], values + replica * count);
    return clnet_session_write(w->session, shape->states[index], values,
                               (size_t)(w->sweep.replicas * count) * sizeof *values);
}

// Gives each member that has a score its own part.
static clnet_status download_parameter(wave *w, const cn_sweep_shape *shape, int index,
                                       float *values) {
    const cn_parameter *parameters = shape->model->parameters.items;
    int64_t count = cn_shape_elements(&parameters[index].shape);
    int64_t before = 0;
    for (int i = 0; i < index; i++)
        before += cn_shape_elements(&parameters[i].shape);
    CN_TRY(clnet_session_read(w->session, shape->states[index], values,
                              (size_t)(w->sweep.replicas * count) * sizeof *values));
    for (const entry *e = w->entries; e < w->entries + w->count; e++)
        if (&w->sweep.shapes.items[e->shape] == shape && cn_member_has_score(e->member))
            memcpy(e->member->weights + before, values + e->replica * count,
                   (size_t)count * sizeof *values);
    return CLNET_OK;
}

// `move` gets room for the parameter of all replicas.
static clnet_status for_each_parameter(wave *w, clnet_status (*move)(wave *, const cn_sweep_shape *,
                                                                     int, float *)) {
    CN_EACH (shape, w->sweep.shapes) {
        for (int i = 0; i < shape->model->parameters.count; i++) {
            int64_t count = cn_shape_elements(&shape->model->parameters.items[i].shape);
            float *values = calloc((size_t)w->sweep.replicas, (size_t)count * sizeof *values);
            clnet_status status = values ? move(w, shape, i, values) : CN_OUT_OF_MEMORY();
            free(values);
            CN_TRY(status);
        }
    }
    return CLNET_OK;
}

static clnet_status set_up(wave *w) {
    // Made first, so that no work is lost for want of memory.
    for (int i = 0; i < w->count; i++) {
        cn_member *member = w->entries[i].member;
        member->weights = calloc((size_t)member->facts.parameters, sizeof(float));
        if (!member->weights)
            return CN_OUT_OF_MEMORY();
    }
    size_t replicas = (size_t)w->sweep.replicas;
    CN_TRY(clnet_session_write(w->session, CN_SWEEP_SEED, w->seeds, replicas * sizeof *w->seeds));
    CN_TRY(clnet_session_write(w->session, CN_SWEEP_RATE, w->rates, replicas * sizeof *w->rates));
    return for_each_parameter(w, upload_parameter);
}

// ---- Epochs

// With `may_stop`, a stop leaves the rest of the steps undone.
static clnet_status run_strands(wave *w, cn_strands strands, bool may_stop) {
    while (strands.count > 0 && strands.steps > 0 && !(may_stop && w->run->stopping)) {
        CN_TRY(cn_session_advance_strands(w->session, &strands));
        CN_TRY(cn_sweep_keep_in_touch(w->run));
    }
    return CLNET_OK;
}

static cn_strands chosen_strands(wave *w, cn_sweep_routine routine) {
    cn_strands strands = {.items = w->strands, .steps = 1};
    for (const entry *e = w->entries; e < w->entries + w->count; e++)
        if (e->chosen)
            w->strands[strands.count++] =
                (cn_strand){w->sweep.shapes.items[e->shape].routines[routine], e->replica};
    return strands;
}

// Only the replicas that a chosen member has.
static clnet_status shuffle(wave *w, int64_t epoch) {
    memset(w->strands, 0, (size_t)w->count * sizeof *w->strands);
    for (const entry *e = w->entries; e < w->entries + w->count; e++)
        if (e->chosen)
            w->strands[e->replica] = (cn_strand){w->sweep.shuffle_routine, e->replica};
    cn_strands strands = {w->strands, 0, epoch, 1};
    for (int64_t replica = 0; replica < w->sweep.replicas; replica++)
        if (w->strands[replica].routine == w->sweep.shuffle_routine)
            w->strands[strands.count++] = w->strands[replica];
    return run_strands(w, strands, false);
}

// Training or scoring of the chosen members, over one part.
static clnet_status walk(wave *w, clnet_sweep_part part, int64_t epoch) {
    const int64_t *blocks = w->sweep.blocks;
    bool trains = part == CLNET_SWEEP_TRAIN;
    cn_strands strands = chosen_strands(w, trains ? CN_SWEEP_TRAIN : CN_SWEEP_SCORE);
    strands.first_step = epoch * blocks[CN_SWEEP_PARTS] + blocks[part];
    strands.steps = blocks[part + 1] - blocks[part];
    CN_TRY(run_strands(w, strands, trains));
    return trains ? CLNET_OK
                  : cn_session_read_scalars(w->session, w->sweep.shapes.count * CN_SWEEP_SCORES,
                                            w->sweep.scores, w->scores);
}

static double score_of(const wave *w, const entry *e, clnet_sweep_part part, int which) {
    float sum =
        w->scores[(e->replica * w->sweep.shapes.count + e->shape) * CN_SWEEP_SCORES + which];
    return sum / (double)cn_part_count(&w->sweep.data->task, part);
}

static bool has_diverged(const wave *w, const entry *e) {
    return !(score_of(w, e, CLNET_SWEEP_VALIDATION, CN_SWEEP_LOSS) <
             divergence * w->sweep.data->blind_loss);
}

// It keeps the weights that it had put by, if they are better than none.
static void mark_diverged(const wave *w, entry *e) {
    e->member->facts.diverged = true;
    if (!w->sweep.keeps_best || e->best_loss >= w->sweep.data->blind_loss)
        e->member->facts.best_epoch = 0;
}

// With no best epoch to find, scores only stop the members that have diverged. Looking after epochs
// 1, 2, 4 and so on at most doubles what those waste.
static bool is_validated(const wave *w, int64_t epoch) {
    return w->sweep.keeps_best || (epoch & (epoch + 1)) == 0;
}

// Leaves a member chosen if this was its best epoch so far.
static void judge(wave *w, entry *e, bool validated) {
    const clnet_sweep_options *options = w->run->options;
    clnet_sweep_member *facts = &e->member->facts;
    double loss = score_of(w, e, CLNET_SWEEP_VALIDATION, CN_SWEEP_LOSS);
    facts->epochs++;
    if (validated && has_diverged(w, e))
        mark_diverged(w, e);
    e->chosen = !facts->diverged && (!w->sweep.keeps_best || loss < e->best_loss);
    if (e->chosen) {
        e->best_loss = loss;
        facts->best_epoch = facts->epochs;
    }
    e->over = facts->diverged || facts->epochs == options->epochs ||
              (w->sweep.keeps_best && facts->epochs - facts->best_epoch >= options->patience);
    w->run->epochs_done += (double)(e->over ? options->epochs - facts->epochs + 1 : 1);
}

static bool choose_unfinished(wave *w) {
    bool any = false;
    for (entry *e = w->entries; e < w->entries + w->count; e++) {
        e->chosen = !e->over;
        any |= e->chosen;
    }
    return any;
}

static clnet_status train(wave *w) {
    for (int64_t epoch = 0; !w->run->stopping && choose_unfinished(w); epoch++) {
        CN_TRY(shuffle(w, epoch));
        CN_TRY(walk(w, CLNET_SWEEP_TRAIN, epoch));
        if (w->run->stopping)
            break;
        if (is_validated(w, epoch))
            CN_TRY(walk(w, CLNET_SWEEP_VALIDATION, epoch));
        for (entry *e = w->entries; e < w->entries + w->count; e++)
            if (e->chosen)
                judge(w, e, is_validated(w, epoch));
        if (w->sweep.keeps_best)
            CN_TRY(run_strands(w, chosen_strands(w, CN_SWEEP_KEEP), false));
    }
    return CLNET_OK;
}

// ---- The end

static void take_scores(const wave *w, const entry *e, clnet_sweep_part part, double *loss,
                        double *accuracy) {
    const cn_sweep_task *task = &w->sweep.data->task;
    *loss = score_of(w, e, part, CN_SWEEP_LOSS) * task->target_deviation * task->target_deviation;
    *accuracy = task->classes > 0 ? score_of(w, e, part, CN_SWEEP_CORRECT) : NAN;
}

static clnet_status count_confusion(wave *w, const entry *e) {
    const cn_sweep_graph *sweep = &w->sweep;
    const cn_sweep_task *task = &sweep->data->task;
    int64_t first_block = sweep->blocks[CLNET_SWEEP_TEST];
    int64_t places = (sweep->blocks[CN_SWEEP_PARTS] - first_block) * sweep->batch;
    int32_t *predicted = CN_NEW(&w->arena, int32_t, sweep->replicas * places);
    if (!predicted)
        return CLNET_ERROR_MEMORY;
    CN_TRY(clnet_session_read(w->session, sweep->shapes.items[e->shape].predictions, predicted,
                              (size_t)(sweep->replicas * places) * sizeof *predicted));
    const float *actual =
        (const float *)sweep->data->examples.y.data + task->starts[CLNET_SWEEP_TEST];
    int32_t *confusion = w->run->ranking->confusion;
    memset(confusion, 0, (size_t)task->classes * (size_t)task->classes * sizeof *confusion);
    for (int64_t i = 0; i < cn_part_count(task, CLNET_SWEEP_TEST); i++) {
        int32_t class = predicted[e->replica * places + (first_block * sweep->batch + i) % places];
        if (class >= 0 && class < task->classes) // outputs that are NaN name no class
            confusion[(int64_t)actual[i] * task->classes + class]++;
    }
    return CLNET_OK;
}

static clnet_status finish(wave *w) {
    entry *end = w->entries + w->count;
    for (entry *e = w->entries; e < end; e++)
        e->chosen = cn_member_has_score(e->member);
    if (w->sweep.keeps_best)
        CN_TRY(run_strands(w, chosen_strands(w, CN_SWEEP_RESTORE), false));
    // Again, since these may be weights that no epoch has scored.
    CN_TRY(walk(w, CLNET_SWEEP_VALIDATION, 0));
    for (entry *e = w->entries; e < end; e++) {
        clnet_sweep_member *facts = &e->member->facts;
        if (e->chosen && has_diverged(w, e))
            mark_diverged(w, e);
        e->chosen = cn_member_has_score(e->member);
        if (e->chosen)
            take_scores(w, e, CLNET_SWEEP_VALIDATION, &facts->validation_loss,
                        &facts->validation_accuracy);
    }
    CN_TRY(walk(w, CLNET_SWEEP_TEST, 0));
    const entry *best = NULL;
    for (const entry *e = w->entries; e < end; e++) {
        if (!e->chosen)
            continue;
        take_scores(w, e, CLNET_SWEEP_TEST, &e->member->facts.test_loss,
                    &e->member->facts.test_accuracy);
        if (!w->run->best || cn_member_compare(e->member, w->run->best) < 0) {
            best = e;
            w->run->best = e->member;
        }
    }
    if (best && w->sweep.data->task.classes > 0)
        CN_TRY(count_confusion(w, best));
    return for_each_parameter(w, download_parameter);
}

static clnet_status add_to_report(const wave *w) {
    clnet_report own = {.size = sizeof own};
    clnet_report *total = &w->run->worker->report;
    CN_TRY(clnet_session_report(w->session, &own));
    total->launches += own.launches;
    total->bytes_to_device += own.bytes_to_device;
    total->bytes_from_device += own.bytes_from_device;
    total->device_bytes = cn_max(total->device_bytes, own.device_bytes);
    total->compile_seconds += own.compile_seconds;
    w->run->worker->busy_seconds += own.run_seconds;
    return CLNET_OK;
}

static void release(wave *w) {
    clnet_session_destroy(w->session);
    clnet_graph_destroy(w->sweep.graph);
    CN_EACH (shape, w->sweep.shapes)
        clnet_model_destroy(shape->model);
    cn_arena_free(&w->arena);
}

static clnet_status run_wave(wave *w, cn_member *const *members, int count, bool alone,
                             bool *too_large) {
    const cn_worker *worker = w->run->worker;
    clnet_session_options options = {.size = sizeof options,
                                     .schedule = w->run->options->schedule,
                                     .profile =
                                         worker->is_caller ? w->run->options->profile : NULL};
    CN_TRY(build(w, members, count, alone));
    clnet_status status =
        clnet_session_create(worker->device, w->sweep.graph, &options, &w->session);
    if (status == CLNET_ERROR_DEVICE && count > 1) {
        cn_first_error failure = {0};
        cn_first_error_keep(&failure, status);
        *too_large =
            cn_session_check_fit(worker->device, w->sweep.graph, &options) == CLNET_ERROR_DEVICE;
        return cn_first_error_raise(&failure);
    }
    CN_TRY(status);
    CN_TRY(set_up(w));
    CN_TRY(train(w));
    CN_TRY(finish(w));
    return add_to_report(w);
}

clnet_status cn_sweep_train(cn_sweep_run *run, cn_member *const *members, int count, bool alone) {
    if (count == 0 || run->stopping)
        return CLNET_OK;
    int shapes = 1;
    for (int i = 1; i < count; i++)
        shapes += !have_one_shape(members[i], members[i - 1]);
    bool too_large = shapes > MOST_SHAPES || (alone && count > 1);
    if (!too_large) {
        wave w = {.run = run};
        clnet_status status = run_wave(&w, members, count, alone, &too_large);
        release(&w);
        if (!too_large)
            return status;
    }
    CN_TRY(cn_sweep_train(run, members, count / 2, alone));
    return cn_sweep_train(run, members + count / 2, count - count / 2, alone);
}
