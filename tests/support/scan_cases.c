#include "support/scan_cases.h"

#include "graph/scan.h"
#include "transform/arithmetic.h"

enum { CARRIES = 3 };

// What a body reads in one turn. It replaces the carries, and returns what is stacked.
typedef struct {
    clnet_value carries[CARRIES]; // the first starts as an operand, and the others as zeros
    clnet_value turn;
    clnet_value row;
    clnet_value weight;
    clnet_value bias;
} turn_values;

static clnet_value formula(clnet_graph *g, const char *text, const turn_values *t, clnet_value p) {
    const clnet_binding names[] = {{"a", t->carries[0]}, {"b", t->carries[1]}, {"c", t->carries[2]},
                                   {"turn", t->turn},    {"row", t->row},      {"bias", t->bias},
                                   {"p", p ? p : t->row}};
    return clnet_map(g, text, CN_COUNT(names), names);
}

static clnet_value plain_recurrence(clnet_graph *g, turn_values *t) {
    clnet_value product = clnet_matmul(g, t->carries[0], t->weight);
    return t->carries[0] = formula(g, "tanh(p + row + bias)", t, product);
}

static clnet_value weight_on_both_sides(clnet_graph *g, turn_values *t) {
    clnet_value left = clnet_matmul(g, t->weight, cn_swap_last_axes(g, t->carries[0]));
    clnet_value both = clnet_matmul(g, cn_swap_last_axes(g, left), cn_swap_last_axes(g, t->weight));
    t->carries[0] = formula(g, "sin(p) * row", t, both);
    return both;
}

// The first carry reaches the sequence only through two others, and an old value is stacked.
static clnet_value delay_line(clnet_graph *g, turn_values *t) {
    turn_values old = *t;
    t->carries[0] = old.carries[1];
    t->carries[1] = old.carries[2];
    t->carries[2] = formula(g, "row * bias + a * b", &old, CLNET_NO_VALUE);
    return old.carries[0];
}

static clnet_value moving_elements(clnet_graph *g, turn_values *t) {
    cn_shape shape = cn_shape_of(g, t->row);
    int64_t size = shape.dims[1];
    clnet_value parts[] = {clnet_slice(g, t->carries[0], 1, 1, size - 1, 1),
                           cn_reduce(g, CLNET_REDUCE_MAX, t->row, 2)};
    clnet_value flat =
        cn_reshape(g, clnet_concat(g, 2, parts, 1), CN_SHAPE(cn_shape_elements(&shape)));
    clnet_value chosen =
        clnet_gather(g, t->weight, cn_with_number(g, CN_MOD, t->turn, (double)size), 0);
    t->carries[0] = cn_multiply(g, cn_reshape(g, cn_unary(g, CN_COS, flat), shape), chosen);
    return formula(g, "a * (turn + 1) + p", t, clnet_step(g));
}

static clnet_value only_outside_values(clnet_graph *g, turn_values *t) {
    t->carries[1] = formula(g, "a * b + row", t, CLNET_NO_VALUE);
    t->carries[0] = formula(g, "exp(bias) + p", t, clnet_step(g));
    return t->bias;
}

static clnet_value no_recurrence(clnet_graph *g, turn_values *t) {
    return formula(g, "a * p", t, clnet_matmul(g, t->row, t->weight));
}

static const struct {
    const char *name;
    clnet_value (*body)(clnet_graph *, turn_values *);
    int loops; // each reads the results of the one before
} cases[] = {
    {"two recurrences", plain_recurrence, 2},
    {"weight on both sides", weight_on_both_sides, 1},
    {"delay line", delay_line, 1},
    {"moving elements", moving_elements, 1},
    {"only outside values", only_outside_values, 1},
    {"no recurrence", no_recurrence, 1},
};

int scan_case_count(void) {
    return CN_COUNT(cases);
}

cn_shape scan_operand_shape(scan_sizes sizes, int operand) {
    const cn_shape shapes[] = {
        [SCAN_FIRST] = CN_SHAPE(sizes.rows, sizes.columns),
        [SCAN_SEQUENCE] = CN_SHAPE(sizes.turns, sizes.rows, sizes.columns),
        [SCAN_WEIGHT] = CN_SHAPE(sizes.columns, sizes.columns),
        [SCAN_BIAS] = CN_SHAPE(sizes.columns),
    };
    return shapes[operand];
}

// Both replace the carries by their last values, and return the stack.
static clnet_value as_scan(clnet_graph *g, int index, turn_values *t, clnet_value sequence) {
    cn_scan scan = cn_scan_begin(g, cn_shape_of(g, sequence).dims[0]);
    clnet_value carries[CARRIES];
    for (int i = 0; i < CARRIES; i++)
        carries[i] = t->carries[i] = cn_scan_carry(&scan, t->carries[i]);
    t->turn = scan.turn;
    t->row = cn_scan_row(&scan, sequence);
    clnet_value stacked = cn_broadcast(g, cases[index].body(g, t), cn_shape_of(g, t->row));
    for (int i = 0; i < CARRIES; i++)
        cn_scan_set_next(&scan, carries[i], t->carries[i]);
    clnet_value loop = cn_scan_end(&scan);
    for (int i = 0; i < CARRIES; i++)
        t->carries[i] = cn_scan_last(g, loop, carries[i]);
    return cn_scan_stack(g, loop, stacked);
}

static clnet_value as_unrolled(clnet_graph *g, int index, turn_values *t, clnet_value sequence) {
    cn_shape shape = cn_shape_of(g, t->carries[0]);
    clnet_value stack = clnet_slice(g, sequence, 0, 0, 0, 1);
    for (int64_t turn = 0; turn < cn_shape_of(g, sequence).dims[0]; turn++) {
        t->turn = cn_literal(g, CLNET_I64, (double)turn);
        t->row = cn_reshape(g, clnet_slice(g, sequence, 0, turn, 1, 1), shape);
        clnet_value stacked = cn_broadcast(g, cases[index].body(g, t), shape);
        stack = clnet_concat(g, 2, (clnet_value[]){stack, cn_unsqueeze(g, stacked, 0)}, 0);
        for (int i = 0; i < CARRIES; i++)
            t->carries[i] = cn_broadcast(g, t->carries[i], shape);
    }
    return stack;
}

scan_case scan_case_build(clnet_graph *graph, int index, const clnet_value operands[SCAN_OPERANDS],
                          bool unrolled) {
    const cn_node *first = cn_node_at(graph, operands[SCAN_FIRST]);
    clnet_value zeros = cn_filled(graph, first->type, first->shape, 0);
    turn_values t = {.carries = {operands[SCAN_FIRST], zeros, zeros},
                     .weight = operands[SCAN_WEIGHT],
                     .bias = operands[SCAN_BIAS]};
    scan_case built = {.name = cases[index].name, .stack = operands[SCAN_SEQUENCE]};
    for (int loop = 0; loop < cases[index].loops; loop++)
        built.stack = (unrolled ? as_unrolled : as_scan)(graph, index, &t, built.stack);
    built.last = cn_add(graph, t.carries[0], t.carries[1]);
    clnet_value terms =
        cn_unary(graph, CN_SIN, cn_multiply(graph, built.stack, operands[SCAN_SEQUENCE]));
    built.loss = clnet_reduce(graph, CLNET_REDUCE_SUM,
                              cn_add(graph, terms, cn_unary(graph, CN_COS, built.last)), 0, NULL);
    clnet_gradients(graph, built.loss, SCAN_OPERANDS, operands, built.gradients);
    return built;
}
