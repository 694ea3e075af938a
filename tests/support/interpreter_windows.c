#include "support/interpreter_windows.h"

#include <math.h>

// Elements of x, w and y that meet, and the place of the first within its channel.
typedef struct {
    int64_t x;
    int64_t w;
    int64_t y;
    int64_t position;
} meeting;

typedef struct {
    const cn_node *node;
    clnet_type type; // of the first input
    const element *first;
    const element *last;
    element *result;
} operands;

static void add_to(const operands *o, int64_t at, element term) {
    o->result[at] = element_apply(CN_ADD, o->type, o->type, (element[3]){o->result[at], term});
}

static element times(const operands *o, int64_t first, int64_t last) {
    return element_apply(CN_MUL, o->type, o->type, (element[3]){o->first[first], o->last[last]});
}

static bool holds(const operands *o, cn_scalar_op comparison, element a, element b) {
    return element_apply(comparison, o->type, CLNET_BOOL, (element[3]){a, b}).whole != 0;
}

static void meet(const operands *o, meeting m) {
    switch (o->node->window.kind) {
    case CN_WINDOW_CONV: add_to(o, m.y, times(o, m.x, m.w)); break;
    case CN_WINDOW_INPUT: add_to(o, m.x, times(o, m.y, m.w)); break;
    case CN_WINDOW_WEIGHT: add_to(o, m.w, times(o, m.x, m.y)); break;
    case CN_WINDOW_MAX:
        if (isnan(o->first[m.x].real) || holds(o, CN_LESS, o->result[m.y], o->first[m.x]))
            o->result[m.y] = o->first[m.x];
        break;
    case CN_WINDOW_POSITIONS:
        if (isnan(o->first[m.x].real) || holds(o, CN_EQUAL, o->first[m.x], o->last[m.y]))
            o->result[m.y] = whole_element(CLNET_I32, cn_min(m.position, o->result[m.y].whole));
        break;
    default:
        if (o->last[m.y].whole == m.position)
            add_to(o, m.x, o->first[m.y]);
    }
}

static int64_t channel_size(const cn_shape *shape) {
    return cn_shape_elements(shape) / (shape->dims[0] * shape->dims[1]);
}

// Where in a channel of x a tap of a window lies, or -1 if it is outside.
static int64_t position_of(const cn_window *over, const cn_shape *x, const cn_shape *y,
                           int64_t window, int64_t tap) {
    int64_t position = 0;
    int64_t stride = 1;
    for (int axis = x->rank - 1; axis >= 2; axis--) {
        cn_window_axis a = over->axes[axis - 2];
        int64_t i = window % y->dims[axis] * a.stride + tap % a.extent * a.dilation - a.pad;
        if (i < 0 || i >= x->dims[axis])
            return -1;
        position += i * stride;
        stride *= x->dims[axis];
        window /= y->dims[axis];
        tap /= a.extent;
    }
    return position;
}

static void slide(const operands *o, const cn_shape *x, const cn_shape *y) {
    const cn_window *over = &o->node->window.over;
    int64_t groups = o->node->window.kind >= CN_WINDOW_MAX ? x->dims[1] : over->groups;
    int64_t inputs = x->dims[1] / groups;
    int64_t taps = 1;
    for (int axis = 2; axis < x->rank; axis++)
        taps *= over->axes[axis - 2].extent;
    int64_t plane = channel_size(x);
    int64_t windows = channel_size(y);
    for (int64_t at = 0, end = cn_shape_elements(y); at < end; at++) {
        int64_t output = at / windows % y->dims[1];
        int64_t example = at / windows / y->dims[1];
        int64_t first_channel = example * x->dims[1] + output / (y->dims[1] / groups) * inputs;
        for (int64_t tap = 0; tap < taps; tap++) {
            int64_t position = position_of(over, x, y, at % windows, tap);
            for (int64_t input = 0; position >= 0 && input < inputs; input++)
                meet(o, (meeting){(first_channel + input) * plane + position,
                                  (output * inputs + input) * taps + tap, at, position});
        }
    }
}

void interpret_window(const clnet_graph *graph, const cn_node *node, element *const *values,
                      element *result) {
    const clnet_value ends[] = {node->inputs[0], node->inputs[node->input_count - 1]};
    const cn_node *first = cn_node_at(graph, ends[0]);
    const cn_node *last = cn_node_at(graph, ends[1]);
    cn_window_kind kind = node->window.kind;
    double start = kind == CN_WINDOW_MAX         ? -INFINITY
                   : kind == CN_WINDOW_POSITIONS ? (double)INT32_MAX
                                                 : 0;
    int64_t elements = cn_shape_elements(&node->shape);
    for (int64_t i = 0; i < graph->replicas * elements; i++)
        result[i] = element_from_real(node->type, start);
    for (int64_t replica = 0; replica < graph->replicas; replica++) {
        operands o = {node, first->type,
                      values[ends[0]] + replica * cn_shape_elements(&first->shape),
                      values[ends[1]] + replica * cn_shape_elements(&last->shape),
                      result + replica * elements};
        if (kind == CN_WINDOW_INPUT || kind == CN_WINDOW_UNPOOL)
            slide(&o, &node->shape, &first->shape);
        else
            slide(&o, &first->shape, kind == CN_WINDOW_WEIGHT ? &last->shape : &node->shape);
    }
}
