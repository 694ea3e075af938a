// Turns each cluster of tasks into a stage: code, with views resolved to strides.
#include "plan/passes.h"

#include <string.h>

typedef struct {
    cn_plan *plan;
    const clnet_graph *graph;
    cn_routine_plan *routine;
    const bool *inlined;
    cn_access **homes; // by value: where an earlier stage left it, with strides for its own axes
    int *made_by;      // by value: the stage, plus one, whose code holds it
    int *instruction;  // by value: where in that code
    cn_arena *arena;
    clnet_status status; // the first failure

    cn_stage stage;
    int section_start;
    int axes[CN_MAX_AXES]; // the stage's axes that the current tasks run over, in order
} builder;

static void keep(builder *b, clnet_status status) {
    if (b->status == CLNET_OK)
        b->status = status;
}

static cn_access row_major(const cn_shape *shape, int buffer, int64_t pitch) {
    cn_access access = {.buffer = buffer, .whole = true};
    int64_t stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        if (shape->dims[axis] == 1)
            continue;
        access.strides[axis] = stride;
        stride = stride == 1 && pitch > 0 ? pitch : stride * shape->dims[axis];
    }
    return access;
}

static cn_access all_of(const builder *b, int buffer) {
    const cn_buffer *array = &b->plan->buffers.items[buffer];
    return row_major(&cn_node_at(b->graph, array->value)->shape, buffer, array->pitch);
}

static void set_home(builder *b, clnet_value value, cn_access home) {
    b->homes[value] = cn_arena_copy(b->arena, &home, 1, sizeof home);
    keep(b, b->homes[value] ? CLNET_OK : CLNET_ERROR_MEMORY);
}

// Where a value that is no view lies. A computed one gets scratch when first asked for.
static cn_access home_of(builder *b, clnet_value value) {
    const cn_node *node = cn_node_at(b->graph, value);
    if (cn_op_is_stored(node->op))
        return all_of(b, b->plan->buffer_of[value]);
    if (node->op == CN_IOTA)
        return row_major(&node->shape, CN_NO_BUFFER, 0);
    if (!b->homes[value]) {
        int buffer = 0;
        keep(b, cn_add_buffer(b->plan, CN_POOL_SCRATCH, value, &buffer));
        if (b->status == CLNET_OK)
            set_home(b, value, all_of(b, buffer));
    }
    return b->homes[value] ? *b->homes[value] : (cn_access){0};
}

static cn_access without_strides(cn_access access) {
    memset(access.strides, 0, sizeof access.strides);
    return access;
}

// Where any value lies, with strides for its own axes.
static cn_access locate(builder *b, clnet_value value) {
    const cn_node *view = cn_node_at(b->graph, value);
    const cn_node *source = view->op == CN_VIEW ? cn_node_at(b->graph, view->inputs[0]) : view;
    cn_access base = home_of(b, cn_base_of(b->graph, value));
    if (source->op == CN_RESHAPE)
        base = row_major(&source->shape, base.buffer, 0);
    base.awaited = cn_shape_elements(&source->shape);
    if (view->op != CN_VIEW)
        return base;
    cn_access access = without_strides(base);
    access.whole = false;
    for (int i = 0; i < source->shape.rank; i++)
        access.offset += view->view.start[i] * base.strides[i];
    for (int i = 0; i < view->shape.rank; i++)
        access.strides[i] = view->view.steps[i].stride * base.strides[view->view.steps[i].axis];
    return access;
}

// Restates an access to an array of `shape`, broadcast over `domain`, in the stage's axes.
static cn_access in_stage(const builder *b, cn_access own, const cn_shape *shape,
                          const cn_shape *domain) {
    cn_access access = without_strides(own);
    for (int axis = 0, next = 0; axis < domain->rank; axis++) {
        int own_axis = axis - (domain->rank - shape->rank);
        if (domain->dims[axis] == 1)
            continue;
        if (own_axis >= 0 && shape->dims[own_axis] != 1)
            access.strides[b->axes[next]] = own.strides[own_axis];
        next++;
    }
    return access;
}

static int add(builder *b, cn_instruction instruction, const cn_access *access) {
    cn_stage *stage = &b->stage;
    instruction.access = access ? stage->accesses.count : -1;
    if (access)
        keep(b, CN_PUSH(&b->plan->arena, stage->accesses, *access));
    keep(b, CN_PUSH(&b->plan->arena, stage->code, instruction));
    return stage->code.count - 1;
}

static int add_load(builder *b, clnet_type type, cn_access access) {
    cn_action action = access.buffer == CN_NO_BUFFER ? CN_DO_INDEX : CN_DO_LOAD;
    for (int i = b->section_start; b->status == CLNET_OK && i < b->stage.code.count; i++) {
        const cn_instruction *earlier = &b->stage.code.items[i];
        if (earlier->action != action)
            continue;
        const cn_access *other = &b->stage.accesses.items[earlier->access];
        if (other->buffer == access.buffer && other->offset == access.offset &&
            memcmp(other->strides, access.strides, sizeof access.strides) == 0)
            return i;
    }
    access.whole = false;
    return add(b, (cn_instruction){.action = action, .type = type}, &access);
}

static int remember(builder *b, clnet_value value, int instruction) {
    b->made_by[value] = b->routine->stages.count + 1;
    return b->instruction[value] = instruction;
}

static bool is_in_code(const builder *b, clnet_value value) {
    return b->made_by[value] == b->routine->stages.count + 1;
}

static int64_t bits_of(clnet_type type, double value) {
    union {
        float single;
        int32_t single_bits;
        double full;
        int64_t full_bits;
    } number;
    if (type == CLNET_F32) {
        number.single = (float)value;
        return number.single_bits;
    }
    number.full = value;
    return type == CLNET_F64 ? number.full_bits : value >= 0x1p63 ? INT64_MAX : (int64_t)value;
}

// The cost limit on inlined values bounds the recursion.
static int add_inlined(builder *b, clnet_value value) {
    if (is_in_code(b, value) && b->instruction[value] >= b->section_start)
        return b->instruction[value];
    const cn_node *node = cn_node_at(b->graph, value);
    cn_instruction made = {.type = node->type, .operand_count = node->input_count};
    for (int i = 0; i < node->input_count; i++)
        made.operands[i] = add_inlined(b, cn_base_of(b->graph, node->inputs[i]));
    if (node->op == CN_LITERAL) {
        made.action = CN_DO_LITERAL;
        made.literal = node->literal.value;
        made.numbers[0] = bits_of(node->type, made.literal);
    } else if (node->op == CN_MAP) {
        made.action = CN_DO_APPLY;
        made.detail = (int)node->scalar;
    } else {
        made.action = node->op == CN_STEP ? CN_DO_STEP : CN_DO_SEED;
    }
    return remember(b, value, add(b, made, NULL));
}

static int add_operand(builder *b, clnet_value x, const cn_shape *domain) {
    clnet_value base = cn_base_of(b->graph, x);
    if (b->inlined[base])
        return add_inlined(b, base);
    if (is_in_code(b, base))
        return b->instruction[base];
    const cn_node *node = cn_node_at(b->graph, x);
    return add_load(b, node->type, in_stage(b, locate(b, x), &node->shape, domain));
}

static int add_product(builder *b, clnet_value value) {
    const cn_node *node = cn_node_at(b->graph, value);
    cn_instruction multiply = {CN_DO_APPLY, node->type, CN_MUL, .operand_count = 2};
    for (int side = 0; side < 2; side++)
        multiply.operands[side] =
            add_operand(b, node->inputs[side], &cn_node_at(b->graph, node->inputs[side])->shape);
    cn_instruction sum = {CN_DO_ACCUMULATE, node->type, CLNET_REDUCE_SUM, .operand_count = 1,
                          .value = value};
    sum.operands[0] = add(b, multiply, NULL);
    return add(b, sum, NULL);
}

static int add_gather(builder *b, clnet_value value) {
    const cn_node *node = cn_node_at(b->graph, value);
    const cn_shape *source = &cn_node_at(b->graph, node->inputs[0])->shape;
    cn_access own = locate(b, node->inputs[0]);
    cn_instruction gather = {CN_DO_GATHER, node->type, .operand_count = 1,
                             .numbers = {source->dims[node->axis], own.strides[node->axis], value}};
    gather.operands[0] = add_operand(b, node->inputs[1], &node->shape);
    own.strides[node->axis] = 0;
    own.whole = false;
    cn_access access = in_stage(b, own, source, &node->shape);
    b->routine->can_fail = true;
    return add(b, gather, &access);
}

static int add_computation(builder *b, clnet_value value) {
    const cn_node *node = cn_node_at(b->graph, value);
    cn_instruction made = {.type = node->type, .operand_count = node->input_count};
    switch (node->op) {
    case CN_PRODUCT: return add_product(b, value);
    case CN_GATHER: return add_gather(b, value);
    case CN_RANDOM: {
        cn_access element = row_major(&node->shape, CN_NO_BUFFER, 0);
        element.offset = node->random.first;
        element = in_stage(b, element, &node->shape, &node->shape);
        made.action = CN_DO_RANDOM;
        made.detail = (int)node->random.distribution;
        made.numbers[0] = node->random.stream;
        made.numbers[1] = node->random.once;
        return add(b, made, &element);
    }
    case CN_REDUCE:
        made.action = CN_DO_ACCUMULATE;
        made.detail = (int)node->reduce.kind;
        made.value = value;
        made.operands[0] =
            add_operand(b, node->inputs[0], &cn_node_at(b->graph, node->inputs[0])->shape);
        return add(b, made, NULL);
    default:
        made.action = CN_DO_APPLY;
        made.detail = (int)node->scalar;
        for (int i = 0; i < node->input_count; i++)
            made.operands[i] = add_operand(b, node->inputs[i], &node->shape);
        return node->scalar == CN_COPY ? made.operands[0] : add(b, made, NULL);
    }
}

static bool is_by_row(const cn_task *task) {
    return task->kind == CN_TASK_COMMIT && task->position;
}

static void add_store(builder *b, const cn_task *task, int instruction, cn_access own) {
    if (b->status != CLNET_OK)
        return;
    const cn_node *node = cn_node_at(b->graph, task->value);
    const cn_buffer *buffer = &b->plan->buffers.items[own.buffer];
    cn_access access = in_stage(b, own, &node->shape, &node->shape);
    cn_instruction store = {CN_DO_STORE, node->type, .operand_count = 1, .operands = {instruction}};
    if (buffer->pool == CN_POOL_RING)
        store.numbers[0] = buffer->rows * buffer->row;
    if (is_by_row(task)) {
        store.detail = CN_STORE_BY_ROW;
        store.numbers[0] = cn_node_at(b->graph, task->target)->shape.dims[0];
        store.numbers[1] = own.strides[0];
    }
    add(b, store, &access);
}

static cn_access destination_of(builder *b, const cn_task *write) {
    cn_access access = write->kind == CN_TASK_RECORD
                           ? all_of(b, b->routine->first_ring_buffer + (int)write->position)
                           : home_of(b, write->target);
    access.whole = write->kind == CN_TASK_COMMIT && !is_by_row(write);
    if (write->kind == CN_TASK_PART)
        access.offset +=
            write->position * access.strides[cn_node_at(b->graph, write->target)->axis];
    return access;
}

// Later stages read a value from the state or concat that it went to, which saves a second store.
static void adopt_as_home(builder *b, const cn_task *write, cn_access destination) {
    clnet_value base = cn_base_of(b->graph, write->value);
    if (b->plan->buffers.items[destination.buffer].pool == CN_POOL_RING || is_by_row(write) ||
        b->inlined[base] || !is_in_code(b, base) || b->homes[base] || b->plan->unpadded[base])
        return;
    const cn_shape *written = &cn_node_at(b->graph, write->value)->shape;
    const cn_shape *own = &cn_node_at(b->graph, base)->shape;
    cn_access home = {.buffer = destination.buffer, .offset = destination.offset, .fresh = true};
    for (int axis = 0, next = 0; axis < own->rank; axis++) {
        while (next < written->rank && written->dims[next] == 1)
            next++;
        if (own->dims[axis] != 1)
            home.strides[axis] = destination.strides[next++];
    }
    // Products count on rows being contiguous, which those of a concat's column are not.
    for (int axis = 0; axis < own->rank; axis++)
        if (home.strides[axis] == 1)
            set_home(b, base, home);
}

static bool is_sum(const builder *b, const cn_task *task) {
    cn_op op = cn_node_at(b->graph, task->value)->op;
    return task->kind == CN_TASK_COMPUTE && (op == CN_REDUCE || op == CN_PRODUCT);
}

// Whether a task's result has one element for each point of the reduced axes too.
static bool has_inner_result(const builder *b, const cn_task *task) {
    return cn_shape_elements(&cn_node_at(b->graph, task->value)->shape) >
           cn_stage_points(&b->stage, 0, b->stage.kept);
}

// All loads come before all stores, so a state can be read and overwritten in one section.
static void add_section(builder *b, const cn_cluster *cluster, bool inner) {
    b->section_start = b->stage.code.count;
    int *written = CN_NEW(b->arena, int, cluster->tasks.count);
    if (!written) {
        keep(b, CLNET_ERROR_MEMORY);
        return;
    }
    for (int i = 0; i < cluster->tasks.count; i++) {
        const cn_task *task = &cluster->tasks.items[i];
        if ((has_inner_result(b, task) || is_sum(b, task)) != inner)
            continue;
        if (task->kind == CN_TASK_COMPUTE)
            remember(b, task->value, add_computation(b, task->value));
        else
            written[i] = add_operand(b, task->value, &cn_node_at(b->graph, task->value)->shape);
    }
    for (int i = 0; i < cluster->tasks.count; i++) {
        const cn_task *task = &cluster->tasks.items[i];
        if (has_inner_result(b, task) != inner || task->kind == CN_TASK_COMPUTE)
            continue;
        cn_access destination = destination_of(b, task);
        add_store(b, task, written[i], destination);
        if (b->status == CLNET_OK)
            adopt_as_home(b, task, destination);
    }
    CN_EACH (task, cluster->tasks)
        if (has_inner_result(b, task) == inner && task->escapes && !b->homes[task->value])
            add_store(b, task, b->instruction[task->value], home_of(b, task->value));
}

// Kept axes go first. Sets `axes` to where each axis of the cluster went.
static void order_axes(builder *b, const cn_cluster *cluster) {
    cn_stage *stage = &b->stage;
    for (unsigned reduced = 0; reduced < 2; reduced++) {
        for (int axis = 0; axis < cluster->shape.rank; axis++) {
            if ((cluster->reduced >> axis & 1) == reduced) {
                b->axes[axis] = stage->rank;
                stage->extents[stage->rank++] = cluster->shape.dims[axis];
            }
        }
        if (stage->rank == 0)
            stage->extents[stage->rank++] = 1;
        if (!reduced)
            stage->kept = stage->rank;
    }
}

// The name of its sum if it has one, else of what it writes or computes last.
static const char *label_of(const builder *b, const cn_cluster *cluster) {
    const char *label = "";
    CN_EACH (task, cluster->tasks) {
        clnet_value named = task->kind == CN_TASK_COMMIT && !*label ? task->target : task->value;
        const char *name = cn_node_at(b->graph, named)->name;
        label = *name ? name : label;
        if (*name && is_sum(b, task))
            break;
    }
    return label;
}

static void add_stage(builder *b, const cn_cluster *cluster) {
    b->stage = (cn_stage){.kind = cluster->kind,
                          .level = cluster->level,
                          .label = label_of(b, cluster),
                          .operations = cluster->tasks.count,
                          .period = cluster->period};
    keep(b, cn_name_stage(b->plan, cluster, &b->stage));
    order_axes(b, cluster);
    add_section(b, cluster, true);
    b->stage.inner_count = b->stage.code.count;
    for (int axis = 0; axis < b->stage.kept; axis++)
        b->axes[axis] = axis;
    add_section(b, cluster, false);
    if (b->status == CLNET_OK)
        cn_arrange_axes(&b->stage);
    keep(b, CN_PUSH(&b->plan->arena, b->routine->stages, b->stage));
}

static void settle_concats(builder *b, const cn_lodging *lodgings) {
    for (clnet_value value = b->graph->nodes.count - 1; value > 0; value--) {
        cn_lodging lodging = lodgings[value];
        if (!lodging.host && !lodging.in_ring)
            continue;
        cn_task write = {lodging.host ? CN_TASK_PART : CN_TASK_RECORD, value, lodging.host,
                         lodging.position, false};
        set_home(b, value, destination_of(b, &write));
    }
}

clnet_status cn_build_stages(cn_plan *plan, int routine, const cn_fusion *fusion, cn_arena *arena) {
    int values = plan->graph->nodes.count;
    builder b = {.plan = plan,
                 .graph = plan->graph,
                 .routine = &plan->routines[routine],
                 .inlined = fusion->inlined,
                 .homes = CN_NEW(arena, cn_access *, values),
                 .made_by = CN_NEW(arena, int, values),
                 .instruction = CN_NEW(arena, int, values),
                 .arena = arena};
    if (!b.homes || !b.made_by || !b.instruction)
        return CLNET_ERROR_MEMORY;
    settle_concats(&b, fusion->lodgings);
    for (int i = 0; b.status == CLNET_OK && i < fusion->clusters.count; i++)
        add_stage(&b, &fusion->clusters.items[i]);
    return b.status;
}
