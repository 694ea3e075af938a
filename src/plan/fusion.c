// Fusion: gives every task a level, and joins the tasks of a level that can share one loop nest.
//
// Effects go at the earliest level that they can, and all other tasks at the latest, in the cluster
// that needs them first. Within a level every dependency lies inside a cluster, so joining two
// clusters of one level never makes a cycle. A commit depends on each reader of its state, which is
// what lets states be written in place.
#include "plan/passes.h"

#include <limits.h>

enum {
    MOST_TASKS = 256, // in a cluster: compilers slow down on longer code
    MOST_REDUCTIONS = 4,
    MOST_INLINED_COST = 32,
};

typedef enum {
    LINK_ALIGNED, // element to element: the two may share a loop nest
    LINK_APART,   // the later task needs a later level
    LINK_JOINED,  // from a concat's part to its join, which costs no level
} link_kind;

typedef struct {
    int later;
    link_kind kind;
    bool carries_data;
} task_link;

typedef struct {
    cn_task task;
    CN_LIST(task_link) links;
    int earliest;
    int joint_level;  // where it and all that follows it could be one map, or INT_MAX
    bool follows_sum; // at `earliest` it would be in the outer code of a reduction or product
    bool delayed;     // it updates a matrix, in the level of the sum that then reads it
    int parent;       // towards the task that stands for its cluster
    cn_cluster cluster;
    int size;
    int reductions;
    int seen_by; // the last task, plus one, that tried to join its cluster
} task_node;

typedef struct {
    const cn_plan *plan;
    const clnet_graph *graph;
    cn_arena *arena;
    CN_LIST(task_node) nodes;
    int *task_of; // by value, plus one: what computes it, or commits it if it is a state
    bool *inlined;
    const bool *unfused;
    cn_lodging *lodgings;
} fuser;

// Cheap scalars that read no memory, such as the time, are not worth a level of their own.
static clnet_status find_inlined(fuser *f) {
    int *costs = CN_NEW(f->arena, int, f->graph->nodes.count);
    if (!costs)
        return CLNET_ERROR_MEMORY;
    for (clnet_value value = 1; value < f->graph->nodes.count; value++) {
        const cn_node *node = cn_node_at(f->graph, value);
        bool cheap =
            node->op == CN_MAP && node->scalar != CN_COPY && cn_shape_elements(&node->shape) == 1;
        costs[value] = cheap ? cn_scalar_describe(node->scalar)->cost : 0;
        for (int i = 0; cheap && i < node->input_count; i++) {
            clnet_value base = cn_base_of(f->graph, node->inputs[i]);
            costs[value] += costs[base];
            cheap = f->inlined[base] && costs[value] <= MOST_INLINED_COST;
        }
        f->inlined[value] =
            cheap || node->op == CN_LITERAL || node->op == CN_STEP || node->op == CN_SEED;
    }
    return CLNET_OK;
}

static clnet_status add_task(fuser *f, cn_task task, int64_t period) {
    const cn_node *node = cn_node_at(f->graph, task.value);
    if (cn_shape_elements(&node->shape) == 0)
        return CLNET_OK;
    task_node added = {.task = task, .parent = f->nodes.count, .size = 1};
    added.cluster = (cn_cluster){.shape = cn_shape_squeezed(&node->shape), .period = period};
    if (task.kind == CN_TASK_COMPUTE && (node->op == CN_REDUCE || node->op == CN_PRODUCT)) {
        const cn_shape *full = &cn_node_at(f->graph, node->inputs[0])->shape;
        added.cluster.kind = node->op == CN_REDUCE     ? CN_STAGE_REDUCE
                             : node->reduce.by_library ? CN_STAGE_CLBLAST
                                                       : CN_STAGE_PRODUCT;
        added.cluster.shape = cn_shape_squeezed(full);
        added.reductions = 1;
        for (int axis = 0, squeezed = 0; axis < full->rank; axis++)
            if (full->dims[axis] != 1)
                added.cluster.reduced |= (node->reduce.axes >> axis & 1) << squeezed++;
    }
    if (task.kind != CN_TASK_PART && task.kind != CN_TASK_RECORD)
        f->task_of[task.kind == CN_TASK_COMMIT ? task.target : task.value] = f->nodes.count + 1;
    return CN_PUSH(f->arena, f->nodes, added);
}

static clnet_status add_concat(fuser *f, clnet_value value) {
    const cn_node *node = cn_node_at(f->graph, value);
    int64_t position = 0;
    for (int i = 0; i < node->input_count; i++) {
        const cn_lodging *lodging = &f->lodgings[node->inputs[i]];
        if (lodging->host != value || lodging->position != position)
            CN_TRY(
                add_task(f, (cn_task){CN_TASK_PART, node->inputs[i], value, position, false}, 1));
        position += cn_node_at(f->graph, node->inputs[i])->shape.dims[node->axis];
    }
    return add_task(
        f, (cn_task){.kind = CN_TASK_JOIN, .value = value, .target = f->lodgings[value].host}, 1);
}

static clnet_status add_tasks(fuser *f, const cn_routine *routine) {
    bool *needed = CN_NEW(f->arena, bool, f->graph->nodes.count);
    if (!needed)
        return CLNET_ERROR_MEMORY;
    cn_routine_mark(f->graph, routine, needed);
    CN_TRY(cn_lodge_concats(f->plan, routine, needed, f->arena, f->lodgings));
    for (clnet_value value = 1; value < f->graph->nodes.count; value++) {
        cn_op op = cn_node_at(f->graph, value)->op;
        if (needed[value] && op == CN_CONCAT)
            CN_TRY(add_concat(f, value));
        if (needed[value] && cn_op_computes(op) && !f->inlined[value])
            CN_TRY(add_task(f, (cn_task){.kind = CN_TASK_COMPUTE, .value = value}, 1));
    }
    for (int i = 0; i < routine->probes.count; i++) {
        const cn_probe *probe = &routine->probes.items[i];
        if (!f->lodgings[probe->value].in_ring)
            CN_TRY(add_task(f,
                            (cn_task){.kind = CN_TASK_RECORD, .value = probe->value, .position = i},
                            probe->period));
    }
    CN_EACH (update, routine->updates)
        CN_TRY(add_task(
            f, (cn_task){CN_TASK_COMMIT, update->next, update->state, update->by_row, false}, 1));
    return CLNET_OK;
}

static bool is_multiply(const cn_node *node) {
    return node->op == CN_MAP && node->scalar == CN_MUL;
}

// Links a task to whatever makes, or will overwrite, the value that it reads.
static clnet_status link_read(fuser *f, int reader, clnet_value x, bool element_wise) {
    clnet_value base = cn_base_of(f->graph, x);
    int other = f->task_of[base] - 1;
    if (other < 0)
        return CLNET_OK;
    const task_node *own = &f->nodes.items[reader];
    const task_node *maker = &f->nodes.items[other];
    bool aligned = element_wise && cn_mirrors_base(f->graph, x) && own->cluster.period == 1 &&
                   cn_shape_elements(&cn_node_at(f->graph, x)->shape) ==
                       cn_shape_elements(&own->cluster.shape) &&
                   maker->task.kind != CN_TASK_JOIN && maker->cluster.kind != CN_STAGE_CLBLAST &&
                   f->plan->schedule != CLNET_SCHEDULE_NO_BATCH;
    if (f->unfused && f->unfused[base] && own->task.kind == CN_TASK_COMPUTE)
        aligned &= own->cluster.kind != CN_STAGE_MAP && is_multiply(cn_node_at(f->graph, base));
    link_kind kind = aligned ? LINK_ALIGNED : LINK_APART;
    if (maker->task.kind == CN_TASK_COMMIT)
        return CN_PUSH(f->arena, f->nodes.items[reader].links, (task_link){other, kind, false});
    return CN_PUSH(f->arena, f->nodes.items[other].links, (task_link){reader, kind, true});
}

static clnet_status link_task(fuser *f, int index) {
    cn_task task = f->nodes.items[index].task;
    const cn_node *node = cn_node_at(f->graph, task.value);
    if (task.kind == CN_TASK_PART || (task.kind == CN_TASK_JOIN && task.target))
        CN_TRY(CN_PUSH(f->arena, f->nodes.items[index].links,
                       (task_link){f->task_of[task.target] - 1, LINK_JOINED, false}));
    if (task.kind != CN_TASK_COMPUTE)
        return task.kind == CN_TASK_JOIN ? CLNET_OK : link_read(f, index, task.value, true);
    for (int i = 0; i < node->input_count; i++)
        CN_TRY(link_read(f, index, node->inputs[i],
                         node->op != CN_PRODUCT && (node->op != CN_GATHER || i == 1)));
    return CLNET_OK;
}

static void find_earliest(fuser *f) {
    CN_EACH (node, f->nodes) {
        node->follows_sum |= node->cluster.kind != CN_STAGE_MAP;
        CN_EACH (link, node->links) {
            task_node *later = &f->nodes.items[link->later];
            bool sums_twice = node->follows_sum && later->cluster.kind != CN_STAGE_MAP;
            int level = node->earliest + (link->kind == LINK_APART || sums_twice);
            if (level > later->earliest)
                later->follows_sum = false;
            if (level >= later->earliest) {
                later->earliest = level;
                later->follows_sum |= node->follows_sum && link->kind == LINK_ALIGNED;
            }
        }
    }
}

// The sum that a task's result goes to element by element, if it goes nowhere else but to effects.
static const task_node *sum_after(const fuser *f, const task_node *node) {
    while (node && node->cluster.kind == CN_STAGE_MAP) {
        const task_node *next = NULL;
        CN_EACH (link, node->links) {
            const task_node *later = &f->nodes.items[link->later];
            if (later->task.kind == CN_TASK_COMMIT || later->task.kind == CN_TASK_RECORD)
                continue;
            if (next || link->kind != LINK_ALIGNED)
                return NULL;
            next = later;
        }
        node = next;
    }
    return node;
}

// A matrix that is updated and then used could be written levels before its sum, which would read
// it again. So the update waits for the sum. Returns whether any has to.
static bool delay_updates(fuser *f) {
    bool delayed = false;
    for (int i = f->nodes.count - 1; i >= 0; i--) {
        task_node *node = &f->nodes.items[i];
        bool leads = false;
        CN_EACH (link, node->links) {
            const task_node *later = &f->nodes.items[link->later];
            leads |= link->carries_data && (later->task.kind == CN_TASK_COMMIT || later->delayed);
        }
        if (!leads || node->cluster.kind != CN_STAGE_MAP || node->cluster.shape.rank < 2)
            continue;
        const task_node *sum = sum_after(f, node);
        if (sum && sum->earliest > node->earliest && !node->follows_sum) {
            node->earliest = sum->earliest;
            node->delayed = delayed = true;
        }
    }
    return delayed;
}

// An optimizer's averages could be written a level before the weights, which other gradients still
// read. One pass over them all is cheaper, so effects that share element-wise work wait for the
// last.
static void align_effects(fuser *f) {
    for (int i = f->nodes.count - 1; i >= 0; i--) {
        task_node *node = &f->nodes.items[i];
        node->joint_level = node->cluster.kind == CN_STAGE_MAP ? node->earliest : INT_MAX;
        CN_EACH (link, node->links)
            node->joint_level =
                link->kind == LINK_ALIGNED
                    ? (int)cn_max(node->joint_level, f->nodes.items[link->later].joint_level)
                    : INT_MAX;
    }
    CN_EACH (node, f->nodes) {
        CN_EACH (link, node->links) {
            task_node *later = &f->nodes.items[link->later];
            if (node->joint_level < INT_MAX && link->carries_data &&
                later->task.kind == CN_TASK_COMMIT)
                later->earliest = node->joint_level;
        }
    }
}

static task_node *leader_of(fuser *f, int index) {
    task_node *nodes = f->nodes.items;
    while (nodes[index].parent != index)
        index = nodes[index].parent = nodes[nodes[index].parent].parent;
    return &nodes[index];
}

// Widens the loop nest of `into` to run `other` too. Aligned links have already matched the shape
// of a map to the inner or outer shape of what it joins.
static bool absorb(task_node *into, const task_node *other) {
    into->size += other->size;
    into->reductions += other->reductions;
    if (into->size > MOST_TASKS || into->reductions > MOST_REDUCTIONS)
        return false;
    const cn_cluster *a = &into->cluster;
    const cn_cluster *b = &other->cluster;
    if (a->kind == CN_STAGE_MAP || b->kind == CN_STAGE_MAP) {
        into->cluster = a->kind == CN_STAGE_MAP ? *b : *a;
        return true;
    }
    return a->kind == CN_STAGE_REDUCE && b->kind == CN_STAGE_REDUCE && a->reduced == b->reduced &&
           cn_shape_equal(&a->shape, &b->shape);
}

static void place_task(fuser *f, int index) {
    task_node *node = &f->nodes.items[index];
    int level = node->links.count > 0 ? INT_MAX : node->earliest;
    CN_EACH (link, node->links)
        level = (int)cn_min(level,
                            leader_of(f, link->later)->cluster.level - (link->kind == LINK_APART));
    task_node joined = *node;
    bool fits = true;
    CN_EACH (link, node->links) {
        task_node *leader = leader_of(f, link->later);
        if (link->kind == LINK_ALIGNED && leader->cluster.level == level &&
            leader->seen_by != index + 1) {
            leader->seen_by = index + 1;
            fits = fits && absorb(&joined, leader);
        }
    }
    if (fits) {
        *node = joined;
        node->cluster.level = level;
        CN_EACH (link, node->links)
            if (leader_of(f, link->later)->seen_by == index + 1)
                leader_of(f, link->later)->parent = index;
    } else {
        node->cluster.level = level - 1;
    }
}

// Lists the clusters by level, counting from 0.
static clnet_status collect(fuser *f, cn_fusion *fusion) {
    int lowest = 0;
    int highest = 0;
    CN_EACH (node, f->nodes) {
        lowest = (int)cn_min(lowest, node->cluster.level);
        highest = (int)cn_max(highest, node->cluster.level);
    }
    cn_ints *levels = CN_NEW(f->arena, cn_ints, highest - lowest + 1);
    if (!levels)
        return CLNET_ERROR_MEMORY;
    for (int i = 0; i < f->nodes.count; i++) {
        task_node *node = &f->nodes.items[i];
        task_node *leader = leader_of(f, i);
        if (node->task.kind == CN_TASK_JOIN)
            continue;
        CN_EACH (link, node->links)
            node->task.escapes |= link->carries_data && leader_of(f, link->later) != leader;
        if (leader == node)
            CN_TRY(CN_PUSH(f->arena, levels[node->cluster.level - lowest], i));
        CN_TRY(CN_PUSH(f->arena, leader->cluster.tasks, node->task));
    }
    bool one_by_one = f->plan->schedule == CLNET_SCHEDULE_NO_BATCH;
    for (int i = 0, level = 0; i <= highest - lowest; i++) {
        CN_EACH (leader, levels[i]) {
            cn_cluster cluster = f->nodes.items[*leader].cluster;
            cluster.level = one_by_one ? fusion->clusters.count : level;
            CN_TRY(CN_PUSH(f->arena, fusion->clusters, cluster));
        }
        level += levels[i].count > 0;
    }
    return CLNET_OK;
}

clnet_status cn_fuse(const cn_plan *plan, int routine, const bool *unfused, cn_arena *arena,
                     cn_fusion *fusion) {
    fuser f = {.unfused = unfused, .plan = plan, .graph = plan->graph, .arena = arena};
    f.task_of = CN_NEW(arena, int, f.graph->nodes.count);
    f.inlined = CN_NEW(arena, bool, f.graph->nodes.count);
    f.lodgings = CN_NEW(arena, cn_lodging, f.graph->nodes.count);
    if (!f.task_of || !f.inlined || !f.lodgings)
        return CLNET_ERROR_MEMORY;
    *fusion = (cn_fusion){.inlined = f.inlined, .lodgings = f.lodgings};
    CN_TRY(find_inlined(&f));
    CN_TRY(add_tasks(&f, &f.graph->routines.items[routine]));
    if (!f.nodes.items)
        return CLNET_OK;
    for (int i = 0; i < f.nodes.count; i++)
        CN_TRY(link_task(&f, i));
    find_earliest(&f);
    if (delay_updates(&f))
        find_earliest(&f);
    align_effects(&f);
    for (int i = f.nodes.count - 1; i >= 0; i--)
        place_task(&f, i);
    return collect(&f, fusion);
}
