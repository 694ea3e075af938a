// Products of a few rows each read the whole of their right matrix. Those that share one, and have
// as many products before them, become one product of their joined rows.
#include "transform/lower.h"
#include "transform/rewrite.h"

enum { MOST_ROWS = 16, LEAST_MATRIX_ELEMENTS = 64 };

typedef struct {
    int depth;        // products on the longest path to it, itself included
    int64_t routines; // equal for values that the same routines need
    cn_ints group;    // of a group's first product: them all
} merge_facts;

typedef struct {
    cn_rewrite *rewrite;
    merge_facts *facts;
    cn_ints *rounds; // by twice the depth, less one for a product: what to add, in order
} merger;

static clnet_status find_routines(merger *m) {
    const clnet_graph *graph = m->rewrite->from;
    int count = graph->nodes.count;
    cn_index sets = {0};
    bool *needed = CN_NEW(&m->rewrite->arena, bool, count);
    if (!needed)
        return CLNET_ERROR_MEMORY;
    for (int routine = 0; routine < graph->routines.count; routine++) {
        cn_routine_mark(graph, &graph->routines.items[routine], needed);
        for (clnet_value value = 1; value < count; value++) {
            int64_t key[] = {m->facts[value].routines, routine};
            if (needed[value] && cn_index_find(&sets, key, sizeof key) < 0)
                CN_TRY(
                    cn_index_add(&sets, &m->rewrite->arena, key, sizeof key, (int)sets.count + 1));
            if (needed[value])
                m->facts[value].routines = cn_index_find(&sets, key, sizeof key);
            needed[value] = false;
        }
    }
    return CLNET_OK;
}

static bool may_merge(const clnet_graph *graph, const cn_node *node) {
    return node->op == CN_MATMUL && node->shape.rank == 2 && node->shape.dims[0] <= MOST_ROWS &&
           cn_shape_elements(&cn_node_at(graph, node->inputs[1])->shape) >= LEAST_MATRIX_ELEMENTS;
}

static clnet_status find_groups(merger *m) {
    const clnet_graph *graph = m->rewrite->from;
    cn_arena *arena = &m->rewrite->arena;
    cn_index firsts = {0};
    for (clnet_value value = 1; value < graph->nodes.count; value++) {
        const cn_node *node = cn_node_at(graph, value);
        merge_facts *own = &m->facts[value];
        if (!m->rewrite->needed[value])
            continue;
        for (int i = 0; i < node->input_count; i++)
            own->depth = (int)cn_max(own->depth, m->facts[node->inputs[i]].depth);
        own->depth += node->op == CN_MATMUL;
        clnet_value first = value;
        if (may_merge(graph, node)) {
            int64_t key[] = {node->inputs[1], own->depth, own->routines};
            if (cn_index_find(&firsts, key, sizeof key) < 0)
                CN_TRY(cn_index_add(&firsts, arena, key, sizeof key, value));
            first = cn_index_find(&firsts, key, sizeof key);
            CN_TRY(CN_PUSH(arena, m->facts[first].group, value));
        }
        if (first == value)
            CN_TRY(CN_PUSH(arena, m->rounds[2 * own->depth - (node->op == CN_MATMUL)], value));
    }
    return CLNET_OK;
}

static clnet_status add_group(cn_rewrite *rewrite, const cn_ints *group) {
    clnet_graph *graph = rewrite->to;
    clnet_value *rows = CN_NEW(&rewrite->arena, clnet_value, group->count);
    if (!rows)
        return CLNET_ERROR_MEMORY;
    const char *name = "";
    for (int i = 0; i < group->count; i++) {
        const cn_node *node = cn_node_at(rewrite->from, group->items[i]);
        rows[i] = rewrite->values[node->inputs[0]];
        name = *name ? name : node->name;
    }
    clnet_label(graph, *name ? cn_phrase_of("%.100s (%d merged)", name, group->count).text : "");
    clnet_value matrix = rewrite->values[cn_node_at(rewrite->from, group->items[0])->inputs[1]];
    clnet_value product = clnet_matmul(graph, clnet_concat(graph, group->count, rows, 0), matrix);
    int64_t start = 0;
    CN_EACH (member, *group) {
        int64_t count = cn_node_at(rewrite->from, *member)->shape.dims[0];
        rewrite->values[*member] = clnet_slice(graph, product, 0, start, count, 1);
        start += count;
    }
    return CLNET_OK;
}

static clnet_status merge(cn_rewrite *rewrite) {
    int count = rewrite->from->nodes.count;
    merger m = {rewrite, CN_NEW(&rewrite->arena, merge_facts, count),
                CN_NEW(&rewrite->arena, cn_ints, 2 * (int64_t)count)};
    if (!m.facts || !m.rounds)
        return CLNET_ERROR_MEMORY;
    CN_TRY(find_routines(&m));
    CN_TRY(find_groups(&m));
    for (int64_t round = 0; round < 2 * (int64_t)count; round++) {
        CN_EACH (value, m.rounds[round]) {
            if (m.facts[*value].group.count > 1)
                CN_TRY(add_group(rewrite, &m.facts[*value].group));
            else
                rewrite->values[*value] = cn_rewrite_node(rewrite, *value, rewrite->values);
        }
    }
    for (int routine = 0; routine < rewrite->from->routines.count; routine++)
        cn_rewrite_effects(rewrite, routine, rewrite->values);
    return CLNET_OK;
}

clnet_status cn_merge_products(const clnet_graph *graph, clnet_graph **merged) {
    cn_rewrite rewrite;
    clnet_status status = cn_rewrite_begin(&rewrite, graph);
    return cn_rewrite_end(&rewrite, status == CLNET_OK ? merge(&rewrite) : status, merged);
}
