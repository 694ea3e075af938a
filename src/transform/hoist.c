#include "transform/lower.h"

#include "transform/rewrite.h"

enum {
    MOST_GROWTH = 3,          // over the largest source, which allows for transformed weights
    SMALL_BYTES = 256 * 1024, // a value this small is kept whatever it is made from
};

typedef struct {
    bool fixed;           // the same in every step
    bool kept;            // fixed and small enough, so steps read it from a state
    bool wanted;          // steps read it
    int64_t source_bytes; // of the largest array that it is made from
} hoist_facts;

static void find_fixed(const clnet_graph *graph, hoist_facts *facts) {
    for (clnet_value value = 1; value < graph->nodes.count; value++) {
        const cn_node *node = cn_node_at(graph, value);
        hoist_facts *own = &facts[value];
        int64_t bytes = cn_shape_elements(&node->shape) * cn_type_size(node->type);
        own->fixed = !cn_node_changes(node);
        own->source_bytes = node->op == CN_CONSTANT || node->op == CN_RANDOM ? bytes : 0;
        for (int i = 0; i < node->input_count; i++) {
            own->fixed = own->fixed && facts[node->inputs[i]].fixed;
            own->source_bytes = cn_max(own->source_bytes, facts[node->inputs[i]].source_bytes);
        }
        bool works = cn_op_computes(node->op) || node->op == CN_CONCAT;
        // Strands are one kernel, and a second for the setup would take longer than it saves.
        own->kept = own->fixed && works && !graph->in_strands &&
                    bytes <= cn_max(SMALL_BYTES, own->source_bytes * MOST_GROWTH);
    }
}

static void find_wanted(const clnet_graph *graph, hoist_facts *facts) {
    for (int routine = CN_STEP_ROUTINE; routine < graph->routines.count; routine++) {
        CN_EACH (update, graph->routines.items[routine].updates)
            facts[update->next].wanted = true;
        CN_EACH (probe, graph->routines.items[routine].probes)
            facts[probe->value].wanted = true;
    }
    for (clnet_value value = graph->nodes.count - 1; value > 0; value--) {
        const cn_node *node = cn_node_at(graph, value);
        for (int i = 0; facts[value].wanted && !facts[value].kept && i < node->input_count; i++)
            facts[node->inputs[i]].wanted = true;
    }
}

// Only the setup routine writes these states, so steps may read them at any time.
static clnet_value keep_in_state(clnet_graph *graph, clnet_value value) {
    const cn_node *node = cn_operand(graph, value);
    if (!node)
        return CLNET_NO_VALUE;
    cn_node hidden = {.op = CN_STATE, .type = node->type, .shape = node->shape};
    hidden.stored.hidden = true;
    clnet_value state = cn_graph_add(graph, &hidden);
    graph->routine = CN_SETUP_ROUTINE;
    clnet_set_next(graph, state, value);
    return state;
}

static clnet_status hoist(cn_rewrite *rewrite) {
    const clnet_graph *graph = rewrite->from;
    hoist_facts *facts = CN_NEW(&rewrite->arena, hoist_facts, graph->nodes.count);
    clnet_value *in_steps = CN_NEW(&rewrite->arena, clnet_value, graph->nodes.count);
    if (!facts || !in_steps)
        return CLNET_ERROR_MEMORY;
    find_fixed(graph, facts);
    find_wanted(graph, facts);
    for (clnet_value value = 1; value < graph->nodes.count; value++) {
        bool is_leaf = cn_node_at(graph, value)->input_count == 0;
        if (rewrite->needed[value] && (facts[value].fixed || is_leaf))
            rewrite->values[value] = cn_rewrite_node(rewrite, value, rewrite->values);
        if (!facts[value].wanted)
            continue;
        if (facts[value].kept)
            in_steps[value] = keep_in_state(rewrite->to, rewrite->values[value]);
        else
            in_steps[value] =
                is_leaf ? rewrite->values[value] : cn_rewrite_node(rewrite, value, in_steps);
    }
    for (int routine = 0; routine < graph->routines.count; routine++)
        cn_rewrite_effects(rewrite, routine,
                           routine == CN_SETUP_ROUTINE ? rewrite->values : in_steps);
    return CLNET_OK;
}

clnet_status cn_hoist(const clnet_graph *graph, clnet_graph **hoisted) {
    cn_rewrite rewrite;
    clnet_status status = cn_rewrite_begin(&rewrite, graph);
    return cn_rewrite_end(&rewrite, status == CLNET_OK ? hoist(&rewrite) : status, hoisted);
}
