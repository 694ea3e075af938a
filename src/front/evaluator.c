#include "front/evaluator.h"

#include "front/network.h"
#include "graph/build.h"

#include <math.h>
#include <string.h>

// Each line such as `a = [a, a]` doubles an array, so a short text can ask for any size.
enum { MOST_ELEMENTS = 1 << 24 };

clnet_status cn_evaluator_prepare(cn_evaluator *evaluator, clnet_graph *graph) {
    CN_TRY(clnet_graph_status(graph));
    bool *needed = CN_NEW(&graph->arena, bool, graph->nodes.count);
    *evaluator =
        (cn_evaluator){graph, .values = CN_NEW(&graph->arena, double *, graph->nodes.count)};
    if (!needed || !evaluator->values)
        return CLNET_ERROR_MEMORY;
    cn_routine_mark(graph, &graph->routines.items[CN_STEP_ROUTINE], needed);
    for (clnet_value value = 1; value < graph->nodes.count; value++) {
        const cn_node *node = cn_node_at(graph, value);
        needed[value] = needed[value] || node->op == CN_INPUT;
        if (needed[value])
            evaluator->elements = cn_size_sum(evaluator->elements, cn_shape_elements(&node->shape));
    }
    if (evaluator->elements > MOST_ELEMENTS)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "the equations come to more than 2^24 numbers, which is too many to "
                       "work out while building; make their vectors shorter");
    for (clnet_value value = 1; value < graph->nodes.count; value++) {
        if (!needed[value])
            continue;
        int64_t count = cn_shape_elements(&cn_node_at(graph, value)->shape);
        evaluator->values[value] = CN_NEW(&graph->arena, double, count);
        if (!evaluator->values[value])
            return CLNET_ERROR_MEMORY;
    }
    return CLNET_OK;
}

typedef struct {
    int64_t along[CLNET_MAX_RANK];
} position;

static position position_of(const cn_shape *shape, int64_t element) {
    position at = {{0}};
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        at.along[axis] = element % shape->dims[axis];
        element /= shape->dims[axis];
    }
    return at;
}

// The element of `shape` that broadcasts to a position in an array of `rank` axes.
static int64_t element_at(const cn_shape *shape, const position *at, int rank) {
    int64_t element = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] > 1)
            element = element * shape->dims[axis] + at->along[rank - shape->rank + axis];
    return element;
}

typedef struct {
    const double *values;
    const cn_shape *shape;
    int64_t count;
} operand;

static operand operand_of(const cn_evaluator *evaluator, const cn_node *node, int index) {
    const cn_shape *shape = &cn_node_at(evaluator->graph, node->inputs[index])->shape;
    return (operand){evaluator->values[node->inputs[index]], shape, cn_shape_elements(shape)};
}

static double broadcast_element(const operand *from, const cn_shape *shape, int64_t element) {
    position at = position_of(shape, element);
    return from->values[element_at(from->shape, &at, shape->rank)];
}

static double cast(clnet_type type, double value) {
    if (type == CLNET_BOOL)
        return value != 0;
    return cn_type_is_float(type) ? value : trunc(value);
}

static void run_map(const cn_evaluator *evaluator, const cn_node *node, double *out,
                    int64_t count) {
    operand operands[3] = {{0}};
    for (int k = 0; k < node->input_count; k++)
        operands[k] = operand_of(evaluator, node, k);
    for (int64_t i = 0; i < count; i++) {
        double in[3] = {0};
        for (int k = 0; k < node->input_count; k++) {
            const operand *from = &operands[k];
            if (from->count == count || from->count == 1)
                in[k] = from->values[from->count == 1 ? 0 : i];
            else
                in[k] = broadcast_element(from, &node->shape, i);
        }
        out[i] = node->scalar == CN_CAST ? cast(node->type, in[0])
                                         : cn_scalar_fold(node->scalar, in[0], in[1], in[2]);
    }
}

static void run_view(const cn_node *node, operand from, double *out, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        position at = position_of(&node->shape, i);
        position source = {{0}};
        memcpy(source.along, node->view.start, sizeof source.along);
        for (int axis = 0; axis < node->shape.rank; axis++)
            source.along[node->view.steps[axis].axis] +=
                node->view.steps[axis].stride * at.along[axis];
        out[i] = from.values[element_at(from.shape, &source, from.shape->rank)];
    }
}

static void run_concat(const cn_evaluator *evaluator, const cn_node *node, double *out) {
    int64_t start = 0;
    for (int k = 0; k < node->input_count; k++) {
        operand part = operand_of(evaluator, node, k);
        for (int64_t i = 0; i < part.count; i++) {
            position at = position_of(part.shape, i);
            at.along[node->axis] += start;
            out[element_at(&node->shape, &at, node->shape.rank)] = part.values[i];
        }
        start += part.shape->dims[node->axis];
    }
}

static void run_reduce(const cn_node *node, operand from, double *out, int64_t count) {
    cn_scalar_op combine = cn_reduction_op(node->reduce.kind);
    for (int64_t i = 0; i < count; i++)
        out[i] = cn_reduction_identity(node->reduce.kind);
    for (int64_t i = 0; i < from.count; i++) {
        position at = position_of(from.shape, i);
        double *total = &out[element_at(&node->shape, &at, node->shape.rank)];
        double term = from.values[i];
        *total = isnan(term) ? term : cn_scalar_fold(combine, *total, term, 0);
    }
}

static clnet_status run_gather(const cn_evaluator *evaluator, const cn_node *node, double *out,
                               int64_t count) {
    operand from = operand_of(evaluator, node, 0);
    operand indices = operand_of(evaluator, node, 1);
    for (int64_t i = 0; i < count; i++) {
        double index = broadcast_element(&indices, &node->shape, i);
        if (!(index >= 0 && index < (double)from.shape->dims[node->axis]))
            return CN_FAIL(CLNET_ERROR_INPUT, "the index %g is outside %s", index,
                           cn_shape_phrase(from.shape).text);
        position at = position_of(&node->shape, i);
        at.along[node->axis] = (int64_t)index;
        out[i] = from.values[element_at(from.shape, &at, node->shape.rank)];
    }
    return CLNET_OK;
}

static double source_element(const cn_evaluator *evaluator, const cn_node *node, int64_t element) {
    if (node->op != CN_RANDOM)
        return node->op == CN_LITERAL ? node->literal.value : (double)element;
    if (node->random.once && !evaluator->draws_everything)
        return node->random.distribution == CLNET_UNIFORM ? 0.5 : 0;
    cn_draw_key key = {(uint64_t)evaluator->runs, (uint64_t)node->random.stream};
    return cn_draw(key, node->random.distribution, element);
}

static clnet_status run_node(const cn_evaluator *evaluator, const cn_node *node, double *out) {
    int64_t count = cn_shape_elements(&node->shape);
    switch (node->op) {
    case CN_INPUT: break;
    case CN_LITERAL:
    case CN_IOTA:
    case CN_RANDOM:
        for (int64_t i = 0; i < count; i++)
            out[i] = source_element(evaluator, node, i);
        break;
    case CN_RESHAPE:
        memcpy(out, operand_of(evaluator, node, 0).values, (size_t)count * sizeof *out);
        break;
    case CN_VIEW: run_view(node, operand_of(evaluator, node, 0), out, count); break;
    case CN_CONCAT: run_concat(evaluator, node, out); break;
    case CN_MAP: run_map(evaluator, node, out, count); break;
    case CN_REDUCE: run_reduce(node, operand_of(evaluator, node, 0), out, count); break;
    case CN_GATHER: return run_gather(evaluator, node, out, count);
    default:
        return CN_FAIL(CLNET_ERROR_INTERNAL, "a %s cannot be worked out while building",
                       cn_node_op_name(node));
    }
    return CLNET_OK;
}

clnet_status cn_evaluator_run(cn_evaluator *evaluator) {
    for (clnet_value value = 1; value < evaluator->graph->nodes.count; value++)
        if (evaluator->values[value])
            CN_TRY(
                run_node(evaluator, cn_node_at(evaluator->graph, value), evaluator->values[value]));
    evaluator->runs++;
    return CLNET_OK;
}

clnet_value cn_evaluator_want(clnet_graph *graph, clnet_value value) {
    int wanted = graph->routines.items[CN_STEP_ROUTINE].probes.count;
    clnet_probe(graph, cn_phrase_of("%d", wanted).text, value);
    return value;
}
