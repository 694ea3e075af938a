// Saves and restores a session. Arrays pass through the host one at a time, in the graph's own
// layout, so a file does not depend on the device or the plan.
#include "runtime/saving.h"

#include "runtime/session.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define SEED "seed"
#define STATE "state/"
#define STEPS "steps/"

// A state or a routine's step count.
typedef struct {
    const char *name; // in the file
    cn_array array;   // only a step count has data
    const cn_node *state;
} saved_part;

typedef struct {
    cn_arena arena;
    CN_LIST(saved_part) list;
    cn_index names;
    cn_spread spread;
} saved_parts;

static clnet_status move_own(void *session, const char *name, void *data, size_t bytes,
                             bool writes) {
    return writes ? clnet_session_write(session, name, data, bytes)
                  : clnet_session_read(session, name, data, bytes);
}

static cn_spread unspread(clnet_session *session) {
    return (cn_spread){session->plan->graph->replicas, move_own, session};
}

static bool is_among(const char *name, const char *const *names) {
    while (names && *names && strcmp(*names, name) != 0)
        names++;
    return names && *names;
}

// The steps of a prelude or a sequel follow from those of the routine that it runs with.
static bool runs_with_another(const clnet_graph *graph, int routine) {
    CN_EACH (other, graph->routines) {
        if (other->sequel == routine)
            return true;
        CN_EACH (prelude, other->preludes)
            if (prelude->routine == routine)
                return true;
    }
    return false;
}

static clnet_status add_part(saved_parts *parts, const char *prefix, const char *name,
                             saved_part part) {
    part.name = cn_arena_format(&parts->arena, "%s%s", prefix, name);
    if (!part.name)
        return CLNET_ERROR_MEMORY;
    if (cn_index_find(&parts->names, part.name, strlen(part.name)) >= 0)
        return CN_FAIL(CLNET_ERROR_INTERNAL, "two parts of a session are \"%s\"", part.name);
    CN_TRY(cn_index_add(&parts->names, &parts->arena, part.name, strlen(part.name), 0));
    return CN_PUSH(&parts->arena, parts->list, part);
}

// Hidden states are left out: they follow from the constants and the seed, or last for one step.
static clnet_status list_parts(clnet_session *session, const char *const *left_out,
                               saved_parts *parts) {
    CN_TRY(cn_check_sound(session));
    const clnet_graph *graph = session->plan->graph;
    for (clnet_value value = 1; value < graph->nodes.count; value++) {
        const cn_node *node = cn_node_at(graph, value);
        if (cn_graph_find(graph, node->name) != value || is_among(node->name, left_out))
            continue;
        saved_part part = {.array = {node->type, CN_SHAPE(parts->spread.replicas), NULL},
                           .state = node};
        cn_shape shape = cn_stored_shape(node);
        for (int axis = 0; axis < shape.rank; axis++)
            part.array.shape.dims[part.array.shape.rank++] = shape.dims[axis];
        CN_TRY(add_part(parts, STATE, node->name, part));
    }
    for (int routine = CN_STEP_ROUTINE; routine < graph->routines.count; routine++) {
        cn_array steps = {CLNET_I64, CN_SCALAR_SHAPE, &session->progress[routine].steps};
        if (!runs_with_another(graph, routine))
            CN_TRY(add_part(parts, STEPS, graph->routines.items[routine].name,
                            (saved_part){.array = steps}));
    }
    return CLNET_OK;
}

static size_t bytes_of(const cn_array *array) {
    return (size_t)(cn_shape_elements(&array->shape) * cn_type_size(array->type));
}

// Room for any one of the parts.
static void *make_room(saved_parts *parts) {
    int64_t largest = 1;
    CN_EACH (part, parts->list)
        largest = cn_max(largest, (int64_t)bytes_of(&part->array));
    return CN_NEW(&parts->arena, char, largest);
}

static clnet_status save_parts(clnet_session *session, saved_parts *parts,
                               cn_checkpoint_writer *writer) {
    void *room = make_room(parts);
    if (!room)
        return CLNET_ERROR_MEMORY;
    CN_TRY(cn_checkpoint_add(
        writer, &(cn_npz_entry){.name = SEED, .type = CLNET_I64, .data = &session->seed}));
    CN_EACH (part, parts->list) {
        if (part->state)
            CN_TRY(parts->spread.move(parts->spread.context, part->state->name, room,
                                      bytes_of(&part->array), false));
        CN_TRY(cn_checkpoint_add(writer,
                                 &(cn_npz_entry){.name = part->name,
                                                 .type = part->array.type,
                                                 .shape = part->array.shape,
                                                 .data = part->state ? room : part->array.data}));
    }
    return CLNET_OK;
}

static clnet_status save(clnet_session *session, const char *const *left_out, cn_spread spread,
                         cn_checkpoint_writer *writer) {
    saved_parts parts = {.spread = spread};
    clnet_status status = list_parts(session, left_out, &parts);
    if (status == CLNET_OK)
        status = save_parts(session, &parts, writer);
    cn_arena_free(&parts.arena);
    return status;
}

clnet_status cn_session_save(clnet_session *session, const char *const *left_out,
                             cn_checkpoint_writer *writer) {
    return save(session, left_out, unspread(session), writer);
}

clnet_status cn_session_save_spread(clnet_session *session, const cn_spread *spread,
                                    cn_checkpoint_writer *writer) {
    return save(session, NULL, *spread, writer);
}

static clnet_status read_number(const cn_checkpoint *file, const char *name, void *number) {
    return cn_checkpoint_read(file, name, &(cn_array){CLNET_I64, CN_SCALAR_SHAPE, number});
}

static clnet_status check_parts(const clnet_session *session, const saved_parts *parts,
                                const cn_checkpoint *file) {
    const char *path = cn_checkpoint_path(file);
    uint64_t seed = 0;
    CN_TRY(read_number(file, SEED, &seed));
    if (seed != session->seed)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s: the seed was %" PRIu64 " and is now %" PRIu64, path,
                       seed, session->seed);
    CN_EACH (part, parts->list) {
        CN_TRY(cn_checkpoint_expect(file, part->name, part->array.type, &part->array.shape));
        int64_t steps = 0;
        if (!part->state)
            CN_TRY(read_number(file, part->name, &steps));
        if (steps < 0 || steps >= CN_TOO_LARGE)
            return CN_FAIL(CLNET_ERROR_INPUT, "%s: the checkpoint is damaged: \"%s\" is %" PRId64,
                           path, part->name, steps);
    }
    for (int i = 0; i < cn_checkpoint_count(file); i++) {
        const char *name = cn_checkpoint_name(file, i);
        if (strncmp(name, STATE, strlen(STATE)) == 0 &&
            cn_index_find(&parts->names, name, strlen(name)) < 0)
            return CN_FAIL(CLNET_ERROR_INPUT, "%s: the checkpoint has \"%s\", which this run lacks",
                           path, name);
    }
    return CLNET_OK;
}

static clnet_status restore_parts(clnet_session *session, saved_parts *parts,
                                  const cn_checkpoint *file) {
    CN_TRY(check_parts(session, parts, file));
    void *room = make_room(parts);
    if (!room)
        return CLNET_ERROR_MEMORY;
    clnet_status status = CLNET_OK;
    for (int i = 0; status == CLNET_OK && i < parts->list.count; i++) {
        const saved_part *part = &parts->list.items[i];
        size_t bytes = bytes_of(&part->array);
        status = cn_checkpoint_read_part(file, part->name, 0, part->state ? room : part->array.data,
                                         bytes);
        if (status == CLNET_OK && part->state)
            status =
                parts->spread.move(parts->spread.context, part->state->name, room, bytes, true);
    }
    session->report.restored_steps = clnet_session_steps(session);
    session->broken = status != CLNET_OK; // it would be half of one state and half of another
    return status;
}

static clnet_status restore(clnet_session *session, const char *const *left_out, cn_spread spread,
                            const cn_checkpoint *checkpoint) {
    saved_parts parts = {.spread = spread};
    clnet_status status = list_parts(session, left_out, &parts);
    if (status == CLNET_OK)
        status = restore_parts(session, &parts, checkpoint);
    cn_arena_free(&parts.arena);
    return status;
}

static clnet_status broadcast_parts(clnet_session *session, saved_parts *parts, cn_worker *worker) {
    void *room = make_room(parts);
    if (!room)
        return CLNET_ERROR_MEMORY;
    CN_EACH (part, parts->list) {
        size_t bytes = bytes_of(&part->array);
        if (part->state && part->state->op == CN_INPUT)
            continue;
        if (part->state && worker->index == 0)
            CN_TRY(clnet_session_read(session, part->state->name, room, bytes));
        CN_TRY(
            cn_worker_broadcast(worker, 0, part->state ? room : part->array.data, (int64_t)bytes));
        if (part->state && worker->index > 0)
            CN_TRY(clnet_session_write(session, part->state->name, room, bytes));
    }
    return CLNET_OK;
}

clnet_status cn_session_follow_first(clnet_session *session, cn_worker *worker) {
    saved_parts parts = {.spread = unspread(session)};
    clnet_status status = list_parts(session, NULL, &parts);
    if (status == CLNET_OK)
        status = broadcast_parts(session, &parts, worker);
    cn_arena_free(&parts.arena);
    return status;
}

clnet_status cn_session_restore(clnet_session *session, const char *const *left_out,
                                const cn_checkpoint *checkpoint) {
    return restore(session, left_out, unspread(session), checkpoint);
}

clnet_status cn_session_restore_spread(clnet_session *session, const cn_spread *spread,
                                       const cn_checkpoint *checkpoint) {
    return restore(session, NULL, *spread, checkpoint);
}

void cn_session_restore_steps(clnet_session *session, int64_t steps) {
    session->progress[CN_STEP_ROUTINE].steps = steps;
    session->report.restored_steps = steps;
}

int64_t cn_session_routine_steps(const clnet_session *session, int routine) {
    return session->progress[routine].steps;
}

int64_t clnet_session_steps(const clnet_session *session) {
    return session ? cn_session_routine_steps(session, CN_STEP_ROUTINE) : 0;
}

static clnet_status save_all(void *session, cn_checkpoint_writer *writer) {
    return cn_session_save(session, NULL, writer);
}

clnet_status clnet_session_save(clnet_session *session, const char *path) {
    if (!session || !path)
        return CN_FAIL(CLNET_ERROR_INPUT, "the session or the path is NULL");
    return cn_checkpoint_write(path, NULL, save_all, session);
}

clnet_status clnet_session_restore(clnet_session *session, const char *path) {
    if (!session || !path)
        return CN_FAIL(CLNET_ERROR_INPUT, "the session or the path is NULL");
    cn_checkpoint *file = NULL;
    CN_TRY(cn_checkpoint_open(path, &file));
    clnet_status status = cn_session_restore(session, NULL, file);
    cn_checkpoint_close(file);
    return status;
}
