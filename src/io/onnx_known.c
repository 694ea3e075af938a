// Evaluates graph nodes rather than ONNX operators, so every operator can take part in a shape.
#include "io/onnx_known.h"

#include <math.h>
#include <string.h>

// A few bytes of a file can ask for a large array, so their total is bounded too. Small arrays do
// not count, so that shapes can still be worked out after others have used up the total.
enum { MOST_ELEMENTS = 1 << 22, MOST_WORK = 1 << 24, FREE_ELEMENTS = 256 };

static int64_t saturated(double number) {
    if (isnan(number))
        return 0;
    return number >= 0x1p63 ? INT64_MAX : (int64_t)fmax(number, -0x1p63);
}

int64_t cn_known_whole(clnet_type type, const void *data, int64_t index) {
    switch (type) {
    case CLNET_F32: return saturated(((const float *)data)[index]);
    case CLNET_F64: return saturated(((const double *)data)[index]);
    case CLNET_I32: return ((const int32_t *)data)[index];
    case CLNET_I64: return ((const int64_t *)data)[index];
    default: return ((const uint8_t *)data)[index];
    }
}

static void put_whole(clnet_type type, void *data, int64_t index, int64_t number) {
    switch (type) {
    case CLNET_F32: ((float *)data)[index] = (float)number; break;
    case CLNET_F64: ((double *)data)[index] = (double)number; break;
    case CLNET_I32: ((int32_t *)data)[index] = (int32_t)number; break;
    case CLNET_I64: ((int64_t *)data)[index] = number; break;
    case CLNET_U8: ((uint8_t *)data)[index] = (uint8_t)number; break;
    default: ((uint8_t *)data)[index] = number != 0;
    }
}

static void put_real(clnet_type type, void *data, int64_t index, double number) {
    switch (type) {
    case CLNET_F32: ((float *)data)[index] = (float)number; break;
    case CLNET_F64: ((double *)data)[index] = number; break;
    case CLNET_BOOL: put_whole(type, data, index, number != 0); break;
    case CLNET_I64: put_whole(type, data, index, saturated(number)); break;
    default:
        put_whole(type, data, index,
                  cn_max(cn_min(saturated(number), type == CLNET_U8 ? UINT8_MAX : INT32_MAX),
                         type == CLNET_U8 ? 0 : INT32_MIN));
    }
}

static int64_t floor_quotient(int64_t a, int64_t b) {
    if (b == 0 || b == -1)
        return (int64_t)((uint64_t)a * (uint64_t)b);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

// Exact beyond 2^53, where slices keep their open ends.
static int64_t fold_whole(cn_scalar_op op, int64_t a, int64_t b, int64_t c) {
    uint64_t p = (uint64_t)a;
    uint64_t q = (uint64_t)b;
    switch (op) {
    case CN_NEG: return (int64_t)-p;
    case CN_ABS: return (int64_t)(a < 0 ? -p : p);
    case CN_SIGN: return (a > 0) - (a < 0);
    case CN_ADD: return (int64_t)(p + q);
    case CN_SUB: return (int64_t)(p - q);
    case CN_MUL: return (int64_t)(p * q);
    case CN_QUOTIENT: return floor_quotient(a, b);
    case CN_MOD: return b == 0 ? 0 : (int64_t)(p - q * (uint64_t)floor_quotient(a, b));
    case CN_MIN: return cn_min(a, b);
    case CN_MAX: return cn_max(a, b);
    case CN_LESS: return a < b;
    case CN_LESS_EQUAL: return a <= b;
    case CN_EQUAL: return a == b;
    case CN_NOT_EQUAL: return a != b;
    case CN_NOT: return !a;
    case CN_AND: return a && b;
    case CN_OR: return a || b;
    case CN_SELECT: return a ? b : c;
    default: return a;
    }
}

typedef struct {
    clnet_type type;
    const void *data;
    int64_t index;
} element;

// The last operand has the type that the operation works in.
static void apply(cn_scalar_op op, int arity, const element *operands, clnet_type type, void *data,
                  int64_t index) {
    double reals[3] = {0};
    int64_t wholes[3] = {0};
    for (int i = 0; i < arity; i++) {
        reals[i] = cn_element_real(operands[i].type, operands[i].data, operands[i].index);
        wholes[i] = cn_known_whole(operands[i].type, operands[i].data, operands[i].index);
    }
    if (!cn_type_is_float(operands[arity - 1].type))
        put_whole(type, data, index, fold_whole(op, wholes[0], wholes[1], wholes[2]));
    else
        put_real(type, data, index, cn_scalar_fold(op, reals[0], reals[1], reals[2]));
}

// A position in a shape, which steps through it in row-major order.
typedef struct {
    int64_t along[CN_MAX_RANK];
} position;

static void advance(position *at, const cn_shape *shape) {
    for (int axis = shape->rank - 1; axis >= 0 && ++at->along[axis] == shape->dims[axis]; axis--)
        at->along[axis] = 0;
}

// The index in `shape` that broadcasts to a position of `rank` axes.
static int64_t index_at(const cn_shape *shape, const position *at, int rank) {
    int64_t index = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] != 1)
            index = index * shape->dims[axis] + at->along[rank - shape->rank + axis];
    return index;
}

static element input_at(const cn_known *self, const cn_node *node, int input, const position *at,
                        int rank) {
    const cn_node *source = cn_node_at(self->graph, node->inputs[input]);
    return (element){source->type, self->values.items[node->inputs[input]].data,
                     index_at(&source->shape, at, rank)};
}

// Turns a position in a view or gather into that in its source.
static bool find_source(const cn_known *self, const cn_node *node, position *at) {
    const cn_shape *source = &cn_node_at(self->graph, node->inputs[0])->shape;
    if (node->op == CN_VIEW) {
        position outer = *at;
        memcpy(at->along, node->view.start, sizeof at->along);
        for (int axis = 0; axis < node->shape.rank; axis++)
            at->along[node->view.steps[axis].axis] +=
                node->view.steps[axis].stride * outer.along[axis];
        return true;
    }
    element chosen = input_at(self, node, 1, at, source->rank);
    int64_t index = cn_known_whole(chosen.type, chosen.data, chosen.index);
    at->along[node->axis] = index;
    if (index < 0 || index >= source->dims[node->axis])
        return cn_graph_fail(self->graph, "an index is out of range for axis %d of %s", node->axis,
                             cn_shape_phrase(source).text);
    return true;
}

static void compute_elements(const cn_known *self, const cn_node *node, void *data) {
    position at = {{0}};
    int64_t count = cn_shape_elements(&node->shape);
    for (int64_t i = 0; i < count; i++, advance(&at, &node->shape)) {
        element operands[3] = {{0}};
        position from = at;
        if (node->op == CN_LITERAL) {
            put_real(node->type, data, i, node->literal.value);
        } else if (node->op == CN_IOTA) {
            put_whole(node->type, data, i, i);
        } else if (node->op == CN_MAP) {
            for (int k = 0; k < node->input_count; k++)
                operands[k] = input_at(self, node, k, &at, node->shape.rank);
            apply(node->scalar, node->input_count, operands, node->type, data, i);
        } else if (find_source(self, node, &from)) {
            int rank = cn_node_at(self->graph, node->inputs[0])->shape.rank;
            operands[0] = input_at(self, node, 0, &from, rank);
            apply(CN_COPY, 1, operands, node->type, data, i);
        }
    }
}

static void compute_reduction(const cn_known *self, const cn_node *node, void *data) {
    for (int64_t i = 0; i < cn_shape_elements(&node->shape); i++)
        put_real(node->type, data, i, cn_reduction_identity(node->reduce.kind));
    const cn_shape *source = &cn_node_at(self->graph, node->inputs[0])->shape;
    position at = {{0}};
    for (int64_t left = cn_shape_elements(source); left > 0; left--, advance(&at, source)) {
        element so_far = {node->type, data, index_at(&node->shape, &at, source->rank)};
        element term = input_at(self, node, 0, &at, source->rank);
        bool is_nan = isnan(cn_element_real(term.type, term.data, term.index));
        apply(is_nan ? CN_ADD : cn_reduction_op(node->reduce.kind), 2, (element[]){so_far, term},
              node->type, data, so_far.index);
    }
}

static void compute_concat(const cn_known *self, const cn_node *node, char *data) {
    int64_t rows = 1;
    for (int axis = 0; axis < node->axis; axis++)
        rows *= node->shape.dims[axis];
    for (int64_t row = 0; row < rows; row++) {
        for (int i = 0; i < node->input_count; i++) {
            const cn_shape *part = &cn_node_at(self->graph, node->inputs[i])->shape;
            int64_t bytes = cn_shape_elements(part) / rows * cn_type_size(node->type);
            memcpy(data, (const char *)self->values.items[node->inputs[i]].data + row * bytes,
                   (size_t)bytes);
            data += bytes;
        }
    }
}

// Its inputs are computed already.
static const void *compute(cn_known *self, const cn_node *node) {
    if (node->op == CN_CONSTANT && node->stored.data)
        return node->stored.data;
    if (node->op == CN_RESHAPE)
        return self->values.items[node->inputs[0]].data;
    void *data = cn_arena_allocate(&self->arena, (size_t)cn_shape_elements(&node->shape),
                                   (size_t)cn_type_size(node->type));
    cn_graph_keep(self->graph, data ? CLNET_OK : CLNET_ERROR_MEMORY);
    if (!data || node->op == CN_CONSTANT)
        return data;
    if (node->op == CN_CONCAT)
        compute_concat(self, node, data);
    else if (node->op == CN_REDUCE)
        compute_reduction(self, node, data);
    else
        compute_elements(self, node, data);
    return data;
}

static bool is_fixed(const cn_known *self, const cn_node *node) {
    bool fixed = cn_shape_elements(&node->shape) <= MOST_ELEMENTS;
    for (int i = 0; fixed && i < node->input_count; i++)
        fixed = self->values.items[node->inputs[i]].is_fixed;
    switch (node->op) {
    case CN_CONSTANT: return fixed && !node->stored.per_replica;
    case CN_MAP: return fixed && node->scalar != CN_SHUFFLE;
    case CN_LITERAL:
    case CN_IOTA:
    case CN_VIEW:
    case CN_RESHAPE:
    case CN_CONCAT:
    case CN_REDUCE:
    case CN_GATHER: return fixed;
    default: return false;
    }
}

bool cn_known_has(cn_known *self, clnet_value x) {
    while (cn_operand(self->graph, x) && self->values.count <= x) {
        clnet_value next = self->values.count;
        cn_known_value value = {next > 0 && is_fixed(self, cn_node_at(self->graph, next)), NULL};
        cn_graph_keep(self->graph, CN_PUSH(&self->arena, self->values, value));
    }
    return cn_graph_ok(self->graph) && self->values.items[x].is_fixed;
}

static bool can_afford(cn_known *self, const cn_node *node) {
    const cn_node *sized = node->op == CN_REDUCE ? cn_node_at(self->graph, node->inputs[0]) : node;
    int64_t work = cn_shape_elements(&sized->shape);
    if (node->op == CN_CONSTANT || node->op == CN_RESHAPE || work <= FREE_ELEMENTS)
        return true;
    self->work += work;
    return self->work <= MOST_WORK;
}

const void *cn_known_data(cn_known *self, clnet_value x) {
    if (!cn_known_has(self, x))
        return NULL;
    cn_graph_keep(self->graph, CN_PUSH(&self->arena, self->pending, x));
    while (self->pending.count > 0 && cn_graph_ok(self->graph)) {
        int waiting = self->pending.count;
        clnet_value top = self->pending.items[waiting - 1];
        const cn_node *node = cn_node_at(self->graph, top);
        for (int i = 0; !self->values.items[top].data && i < node->input_count; i++)
            if (!self->values.items[node->inputs[i]].data)
                cn_graph_keep(self->graph, CN_PUSH(&self->arena, self->pending, node->inputs[i]));
        if (self->pending.count > waiting || !cn_graph_ok(self->graph))
            continue;
        if (!self->values.items[top].data && !can_afford(self, node)) {
            self->pending.count = 0;
            return NULL;
        }
        if (!self->values.items[top].data)
            self->values.items[top].data = compute(self, node);
        self->pending.count--;
    }
    return cn_graph_ok(self->graph) ? self->values.items[x].data : NULL;
}
