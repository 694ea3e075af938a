// Where arrays lie in the pools.
#include "plan/passes.h"

enum {
    LINE_BYTES = 64,
    REPLICA_ALIGNMENT = 128,
    RING_BYTES_WANTED = 1 << 20,
    LARGEST_PADDED_CONSTANT = 16 << 20,
    RESERVED_LOCAL_BYTES = 1024, // left to the driver
    MOST_GAPS = 1024, // each array searches them all, so more would make packing quadratic
};

// Rows padded to whole vectors load aligned, and store with no masks. Short rows would waste too
// much, and data sets are large and only read.
static int64_t row_pitch(const cn_plan *plan, const cn_buffer *buffer) {
    int width = plan->target.vector_width;
    bool data_set =
        buffer->pool == CN_POOL_SHARED && cn_dense_bytes(buffer) > LARGEST_PADDED_CONSTANT;
    if (plan->target.shape != CN_CPU_SHAPE || buffer->pool == CN_POOL_RING || data_set ||
        plan->unpadded[buffer->value] || 2 * buffer->row <= width)
        return buffer->row;
    return cn_round_up(buffer->row, width);
}

void cn_resize_array(const cn_plan *plan, cn_buffer *array, int64_t rows) {
    int64_t padded = cn_round_up(rows * array->pitch, plan->target.vector_width);
    array->rows = rows;
    array->bytes = cn_round_up(padded * cn_type_size(array->type), LINE_BYTES);
}

clnet_status cn_add_array(cn_plan *plan, cn_buffer array, int *index) {
    array.pitch = row_pitch(plan, &array);
    cn_resize_array(plan, &array, array.rows);
    *index = plan->buffers.count;
    return CN_PUSH(&plan->arena, plan->buffers, array);
}

clnet_status cn_add_buffer(cn_plan *plan, cn_pool pool, clnet_value value, int *index) {
    const cn_node *node = cn_node_at(plan->graph, value);
    cn_shape shape = cn_shape_squeezed(&node->shape);
    int64_t elements = cn_shape_elements(&shape);
    cn_buffer array = {.pool = pool, .value = value, .type = node->type};
    array.row = shape.rank > 0 && elements > 0 ? shape.dims[shape.rank - 1] : 1;
    array.rows = elements / array.row;
    return cn_add_array(plan, array, index);
}

static clnet_status place(cn_plan *plan, clnet_value value) {
    const cn_node *node = cn_node_at(plan->graph, value);
    bool shared = node->op == CN_CONSTANT && !node->stored.per_replica;
    int64_t *used = shared ? &plan->shared_bytes : &plan->state_bytes;
    // A bucket lies alike on devices of any width.
    plan->unpadded[value] |= node->stored.bucket > 0;
    CN_TRY(cn_add_buffer(plan, shared ? CN_POOL_SHARED : CN_POOL_STATE, value,
                         &plan->buffer_of[value]));
    cn_buffer *buffer = &plan->buffers.items[plan->buffer_of[value]];
    buffer->offset = *used;
    *used = cn_size_sum(*used, buffer->bytes);
    return CLNET_OK;
}

clnet_status cn_place_stored(cn_plan *plan) {
    const clnet_graph *graph = plan->graph;
    plan->buffer_of = CN_NEW(&plan->arena, int, graph->nodes.count);
    plan->unpadded = CN_NEW(&plan->arena, bool, graph->nodes.count);
    if (!plan->buffer_of || !plan->unpadded)
        return CLNET_ERROR_MEMORY;
    for (clnet_value value = 1; value < graph->nodes.count; value++) {
        const cn_node *node = cn_node_at(graph, value);
        if (node->op != CN_RESHAPE)
            continue;
        if (cn_node_at(graph, node->inputs[0])->op == CN_VIEW)
            return CN_FAIL(CLNET_ERROR_INTERNAL, "lowering left a reshape of a view at \"%s\"",
                           node->name);
        plan->unpadded[node->inputs[0]] = true;
    }
    // Arrays of a kind lie together, so they go up in few transfers.
    static const cn_op kinds[] = {CN_INPUT, CN_CONSTANT, CN_STATE};
    for (int kind = 0; kind < CN_COUNT(kinds); kind++) {
        for (clnet_value value = 1; value < graph->nodes.count; value++)
            if (cn_node_at(graph, value)->op == kinds[kind])
                CN_TRY(place(plan, value));
        if (kinds[kind] == CN_INPUT) {
            plan->input_bytes = plan->state_bytes;
            plan->input_count = plan->buffers.count;
        }
    }
    plan->state_bytes = cn_round_up(plan->state_bytes, REPLICA_ALIGNMENT);
    return CLNET_OK;
}

typedef struct {
    int64_t offset;
    int64_t bytes;
} gap;

// Memory is reused within one type only, since compilers assume that types never overlap.
typedef struct {
    CN_LIST(gap) gaps[CN_TYPE_COUNT]; // by offset
    int64_t used;
} heap;

static void take(heap *space, cn_buffer *buffer) {
    gap *best = NULL;
    CN_EACH (free_gap, space->gaps[buffer->type])
        if (free_gap->bytes >= buffer->bytes && (!best || free_gap->bytes < best->bytes))
            best = free_gap;
    if (!best) {
        buffer->offset = space->used;
        space->used = cn_size_sum(space->used, buffer->bytes);
        return;
    }
    buffer->offset = best->offset;
    best->offset += buffer->bytes;
    best->bytes -= buffer->bytes;
}

// Returns how many are left.
static int drop_smallest(gap *gaps, int count) {
    int smallest = 0;
    for (int i = 1; i < count; i++)
        smallest = gaps[i].bytes <= gaps[smallest].bytes ? i : smallest;
    for (int i = smallest + 1; i < count; i++)
        gaps[i - 1] = gaps[i];
    return count - 1;
}

static clnet_status give_back(heap *space, const cn_buffer *buffer, cn_arena *arena) {
    __typeof__(space->gaps[0]) *gaps = &space->gaps[buffer->type];
    gap freed = {buffer->offset, buffer->bytes};
    CN_TRY(CN_PUSH(arena, *gaps, freed));
    int at = gaps->count - 1;
    for (; at > 0 && gaps->items[at - 1].offset > freed.offset; at--)
        gaps->items[at] = gaps->items[at - 1];
    gaps->items[at] = freed;
    int count = 0;
    CN_EACH (next, *gaps) {
        gap *last = count > 0 ? &gaps->items[count - 1] : NULL;
        if (last && last->offset + last->bytes == next->offset)
            last->bytes += next->bytes;
        else if (next->bytes > 0)
            gaps->items[count++] = *next;
    }
    gaps->count = count > MOST_GAPS ? drop_smallest(gaps->items, count) : count;
    return CLNET_OK;
}

typedef struct {
    int last_stage;
    bool placed;
} lifetime;

static clnet_status pack(cn_plan *plan, cn_routine_plan *routine, int first_buffer,
                         cn_arena *arena) {
    lifetime *lives = CN_NEW(arena, lifetime, plan->buffers.count - first_buffer);
    if (!lives)
        return CLNET_ERROR_MEMORY;
    const cn_stage *stages = routine->stages.items;
    for (int stage = 0; stage < routine->stages.count; stage++)
        CN_EACH (access, stages[stage].accesses)
            if (access->buffer >= first_buffer)
                lives[access->buffer - first_buffer].last_stage = stage;
    heap space = {0};
    for (int first = 0, end = 0; first < routine->stages.count; first = end) {
        end = cn_overlap_end(routine, first);
        // These stages may run at once, so nothing is freed until all have their memory.
        for (int freeing = 0; freeing < 2; freeing++) {
            for (int stage = first; stage < end; stage++) {
                CN_EACH (access, stages[stage].accesses) {
                    if (access->buffer < first_buffer)
                        continue;
                    lifetime *life = &lives[access->buffer - first_buffer];
                    cn_buffer *buffer = &plan->buffers.items[access->buffer];
                    if (!life->placed)
                        take(&space, buffer);
                    life->placed = true;
                    if (freeing && life->last_stage == stage) {
                        life->last_stage = -1;
                        CN_TRY(give_back(&space, buffer, arena));
                    }
                }
            }
        }
    }
    routine->scratch_bytes = cn_round_up(space.used, REPLICA_ALIGNMENT);
    return CLNET_OK;
}

clnet_status cn_pack_scratch(cn_plan *plan, cn_routine_plan *routine, int first_buffer) {
    cn_arena arena = {0};
    clnet_status status = pack(plan, routine, first_buffer, &arena);
    cn_arena_free(&arena);
    return status;
}

bool cn_scratch_fits_group(const cn_plan *plan, const cn_routine_plan *routine) {
    return plan->target.shape == CN_GPU_SHAPE &&
           routine->scratch_bytes + 8 * routine->partial_count + RESERVED_LOCAL_BYTES <=
               plan->target.local_bytes;
}

static int64_t sample_bytes(const cn_plan *plan, const cn_buffer *buffer) {
    return cn_size_product(cn_dense_bytes(buffer), plan->graph->replicas);
}

void cn_place_ring(cn_plan *plan, int index) {
    cn_routine_plan *routine = &plan->routines[index];
    const cn_routine *effects = &plan->graph->routines.items[index];
    double step_bytes = 0;
    for (int i = 0; i < effects->probes.count; i++)
        step_bytes +=
            (double)sample_bytes(plan, &plan->buffers.items[routine->first_ring_buffer + i]) /
            (double)effects->probes.items[i].period;
    if (step_bytes * (double)routine->batch_steps > RING_BYTES_WANTED)
        routine->batch_steps = cn_max(1, (int64_t)(RING_BYTES_WANTED / step_bytes));
    routine->ring_bytes = CN_RING_HEADER;
    for (int i = 0; i < effects->probes.count; i++) {
        cn_buffer *buffer = &plan->buffers.items[routine->first_ring_buffer + i];
        int64_t samples = cn_divide_up(routine->batch_steps, effects->probes.items[i].period);
        buffer->offset = routine->ring_bytes;
        buffer->bytes =
            cn_round_up(cn_size_product(samples, sample_bytes(plan, buffer)), LINE_BYTES);
        routine->ring_bytes = cn_size_sum(routine->ring_bytes, buffer->bytes);
    }
}

int64_t cn_plan_pool_bytes(const cn_plan *plan, cn_pool pool) {
    int64_t bytes = pool == CN_POOL_SHARED ? plan->shared_bytes : 0;
    bytes = pool == CN_POOL_STATE ? plan->state_bytes : bytes;
    // Routines run one at a time, so they share scratch and rings.
    for (int i = 0; i < plan->graph->routines.count; i++) {
        const cn_routine_plan *routine = &plan->routines[i];
        if (pool == CN_POOL_SCRATCH && !routine->local_scratch)
            bytes = cn_max(bytes, routine->scratch_bytes);
        if (pool == CN_POOL_RING)
            bytes = cn_max(bytes, routine->ring_bytes);
    }
    if (pool == CN_POOL_STATE || pool == CN_POOL_SCRATCH)
        bytes = cn_size_product(bytes, plan->graph->replicas);
    const cn_routine_plan *strands = plan->strands;
    if (strands && pool == CN_POOL_SCRATCH && !strands->local_scratch)
        bytes = cn_max(bytes, cn_size_product(strands->scratch_bytes, plan->strand_groups));
    if (strands && pool == CN_POOL_RING)
        bytes = cn_max(bytes, strands->ring_bytes);
    return cn_size_sum(bytes, CN_POOL_SLACK);
}

int64_t cn_plan_device_bytes(const cn_plan *plan) {
    int64_t bytes = cn_plan_pool_bytes(plan, CN_POOL_RING);
    for (cn_pool pool = 0; pool < CN_POOL_COUNT; pool++)
        bytes = cn_size_sum(bytes, cn_plan_pool_bytes(plan, pool));
    return bytes;
}
