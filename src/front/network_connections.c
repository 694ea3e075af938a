// Connections: a function, a transform and a synapse, from one end to another.
//
// Products of constants are left to the graph, which works them out once, before the first step.
#include "front/network_lowering.h"

#include <inttypes.h>

// ---- Ends

static bool is_population(const cn_lowering *lowering, const cn_end *end) {
    return end->kind == CN_END_VALUE &&
           lowering->units.items[end->index].kind == CN_UNIT_POPULATION;
}

static clnet_status refuse_end(const cn_lowering *lowering, const cn_end *end, bool is_source) {
    cn_suggestion suggestion = {.given = end->attribute ? end->attribute : ""};
    if (is_population(lowering, end))
        cn_suggestion_consider(&suggestion, "neurons");
    if (end->kind == CN_END_CONNECTION)
        CN_EACH (rule, lowering->connections.items[end->index].rules)
            cn_suggestion_consider(&suggestion, lowering->rules.items[*rule].type->name);
    return CN_FAIL(CLNET_ERROR_INPUT, "a connection cannot %s \"%s\"%s; name %s",
                   is_source ? "come from" : "go to", end->text,
                   cn_suggestion_phrase(&suggestion).text,
                   is_source ? "an input, a node, a population or POPULATION.neurons"
                             : "a node, a population, POPULATION.neurons or CONNECTION.RULE");
}

static clnet_status find_end(cn_lowering *lowering, const char *text, bool is_source, cn_end *end) {
    if (!text)
        return CN_FAIL(CLNET_ERROR_INPUT, "it needs \"%s\"", is_source ? "from" : "to");
    CN_TRY(cn_end_find(lowering, text, end));
    if (end->attribute || end->kind == CN_END_CONNECTION || (is_source && end->kind == CN_END_RULE))
        return refuse_end(lowering, end, is_source);
    // A rule's size depends on the ends of its own connection, so it is selected from later.
    if (end->kind == CN_END_RULE)
        return CLNET_OK;
    const cn_unit *unit = &lowering->units.items[end->index];
    if (!is_source && unit->kind == CN_UNIT_INPUT)
        return refuse_end(lowering, end, is_source);
    int64_t size = is_source ? unit->size_out : unit->size_in;
    return cn_end_select(lowering, end, end->kind == CN_END_NEURONS ? unit->tuning.neurons : size);
}

clnet_status cn_connection_find_ends(cn_lowering *lowering, cn_connection *connection) {
    const clnet_connection *given = connection->given;
    cn_end *to = &connection->to;
    CN_TRY(find_end(lowering, given->from, true, &connection->from));
    CN_TRY(find_end(lowering, given->to, false, to));
    if (given->full_weights &&
        !(is_population(lowering, &connection->from) && is_population(lowering, to)))
        return CN_FAIL(CLNET_ERROR_INPUT, "full_weights needs a population at both ends");
    connection->label = given->name
                            ? given->name
                            : cn_arena_format(&lowering->arena, "%s->%s", given->from, given->to);
    if (!connection->label)
        return CLNET_ERROR_MEMORY;
    int index = (int)(connection - lowering->connections.items);
    cn_ints *incoming = to->kind == CN_END_RULE ? &lowering->rules.items[to->index].incoming
                                                : &lowering->units.items[to->index].incoming;
    return CN_PUSH(&lowering->arena, *incoming, index);
}

static clnet_status check_distinct(cn_lowering *lowering, const cn_end *end) {
    cn_index seen = {0};
    for (int64_t i = 0; end->selection.indices && i < end->selection.count; i++) {
        const int32_t *index = &end->selection.indices[i];
        if (cn_index_find(&seen, index, sizeof *index) >= 0)
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "\"%s\" names element %d twice; sum the two with a transform", end->text,
                           *index);
        CN_TRY(cn_index_add(&seen, &lowering->arena, index, sizeof *index, 0));
    }
    return CLNET_OK;
}

// ---- Transforms

// A vector, or a matrix of [rows][columns] that is stored transposed if `pre_major`.
static clnet_value store_numbers(cn_lowering *lowering, const cn_connection *connection,
                                 const cn_numbers *numbers, cn_shape shape, bool pre_major) {
    int64_t rows = shape.dims[0];
    int64_t columns = shape.rank > 1 ? shape.dims[1] : 1;
    bool drawn = cn_numbers_are_drawn(numbers);
    float *data = NULL;
    clnet_value stored =
        cn_lowering_constant(lowering, pre_major ? CN_SHAPE(columns, rows) : shape, drawn, &data);
    for (int64_t replica = 0; data && replica < (drawn ? lowering->options->replicas : 1);
         replica++, data += rows * columns) {
        cn_draw_key key = cn_draw_key_for(lowering->options->seed + (uint64_t)replica,
                                          connection->owner, "transform");
        for (int64_t row = 0; row < rows; row++) {
            if (row % 64 == 0 && !cn_graph_keep(lowering->graph, cn_build_poll(lowering->options)))
                return CLNET_NO_VALUE;
            for (int64_t column = 0; column < columns; column++)
                data[pre_major ? column * rows + row : row * columns + column] =
                    (float)cn_numbers_element(numbers, key, row, column, columns);
        }
    }
    return pre_major ? clnet_transpose(lowering->graph, stored, NULL) : stored;
}

// As a scalar, a diagonal or a view of [to][from].
static clnet_status build_transform(cn_lowering *lowering, cn_connection *connection) {
    clnet_graph *graph = lowering->graph;
    cn_numbers numbers = {.kind = CN_NUMBERS_SCALAR, .offset = 1};
    CN_TRY(cn_numbers_find(lowering->network, connection->given->transform, numbers, &numbers));
    cn_shape shape = CN_SHAPE(connection->to.selection.count, connection->size_mid);
    bool scalar = numbers.kind == CN_NUMBERS_SCALAR;
    bool diagonal = numbers.kind == CN_NUMBERS_ARRAY && numbers.shape.rank == 1;
    bool square = shape.dims[0] == shape.dims[1];
    if ((diagonal || (scalar && numbers.offset != 0)) && !square)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s\"%s\" gives %" PRId64 " elements, but \"%s\" takes %" PRId64
                       "; select some, or give a transform of the shape %s",
                       connection->given->function ? "the function of " : "", connection->from.text,
                       shape.dims[1], connection->to.text, shape.dims[0],
                       cn_shape_phrase(&shape).text);
    shape = diagonal ? CN_SHAPE(shape.dims[0]) : shape;
    CN_TRY(cn_error_at(cn_numbers_check(&numbers, &shape), "transform"));
    if (scalar && square)
        connection->transform = clnet_scalar(graph, numbers.offset);
    else if (scalar || numbers.kind == CN_NUMBERS_FILL)
        connection->transform = cn_filled(graph, CLNET_F32, shape, numbers.offset);
    else
        connection->transform = store_numbers(lowering, connection, &numbers, shape,
                                              !diagonal && connection->pre_major);
    return clnet_graph_status(graph);
}

// The transform after the decoders, if there are any, as [to][pre].
static clnet_value whole_matrix(cn_lowering *lowering, const cn_connection *connection) {
    clnet_graph *graph = lowering->graph;
    clnet_value transform = connection->transform;
    int rank = cn_shape_of(graph, transform).rank;
    if (rank == 2)
        return connection->decoders ? clnet_matmul(graph, transform, connection->decoders)
                                    : transform;
    clnet_value column = rank ? cn_unsqueeze(graph, transform, 1) : transform;
    if (connection->decoders)
        return cn_binary(graph, CN_MUL, column, connection->decoders);
    clnet_value places = clnet_iota(graph, connection->size_mid);
    clnet_value on_diagonal = cn_binary(graph, CN_EQUAL, cn_unsqueeze(graph, places, 1), places);
    return cn_select(graph, on_diagonal, column, clnet_scalar(graph, 0));
}

// As [post][pre]. With full weights, the encoders come last.
static clnet_value first_weights(cn_lowering *lowering, const cn_connection *connection) {
    clnet_graph *graph = lowering->graph;
    clnet_value matrix = whole_matrix(lowering, connection);
    if (!connection->given->full_weights)
        return matrix;
    const cn_unit *post = &lowering->units.items[connection->to.index];
    clnet_value encoders = cn_end_take(lowering, &connection->to, post->first_encoders, 0);
    return clnet_transpose(
        graph, clnet_matmul(graph, clnet_transpose(graph, matrix, NULL), encoders), NULL);
}

static clnet_value flip_if_pre_major(clnet_graph *graph, const cn_connection *connection,
                                     clnet_value weights) {
    return connection->pre_major ? clnet_transpose(graph, weights, NULL) : weights;
}

clnet_value cn_connection_shown_weights(cn_lowering *lowering, const cn_connection *connection) {
    if (connection->learned)
        return flip_if_pre_major(lowering->graph, connection, connection->weights);
    return first_weights(lowering, connection);
}

// Fixed weights stay as factors where that is less work, so fixed full weights are never formed.
static clnet_status choose_weights(cn_lowering *lowering, cn_connection *connection) {
    clnet_graph *graph = lowering->graph;
    int64_t neurons = lowering->units.items[connection->from.index].tuning.neurons;
    int64_t size_to = connection->to.selection.count;
    bool is_matrix = cn_shape_of(graph, connection->transform).rank == 2;
    connection->folded = connection->decoders &&
                         (connection->learned || (is_matrix && size_to <= connection->size_mid));
    connection->pre_size = connection->folded ? neurons : connection->size_mid;
    clnet_value weights =
        connection->folded ? whole_matrix(lowering, connection) : connection->transform;
    if (connection->learned)
        weights = first_weights(lowering, connection);
    connection->weights = flip_if_pre_major(graph, connection, weights);
    if (connection->learned) {
        const char *name = cn_arena_format(&lowering->arena, "%s.weights", connection->owner);
        if (!name)
            return CLNET_ERROR_MEMORY;
        connection->weights = clnet_state_from(graph, name, connection->weights);
    }
    return clnet_graph_status(graph);
}

clnet_status cn_connection_declare(cn_lowering *lowering, cn_connection *connection) {
    const clnet_connection *given = connection->given;
    const cn_end *from = &connection->from;
    cn_end *to = &connection->to;
    clnet_label(lowering->graph, connection->label);
    if (to->kind == CN_END_RULE)
        CN_TRY(cn_end_select(lowering, to, lowering->rules.items[to->index].input_size));
    CN_TRY(check_distinct(lowering, to));
    if (is_population(lowering, from)) {
        CN_TRY(cn_population_decoders(lowering, from, given->function, connection->place,
                                      &connection->decoders));
        connection->size_mid = cn_shape_of(lowering->graph, connection->decoders).dims[0];
    } else {
        CN_TRY(cn_function_size(lowering->network, given->function, false, from->selection.count,
                                &connection->size_mid));
    }
    connection->full = given->full_weights && connection->learned;
    connection->post_size =
        connection->full ? lowering->units.items[to->index].tuning.neurons : to->selection.count;
    // Kernels run along the last axis, so that is the neurons' side, or else the longer one.
    connection->pre_major = connection->full || to->kind == CN_END_NEURONS ||
                            (!connection->learned && connection->post_size > connection->size_mid);
    CN_TRY(build_transform(lowering, connection));
    CN_TRY(choose_weights(lowering, connection));
    // A synapse commutes with fixed weights, so it goes on their smaller side.
    connection->filter_first = !connection->learned && connection->pre_size < connection->post_size;
    int64_t filtered = connection->filter_first ? connection->pre_size : connection->post_size;
    return cn_filter_declare(lowering, &connection->filter, given->synapse, CLNET_SYNAPSE_LOWPASS,
                             connection->owner, "synapse", CN_SHAPE(filtered));
}

// ---- The step

static clnet_value weigh(clnet_graph *graph, const cn_connection *connection, clnet_value x) {
    clnet_value weights = connection->weights;
    if (cn_shape_of(graph, weights).rank < 2)
        return cn_binary(graph, CN_MUL, weights, x);
    // From one element, the product has nothing to sum.
    if (connection->pre_size == 1)
        return cn_binary(graph, CN_MUL, cn_reshape(graph, weights, CN_SHAPE(connection->post_size)),
                         x);
    return connection->pre_major ? clnet_matmul(graph, x, weights)
                                 : clnet_matmul(graph, weights, x);
}

static clnet_status find_source(cn_lowering *lowering, cn_connection *connection) {
    clnet_value *source = &connection->source;
    *source = lowering->units.items[connection->from.index].output;
    if (!connection->decoders) {
        *source = cn_end_take(lowering, &connection->from, *source, 0);
        return cn_function_apply(lowering, connection->given->function, source);
    }
    if (!connection->folded)
        *source = clnet_matmul(lowering->graph, connection->decoders, *source);
    return CLNET_OK;
}

clnet_status cn_connection_finish(cn_lowering *lowering, cn_connection *connection) {
    clnet_graph *graph = lowering->graph;
    if (connection->output)
        return CLNET_OK;
    clnet_label(graph, connection->label);
    CN_TRY(find_source(lowering, connection));
    clnet_value source = connection->source;
    connection->output =
        connection->filter_first
            ? weigh(graph, connection, cn_filter_feed(lowering, &connection->filter, source))
            : cn_filter_feed(lowering, &connection->filter, weigh(graph, connection, source));
    cn_filter_commit(lowering, &connection->filter);
    return clnet_graph_status(graph);
}

clnet_status cn_connection_deliver(cn_lowering *lowering, cn_connection *connection,
                                   clnet_value *value) {
    clnet_value filtered = connection->filter.output;
    clnet_label(lowering->graph, connection->label);
    if (!filtered) {
        CN_TRY(cn_connection_finish(lowering, connection));
        *value = connection->output;
    } else {
        *value = connection->filter_first ? weigh(lowering->graph, connection, filtered) : filtered;
    }
    return clnet_graph_status(lowering->graph);
}
