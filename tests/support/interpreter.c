#include "support/interpreter.h"

#include "graph/scan.h"
#include "support/check.h"
#include "support/interpreter_elements.h"
#include "support/interpreter_windows.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    CN_LIST(double) reals;
    CN_LIST(int64_t) wholes;
} recording;

typedef struct {
    int64_t steps;
    bool *needed;          // by value
    recording *recordings; // by probe
} routine_record;

struct interpreter {
    cn_arena arena;
    const clnet_graph *graph;
    uint64_t seed;
    int value_count;
    element **values; // [value][replica][element], made when first needed
    element **staged; // next values of states, until they all commit
    routine_record *routines;
    recording latest; // what the last read handed out
};

// One element that is being computed.
typedef struct {
    const interpreter *self;
    const cn_node *node;
    int64_t replica;
    int64_t step;
    int64_t flat;
    int64_t index[CN_MAX_RANK];
} site;

static void *allocate(interpreter *self, int64_t count, size_t size) {
    void *memory = cn_arena_allocate(&self->arena, (size_t)count, size);
    if (!memory)
        abort();
    return memory;
}

static int64_t elements_of(const interpreter *self, clnet_value value) {
    return cn_shape_elements(&cn_node_at(self->graph, value)->shape);
}

static int64_t total_of(const interpreter *self, clnet_value value) {
    return self->graph->replicas * elements_of(self, value);
}

static element *room_for(interpreter *self, element **table, clnet_value value) {
    if (!table[value])
        table[value] = allocate(self, total_of(self, value), sizeof(element));
    return table[value];
}

static void unflatten(const cn_shape *shape, int64_t flat, int64_t *index) {
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        index[axis] = flat % shape->dims[axis];
        flat /= shape->dims[axis];
    }
}

static const cn_node *input_node(const site *at, int input) {
    return cn_node_at(at->self->graph, at->node->inputs[input]);
}

// An input's element at an index of its own rank. Axes of size 1 broadcast.
static element input_at(const site *at, int input, const int64_t *index) {
    const cn_shape *shape = &input_node(at, input)->shape;
    int64_t flat = at->replica;
    for (int axis = 0; axis < shape->rank; axis++)
        flat = flat * shape->dims[axis] + (shape->dims[axis] == 1 ? 0 : index[axis]);
    return at->self->values[at->node->inputs[input]][flat];
}

static element combine(const site *at, cn_scalar_op op, element a, element b) {
    return element_apply(op, at->node->type, at->node->type, (element[3]){a, b});
}

static element view_element(const site *at) {
    int64_t index[CN_MAX_RANK] = {0};
    memcpy(index, at->node->view.start, sizeof index);
    for (int axis = 0; axis < at->node->shape.rank; axis++)
        index[at->node->view.steps[axis].axis] +=
            at->node->view.steps[axis].stride * at->index[axis];
    return input_at(at, 0, index);
}

static element concat_element(site at) {
    int axis = at.node->axis;
    int part = 0;
    for (; at.index[axis] >= input_node(&at, part)->shape.dims[axis]; part++)
        at.index[axis] -= input_node(&at, part)->shape.dims[axis];
    return input_at(&at, part, at.index);
}

static element map_element(const site *at) {
    const cn_node *node = at->node;
    element in[3] = {{0}};
    for (int i = 0; i < node->input_count; i++)
        in[i] = input_at(at, i, at->index + node->shape.rank - input_node(at, i)->shape.rank);
    return element_apply(node->scalar, input_node(at, 0)->type, node->type, in);
}

static element term_at(const site *at, const int64_t *index) {
    element first = input_at(at, 0, index);
    return at->node->op == CN_PRODUCT ? combine(at, CN_MUL, first, input_at(at, 1, index)) : first;
}

static element reduce_element(const site *at) {
    static const cn_scalar_op steps[] = {[CLNET_REDUCE_SUM] = CN_ADD,
                                         [CLNET_REDUCE_PRODUCT] = CN_MUL,
                                         [CLNET_REDUCE_MAX] = CN_MAX,
                                         [CLNET_REDUCE_MIN] = CN_MIN};
    cn_shape reduced = input_node(at, 0)->shape;
    for (int axis = 0; axis < reduced.rank; axis++)
        if (!(at->node->reduce.axes & 1U << axis))
            reduced.dims[axis] = 1;
    element total = term_at(at, at->index);
    for (int64_t term = 1, terms = cn_shape_elements(&reduced); term < terms; term++) {
        int64_t index[CN_MAX_RANK] = {0};
        unflatten(&reduced, term, index);
        for (int axis = 0; axis < reduced.rank; axis++)
            index[axis] += at->index[axis];
        element next = term_at(at, index);
        total = isnan(next.real) ? next : combine(at, steps[at->node->reduce.kind], total, next);
    }
    return total;
}

static element matmul_element(const site *at) {
    int last = at->node->shape.rank - 1;
    site left = *at;
    site right = *at;
    element total = {0};
    for (int64_t k = 0; k < input_node(at, 0)->shape.dims[last]; k++) {
        left.index[last] = right.index[last - 1] = k;
        element term =
            combine(at, CN_MUL, input_at(at, 0, left.index), input_at(at, 1, right.index));
        total = combine(at, CN_ADD, total, term);
    }
    return total;
}

static clnet_status gather_element(site at, element *result) {
    int64_t chosen = input_at(&at, 1, at.index).whole;
    int64_t size = input_node(&at, 0)->shape.dims[at.node->axis];
    if (chosen < 0 || chosen >= size)
        return CN_FAIL(CLNET_ERROR_RUN, "gather: index %" PRId64 " is outside [0, %" PRId64 ")",
                       chosen, size);
    at.index[at.node->axis] = chosen;
    *result = input_at(&at, 0, at.index);
    return CLNET_OK;
}

static element plain_element(const site *at) {
    const cn_node *node = at->node;
    uint64_t seed = at->self->seed + (uint64_t)at->replica;
    switch (node->op) {
    case CN_LITERAL: return element_from_real(node->type, node->literal.value);
    case CN_STEP: return whole_element(node->type, at->step);
    case CN_SEED: return whole_element(node->type, (int64_t)seed);
    case CN_IOTA: return whole_element(node->type, at->flat);
    case CN_RANDOM:
        return element_draw(node, seed, (uint64_t)at->step,
                            (uint64_t)(node->random.first + at->flat));
    case CN_VIEW: return view_element(at);
    case CN_RESHAPE:
        return at->self
            ->values[node->inputs[0]][at->replica * cn_shape_elements(&node->shape) + at->flat];
    case CN_CONCAT: return concat_element(*at);
    case CN_MAP: return map_element(at);
    case CN_PRODUCT:
    case CN_REDUCE: return reduce_element(at);
    case CN_MATMUL: return matmul_element(at);
    default: abort();
    }
}

static clnet_status compute_node(interpreter *self, clnet_value value, int64_t step) {
    site at = {.self = self, .node = cn_node_at(self->graph, value), .step = step};
    element *result = room_for(self, self->values, value);
    int64_t elements = elements_of(self, value);
    if (at.node->op == CN_WINDOW) {
        interpret_window(self->graph, at.node, self->values, result);
        return CLNET_OK;
    }
    for (int64_t i = 0; i < self->graph->replicas * elements; i++) {
        at.replica = i / elements;
        at.flat = i % elements;
        unflatten(&at.node->shape, at.flat, at.index);
        if (at.node->op == CN_GATHER)
            CN_TRY(gather_element(at, &result[i]));
        else
            result[i] = plain_element(&at);
    }
    return CLNET_OK;
}

static void copy_value(interpreter *self, element **table, clnet_value to, const element *from) {
    memcpy(room_for(self, table, to), from, (size_t)total_of(self, to) * sizeof(element));
}

// Where the i-th element of a row, counted through all replicas, is in one turn of a sequence.
static element *in_sequence(interpreter *self, clnet_value sequence, int64_t turn, int64_t i) {
    int64_t turns = cn_node_at(self->graph, sequence)->shape.dims[0];
    int64_t row = elements_of(self, sequence) / turns;
    return &room_for(self, self->values, sequence)[(i / row * turns + turn) * row + i % row];
}

// A carry's next value waits in `staged`.
static clnet_status compute_in_body(interpreter *self, clnet_value value, int64_t turn) {
    const cn_node *node = cn_node_at(self->graph, value);
    if (node->op != CN_TURN && node->op != CN_CARRY && node->op != CN_ROW)
        return compute_node(self, value, 0);
    element *result = room_for(self, self->values, value);
    for (int64_t i = 0; i < total_of(self, value); i++) {
        if (node->op == CN_TURN)
            result[i] = whole_element(node->type, turn);
        else if (node->op == CN_ROW)
            result[i] = *in_sequence(self, node->inputs[1], turn, i);
        else
            result[i] = turn == 0 ? self->values[node->inputs[1]][i] : self->staged[value][i];
    }
    return CLNET_OK;
}

static void keep_results(interpreter *self, const bool *needed, clnet_value loop, int64_t turn) {
    for (clnet_value value = loop + 1; value < self->value_count; value++) {
        const cn_node *node = cn_node_at(self->graph, value);
        if (!needed[value] || !cn_op_is_scan_result(node->op) || node->inputs[0] != loop)
            continue;
        if (node->op == CN_LAST)
            copy_value(self, self->values, value, self->staged[node->inputs[1]]);
        for (int64_t i = 0; node->op == CN_STACK && i < total_of(self, node->inputs[1]); i++)
            *in_sequence(self, value, turn, i) = self->values[node->inputs[1]][i];
    }
}

static clnet_status run_scan(interpreter *self, const bool *needed, clnet_value loop) {
    const cn_node *scan = cn_node_at(self->graph, loop);
    for (int64_t turn = 0; turn < cn_scan_turns(self->graph, scan); turn++) {
        for (clnet_value value = scan->inputs[0]; value < loop; value++)
            if (needed[value] && cn_node_at(self->graph, value)->turn == scan->inputs[0])
                CN_TRY(compute_in_body(self, value, turn));
        for (int i = 0; i < cn_scan_carry_count(scan); i++) {
            cn_update carry = cn_scan_carry_at(scan, i);
            copy_value(self, self->staged, carry.state, self->values[carry.next]);
        }
        keep_results(self, needed, loop, turn);
    }
    return CLNET_OK;
}

static clnet_status compute(interpreter *self, const bool *needed, int64_t step) {
    for (clnet_value value = 1; value < self->value_count; value++) {
        const cn_node *node = cn_node_at(self->graph, value);
        if (needed[value] && !cn_op_is_stored(node->op) && !node->turn &&
            !cn_op_is_scan_result(node->op))
            CN_TRY(node->op == CN_SCAN ? run_scan(self, needed, value)
                                       : compute_node(self, value, step));
    }
    return CLNET_OK;
}

static void record(interpreter *self, recording *into, clnet_value value) {
    for (int64_t i = 0, total = total_of(self, value); i < total; i++)
        if (CN_PUSH(&self->arena, into->reals, self->values[value][i].real) != CLNET_OK ||
            CN_PUSH(&self->arena, into->wholes, self->values[value][i].whole) != CLNET_OK)
            abort();
}

static void stage_update(interpreter *self, const cn_update *update, int64_t step) {
    element *staged = room_for(self, self->staged, update->state);
    int64_t whole = elements_of(self, update->state);
    int64_t part = elements_of(self, update->next);
    int64_t start = part < whole ? step * part % whole : 0;
    memcpy(staged, self->values[update->state],
           (size_t)total_of(self, update->state) * sizeof(element));
    for (int64_t replica = 0; replica < self->graph->replicas; replica++)
        memcpy(staged + replica * whole + start, self->values[update->next] + replica * part,
               (size_t)part * sizeof(element));
}

static void commit(interpreter *self, const cn_routine *routine, int64_t step) {
    CN_EACH (update, routine->updates)
        stage_update(self, update, step);
    CN_EACH (update, routine->updates) {
        element *old = self->values[update->state];
        self->values[update->state] = self->staged[update->state];
        self->staged[update->state] = old;
    }
}

clnet_status interpreter_run_routine(interpreter *self, int routine, int64_t steps) {
    assert_in_range(routine, 0, self->graph->routines.count - 1);
    const cn_routine *effects = &self->graph->routines.items[routine];
    routine_record *progress = &self->routines[routine];
    for (int64_t done = 0; done < steps; done++) {
        CN_EACH (prelude, effects->preludes)
            CN_TRY(interpreter_run_routine(self, prelude->routine, prelude->turns));
        CN_TRY(compute(self, progress->needed, progress->steps));
        progress->steps++;
        for (int i = 0; i < effects->probes.count; i++)
            if (progress->steps % effects->probes.items[i].period == 0)
                record(self, &progress->recordings[i], effects->probes.items[i].value);
        commit(self, effects, progress->steps - 1);
    }
    return CLNET_OK;
}

static void sum_over(interpreter *const *team, int count, clnet_value state) {
    for (int64_t i = 0; i < total_of(team[0], state); i++) {
        for (int other = 1; other < count; other++)
            team[0]->values[state][i].real += team[other]->values[state][i].real;
        for (int other = 1; other < count; other++)
            team[other]->values[state][i] = team[0]->values[state][i];
    }
}

clnet_status interpreter_run_team(interpreter *const *team, int count, int routine) {
    const clnet_graph *graph = team[0]->graph;
    const cn_routine *effects = &graph->routines.items[routine];
    int64_t step = team[0]->routines[routine].steps;
    for (int i = 0; i < count; i++)
        CN_TRY(interpreter_run_routine(team[i], routine, 1));
    CN_EACH (update, effects->updates)
        if (cn_node_at(graph, update->state)->stored.bucket)
            sum_over(team, count, update->state);
    for (int i = 0; effects->sequel && i < count; i++) {
        team[i]->routines[effects->sequel].steps = step;
        CN_TRY(interpreter_run_routine(team[i], effects->sequel, 1));
    }
    return CLNET_OK;
}

clnet_status interpreter_run(interpreter *self, int64_t steps) {
    return interpreter_run_routine(self, CN_STEP_ROUTINE, steps);
}

static void store(interpreter *self, clnet_value value, const void *data, bool per_replica) {
    element *stored = room_for(self, self->values, value);
    int64_t elements = elements_of(self, value);
    const cn_node *node = cn_node_at(self->graph, value);
    int64_t bytes = elements * cn_type_size(node->type);
    void *ordered = allocate(self, data ? bytes : 0, 1);
    for (int64_t replica = 0; data && replica < self->graph->replicas; replica++) {
        cn_stored_reorder(node, false, (const char *)data + (per_replica ? replica * bytes : 0),
                          ordered);
        for (int64_t i = 0; i < elements; i++)
            stored[replica * elements + i] = element_at(node->type, ordered, i);
    }
}

interpreter *interpreter_create(const clnet_graph *graph, uint64_t seed) {
    assert_ok(cn_graph_verify(graph));
    interpreter *self = malloc(sizeof *self);
    if (!self)
        abort();
    *self = (interpreter){.graph = graph, .seed = seed, .value_count = graph->nodes.count};
    self->values = allocate(self, self->value_count, sizeof(element *));
    self->staged = allocate(self, self->value_count, sizeof(element *));
    self->routines = allocate(self, graph->routines.count, sizeof(routine_record));
    for (int i = 0; i < graph->routines.count; i++) {
        const cn_routine *routine = &graph->routines.items[i];
        self->routines[i].needed = allocate(self, self->value_count, sizeof(bool));
        self->routines[i].recordings = allocate(self, routine->probes.count, sizeof(recording));
        cn_routine_mark(graph, routine, self->routines[i].needed);
    }
    for (clnet_value value = 1; value < self->value_count; value++) {
        const cn_node *node = cn_node_at(graph, value);
        if (cn_op_is_stored(node->op))
            store(self, value, node->stored.data, node->stored.per_replica);
    }
    assert_ok(interpreter_run_routine(self, CN_SETUP_ROUTINE, 1));
    return self;
}

void interpreter_destroy(interpreter *self) {
    if (self)
        cn_arena_free(&self->arena);
    free(self);
}

static clnet_value named(const interpreter *self, const char *name) {
    clnet_value value = cn_graph_find(self->graph, name);
    if (value == CLNET_NO_VALUE)
        fail_msg("the graph has no input or state \"%s\"", name);
    return value;
}

void interpreter_write(interpreter *self, const char *name, const void *data, size_t bytes) {
    clnet_value value = named(self, name);
    size_t one =
        (size_t)(elements_of(self, value) * cn_type_size(cn_node_at(self->graph, value)->type));
    assert_true(bytes == one || bytes == one * (size_t)self->graph->replicas);
    store(self, value, data, bytes != one);
}

static bool evaluate(interpreter *self, clnet_value value) {
    assert_in_range(value, 1, self->value_count - 1);
    assert_int_equal(self->graph->nodes.count, self->value_count);
    bool *needed = calloc((size_t)self->value_count, sizeof *needed);
    if (!needed)
        abort();
    needed[value] = true;
    cn_routine_mark(self->graph, &(cn_routine){0}, needed);
    clnet_status status = compute(self, needed, self->routines[CN_STEP_ROUTINE].steps);
    free(needed);
    self->latest.reals.count = self->latest.wholes.count = 0;
    if (status == CLNET_OK)
        record(self, &self->latest, value);
    return status == CLNET_OK;
}

const double *interpreter_value(interpreter *self, clnet_value value) {
    return evaluate(self, value) ? self->latest.reals.items : NULL;
}

const int64_t *interpreter_integers(interpreter *self, clnet_value value) {
    return evaluate(self, value) ? self->latest.wholes.items : NULL;
}

const double *interpreter_read(interpreter *self, const char *name) {
    return interpreter_value(self, named(self, name));
}

interpreter_samples interpreter_probe(const interpreter *self, const char *name) {
    const clnet_graph *graph = self->graph;
    for (int r = 0; r < graph->routines.count; r++) {
        for (int i = 0; i < graph->routines.items[r].probes.count; i++) {
            const cn_probe *probe = &graph->routines.items[r].probes.items[i];
            const recording *recorded = &self->routines[r].recordings[i];
            if (strcmp(probe->name, name) != 0)
                continue;
            bool real = cn_type_is_float(cn_node_at(graph, probe->value)->type);
            return (interpreter_samples){self->routines[r].steps / probe->period, graph->replicas,
                                         elements_of(self, probe->value), recorded->reals.items,
                                         real ? NULL : recorded->wholes.items};
        }
    }
    fail_msg("the graph has no probe \"%s\"", name);
    return (interpreter_samples){0};
}
