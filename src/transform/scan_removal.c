// A routine with n scans runs in 2n + 1 phases. Phase 2k prepares scan k, phase 2k + 1 is its body,
// and the last is the routine itself, whose preludes the others become. A value is computed in the
// first phase that needs it, and later ones read it from a hidden state.
#include "transform/scan_removal.h"

#include "graph/scan.h"
#include "transform/rewrite.h"

#include <string.h>

typedef struct {
    int phase;         // that computes it
    bool copied;       // a body reads it from memory of its own, even if it is only a view
    clnet_value state; // in the new graph, through which other phases or turns read it
} placing;

// One routine that is being split. The arrays are by old value.
typedef struct {
    cn_rewrite *rewrite;
    const clnet_graph *from;
    clnet_graph *to;
    int routine;
    cn_ints loops; // in the order that they run
    bool *needed;
    placing *places;
    bool *wanted;        // by the phase in hand
    clnet_value *values; // in the phase in hand
} splitter;

static int last_phase(const splitter *s) {
    return 2 * s->loops.count;
}

// ---- Which phase computes what

static bool repeats_elements(const clnet_graph *graph, clnet_value x) {
    return cn_shape_elements(&cn_node_at(graph, x)->shape) >
           cn_shape_elements(&cn_node_at(graph, cn_base_of(graph, x))->shape);
}

// Whether lowering might copy this operand, which is better done once than in every turn.
static bool is_worth_copying(const clnet_graph *graph, const cn_node *user, int input) {
    clnet_value x = user->inputs[input];
    if (user->op == CN_ROW) {
        const cn_node *base = cn_node_at(graph, cn_base_of(graph, x));
        return base->op == CN_IOTA || cn_shape_elements(&base->shape) <= 1;
    }
    return user->op == CN_MATMUL && input == 1 && cn_node_at(graph, x)->op == CN_VIEW &&
           !repeats_elements(graph, x);
}

static void place_values(splitter *s) {
    for (clnet_value value = 1; value < s->from->nodes.count; value++)
        s->places[value] = (placing){.phase = last_phase(s)};
    for (int k = 0; k < s->loops.count; k++) {
        clnet_value loop = s->loops.items[k];
        s->places[loop].phase = s->places[cn_node_at(s->from, loop)->inputs[0]].phase = 2 * k + 1;
    }
    for (clnet_value value = s->from->nodes.count - 1; value > 0; value--) {
        const cn_node *node = cn_node_at(s->from, value);
        if (!s->needed[value] || cn_op_is_scan_result(node->op))
            continue;
        if (node->turn)
            s->places[value].phase = s->places[node->turn].phase;
        int phase = s->places[value].phase;
        for (int i = 0; i < node->input_count; i++) {
            placing *input = &s->places[node->inputs[i]];
            if (cn_node_at(s->from, node->inputs[i])->turn)
                continue;
            input->phase = (int)cn_min(input->phase, phase - phase % 2);
            input->copied |= node->turn && is_worth_copying(s->from, node, i);
        }
    }
}

// Whether a value costs nothing, and is the same in every phase.
static bool is_free(const splitter *s, clnet_value value) {
    const cn_node *node = cn_node_at(s->from, value);
    if (s->places[value].copied)
        return false;
    if (node->op == CN_RESHAPE)
        return cn_node_at(s->from, node->inputs[0])->op != CN_VIEW;
    return node->op == CN_VIEW ||
           (node->input_count == 0 && node->op != CN_STEP && node->op != CN_RANDOM);
}

static bool comes_from_state(const splitter *s, clnet_value value, int phase) {
    cn_op op = cn_node_at(s->from, value)->op;
    return op == CN_CARRY || cn_op_is_scan_result(op) ||
           (s->places[value].phase < phase && !is_free(s, value));
}

static clnet_value state_of(splitter *s, clnet_value value) {
    if (cn_node_at(s->from, value)->op == CN_LAST)
        value = cn_node_at(s->from, value)->inputs[1];
    const cn_node *node = cn_node_at(s->from, value);
    if (s->places[value].state == CLNET_NO_VALUE) {
        cn_node hidden = {.op = CN_STATE, .type = node->type, .shape = node->shape};
        hidden.stored.hidden = true;
        clnet_label(s->to, node->name);
        s->places[value].state = cn_graph_add(s->to, &hidden);
    }
    return s->places[value].state;
}

// ---- One phase

static clnet_value remake(splitter *s, clnet_value value) {
    const cn_node *node = cn_node_at(s->from, value);
    if (cn_op_is_stored(node->op))
        return s->rewrite->values[value];
    // Bodies of one length share their count of turns, so it takes the name of none.
    clnet_label(s->to, node->op == CN_TURN ? "turn" : node->name);
    if (node->op == CN_TURN)
        return cn_binary(s->to, CN_MOD, clnet_step(s->to),
                         cn_literal(s->to, CLNET_I64, (double)node->turns));
    if (node->op != CN_ROW)
        return cn_rewrite_node(s->rewrite, value, s->values);
    cn_shape single = {.rank = node->shape.rank + 1};
    for (int axis = 0; axis < single.rank; axis++)
        single.dims[axis] = 1;
    clnet_value turn = cn_reshape(s->to, s->values[node->inputs[0]], single);
    return cn_reshape(s->to, cn_gather_elements(s->to, s->values[node->inputs[1]], turn, 0),
                      node->shape);
}

// Fills `values` for all that is wanted, and for what that is made from.
static void make_wanted(splitter *s, int phase) {
    for (clnet_value value = s->from->nodes.count - 1; value > 0; value--) {
        const cn_node *node = cn_node_at(s->from, value);
        if (s->wanted[value] && !comes_from_state(s, value, phase))
            for (int i = 0; i < node->input_count; i++)
                s->wanted[node->inputs[i]] = true;
    }
    for (clnet_value value = 1; value < s->from->nodes.count; value++) {
        if (s->wanted[value])
            s->values[value] =
                comes_from_state(s, value, phase) ? state_of(s, value) : remake(s, value);
        s->wanted[value] = false;
    }
}

static void make_last_phase(splitter *s) {
    const cn_routine *routine = &s->from->routines.items[s->routine];
    CN_EACH (update, routine->updates)
        s->wanted[update->next] = true;
    CN_EACH (probe, routine->probes)
        s->wanted[probe->value] = true;
    make_wanted(s, last_phase(s));
    cn_rewrite_effects(s->rewrite, s->routine, s->values);
}

// A prelude's updates are listed with old values: the one whose state it is, and its next value.
typedef CN_LIST(cn_update) writes;

static clnet_status list_writes(splitter *s, int phase, writes *list) {
    cn_arena *arena = &s->rewrite->arena;
    clnet_value loop = s->loops.items[phase / 2];
    bool is_body = phase % 2 == 1;
    for (int i = 0; i < cn_scan_carry_count(cn_node_at(s->from, loop)); i++) {
        cn_update carry = cn_scan_carry_at(cn_node_at(s->from, loop), i);
        carry.next = is_body ? carry.next : cn_node_at(s->from, carry.state)->inputs[1];
        CN_TRY(CN_PUSH(arena, *list, carry));
    }
    for (clnet_value value = 1; value < s->from->nodes.count; value++) {
        const cn_node *node = cn_node_at(s->from, value);
        if (s->places[value].state == CLNET_NO_VALUE)
            continue;
        if (is_body && node->op == CN_STACK && node->inputs[0] == loop)
            CN_TRY(CN_PUSH(arena, *list, (cn_update){value, node->inputs[1], true}));
        else if (!is_body && node->op != CN_STACK && s->places[value].phase == phase)
            CN_TRY(CN_PUSH(arena, *list, (cn_update){value, value, false}));
    }
    return CLNET_OK;
}

// Leaves `prelude` alone if the phase has nothing to do.
static clnet_status make_prelude(splitter *s, int phase, cn_prelude *prelude) {
    writes list = {0};
    CN_TRY(list_writes(s, phase, &list));
    if (list.count == 0)
        return CLNET_OK;
    CN_EACH (update, list)
        s->wanted[update->next] = true;
    make_wanted(s, phase);
    bool is_body = phase % 2 == 1;
    cn_phrase name = cn_phrase_of("%s, %sscan %d", s->from->routines.items[s->routine].name,
                                  is_body ? "" : "before ", phase / 2 + 1);
    prelude->routine = cn_graph_begin_routine(s->to, name.text);
    prelude->turns =
        is_body ? cn_scan_turns(s->from, cn_node_at(s->from, s->loops.items[phase / 2])) : 1;
    CN_EACH (update, list) {
        clnet_value state = state_of(s, update->state);
        clnet_value next = s->values[update->next];
        if (update->by_row)
            next = cn_unsqueeze(s->to, next, 0);
        cn_add_update(s->to, (cn_update){state, next, update->by_row});
    }
    return clnet_graph_status(s->to);
}

// ---- One routine

static clnet_status check_outside(const splitter *s, clnet_value value, const char *name) {
    if (cn_node_at(s->from, value)->turn || cn_node_at(s->from, value)->op == CN_SCAN)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "\"%s\" is given a value from inside a scan; stack it, or take a carry's "
                       "last value",
                       name);
    return CLNET_OK;
}

static clnet_status check_routine(const splitter *s) {
    const cn_routine *routine = &s->from->routines.items[s->routine];
    CN_EACH (update, routine->updates)
        CN_TRY(check_outside(s, update->next, cn_node_at(s->from, update->state)->name));
    CN_EACH (probe, routine->probes)
        CN_TRY(check_outside(s, probe->value, probe->name));
    bool may_scan = s->routine != CN_SETUP_ROUTINE;
    CN_EACH (other, s->from->routines)
        CN_EACH (prelude, other->preludes)
            may_scan = may_scan && prelude->routine != s->routine;
    if (s->loops.count > 0 && !may_scan)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "the routine \"%s\" cannot hold a scan, since it prepares another",
                       routine->name);
    return CLNET_OK;
}

static clnet_status split_routine(splitter *s) {
    memset(s->needed, 0, (size_t)s->from->nodes.count * sizeof *s->needed);
    cn_routine_mark(s->from, &s->from->routines.items[s->routine], s->needed);
    s->loops.count = 0;
    for (clnet_value value = 1; value < s->from->nodes.count; value++)
        if (s->needed[value] && cn_node_at(s->from, value)->op == CN_SCAN)
            CN_TRY(CN_PUSH(&s->rewrite->arena, s->loops, value));
    CN_TRY(check_routine(s));
    cn_prelude *preludes = CN_NEW(&s->rewrite->arena, cn_prelude, last_phase(s));
    if (!preludes)
        return CLNET_ERROR_MEMORY;
    place_values(s);
    // Backwards, so that each phase knows which of its values the later ones read.
    make_last_phase(s);
    for (int phase = last_phase(s) - 1; phase >= 0; phase--)
        CN_TRY(make_prelude(s, phase, &preludes[phase]));
    for (int phase = 0; phase < last_phase(s); phase++)
        if (preludes[phase].turns > 0)
            CN_TRY(CN_PUSH(&s->to->arena, s->to->routines.items[s->routine].preludes,
                           preludes[phase]));
    return CLNET_OK;
}

static clnet_status split_routines(cn_rewrite *rewrite) {
    int count = rewrite->from->nodes.count;
    splitter s = {.rewrite = rewrite,
                  .from = rewrite->from,
                  .to = rewrite->to,
                  .needed = CN_NEW(&rewrite->arena, bool, count),
                  .places = CN_NEW(&rewrite->arena, placing, count),
                  .wanted = CN_NEW(&rewrite->arena, bool, count),
                  .values = CN_NEW(&rewrite->arena, clnet_value, count)};
    if (!s.needed || !s.places || !s.wanted || !s.values)
        return CLNET_ERROR_MEMORY;
    for (clnet_value value = 1; value < count; value++)
        if (rewrite->needed[value] && cn_op_is_stored(cn_node_at(s.from, value)->op))
            rewrite->values[value] = cn_rewrite_node(rewrite, value, rewrite->values);
    for (; s.routine < s.from->routines.count; s.routine++)
        CN_TRY(split_routine(&s));
    return CLNET_OK;
}

clnet_status cn_remove_scans(const clnet_graph *graph, clnet_graph **result) {
    *result = NULL;
    CN_TRY(clnet_graph_status(graph));
    bool has_scan = false;
    for (clnet_value value = 1; value < graph->nodes.count; value++)
        has_scan = has_scan || cn_node_at(graph, value)->op == CN_TURN;
    if (!has_scan)
        return CLNET_OK;
    cn_rewrite rewrite;
    clnet_status status = cn_rewrite_begin(&rewrite, graph);
    return cn_rewrite_end(&rewrite, status == CLNET_OK ? split_routines(&rewrite) : status, result);
}
