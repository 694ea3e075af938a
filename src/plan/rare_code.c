// Keeps compile time from growing with the graph. Every fused chain that occurs once is code of its
// own, while single operations all share a few bodies. So past a budget, the chains that would save
// least are left unfused.
#include "plan/passes.h"

#include <stdlib.h>

// Code is counted in operations, each of which takes PoCL about 2 ms.
enum {
    LOOP_CODE = 12, // round each body
    CALL_BUDGET = 256,
    LOOP_BUDGET = 8192,     // a routine with state runs for long enough to repay more
    LARGE_ELEMENTS = 16384, // a chain over this many always repays its code
};

typedef struct {
    int first; // cluster
    int code;
    int64_t elements; // in all the clusters of this pattern
    bool unfused;
} pattern;

typedef struct {
    const clnet_graph *graph;
    cn_arena *arena;
    int *task_of; // by value: the count of tasks up to the one that computes it
    int tasks;
    cn_ints key;
    cn_index known;
    pattern *patterns; // with room for one for each cluster
    int pattern_count;
} census;

// The cluster's operations, and which of them each one reads.
static clnet_status describe(census *c, const cn_cluster *cluster) {
    int before = c->tasks;
    c->key.count = 0;
    CN_EACH (task, cluster->tasks) {
        const cn_node *node = cn_node_at(c->graph, task->value);
        bool computes = task->kind == CN_TASK_COMPUTE;
        CN_TRY(CN_PUSH(c->arena, c->key,
                       computes ? -1 - (int)node->op : -1 - CN_OP_COUNT - (int)task->kind));
        CN_TRY(CN_PUSH(c->arena, c->key, computes && node->op == CN_MAP ? (int)node->scalar : 0));
        for (int i = 0; i < (computes ? node->input_count : 1); i++) {
            clnet_value read = cn_base_of(c->graph, computes ? node->inputs[i] : task->value);
            CN_TRY(CN_PUSH(c->arena, c->key, (int)cn_max(0, c->task_of[read] - before)));
        }
        c->tasks++;
        if (computes)
            c->task_of[task->value] = c->tasks;
    }
    return CLNET_OK;
}

static clnet_status count_cluster(census *c, const cn_cluster *cluster, int index, int *found) {
    CN_TRY(describe(c, cluster));
    size_t bytes = (size_t)c->key.count * sizeof *c->key.items;
    *found = cn_index_find(&c->known, c->key.items, bytes);
    if (*found < 0) {
        *found = c->pattern_count;
        CN_TRY(cn_index_add(&c->known, c->arena, c->key.items, bytes, *found));
        c->patterns[c->pattern_count++] =
            (pattern){.first = index, .code = LOOP_CODE + cluster->tasks.count};
    }
    pattern *own = &c->patterns[*found];
    own->elements = cn_size_sum(own->elements, cn_shape_elements(&cluster->shape));
    return CLNET_OK;
}

static int most_elements_first(const void *a, const void *b) {
    const pattern *p = *(pattern *const *)a;
    const pattern *q = *(pattern *const *)b;
    return p->elements == q->elements ? p->first - q->first : p->elements > q->elements ? -1 : 1;
}

static clnet_status spend(census *c, int64_t budget) {
    pattern **ranked = CN_NEW(c->arena, pattern *, c->pattern_count);
    if (!ranked)
        return CLNET_ERROR_MEMORY;
    for (int i = 0; i < c->pattern_count; i++)
        ranked[i] = &c->patterns[i];
    qsort(ranked, (size_t)c->pattern_count, sizeof(pattern *), most_elements_first);
    for (int i = 0; i < c->pattern_count; i++) {
        budget -= ranked[i]->code;
        ranked[i]->unfused = budget < 0 && ranked[i]->elements < LARGE_ELEMENTS;
    }
    return CLNET_OK;
}

clnet_status cn_find_rare_code(const cn_plan *plan, int routine, const cn_fusion *fusion,
                               cn_arena *arena, bool **unfused) {
    *unfused = NULL;
    int values = plan->graph->nodes.count;
    census c = {.graph = plan->graph, .arena = arena, .task_of = CN_NEW(arena, int, values)};
    c.patterns = CN_NEW(arena, pattern, fusion->clusters.count);
    int *pattern_of = CN_NEW(arena, int, fusion->clusters.count);
    bool *marks = CN_NEW(arena, bool, values);
    if (!c.task_of || !c.patterns || !pattern_of || !marks)
        return CLNET_ERROR_MEMORY;
    for (int i = 0; i < fusion->clusters.count; i++)
        CN_TRY(count_cluster(&c, &fusion->clusters.items[i], i, &pattern_of[i]));
    CN_TRY(spend(&c, cn_runs_briefly(plan, routine) ? CALL_BUDGET : LOOP_BUDGET));
    for (int i = 0; i < fusion->clusters.count; i++) {
        CN_EACH (task, fusion->clusters.items[i].tasks) {
            if (c.patterns[pattern_of[i]].unfused && task->kind == CN_TASK_COMPUTE) {
                marks[task->value] = true;
                *unfused = marks;
            }
        }
    }
    return CLNET_OK;
}
