#include "support/gradient_cases.h"

#include "transform/arithmetic.h"

static const char *const expressions[] = {
    "-a + b",
    "a - b",
    "a * b * a",
    "a / b",
    "a ^ b",
    "(a - 1) ^ 5 + 2 ^ b",
    "(3 * a - 2) % b",
    "abs(a - 1) * sign(b - 1)",
    "floor(3 * a) * b + ceil(3 * b) * a",
    "round(3 * a) * b + quotient(a, b)",
    "sqrt(a) + exp(b)",
    "expm1(a) + log(b)",
    "log1p(a) + erf(b)",
    "sin(a) + cos(b)",
    "tanh(a) + sigmoid(b)",
    "min(a, b)",
    "max(a, b)",
    "relu(a - 1) + clip(b, 0.8, 1.2)",
    "softplus(a - 1) + gelu(b - 1)",
    "a < b ? a * a : b",
    "sum(a, 0) * b",
    "sum(a * b, 1)",
    "mean(a) * sum(b)",
    "prod(a, 0) * b",
    "prod(a ^ 0.01, 1)",
    "amax(a, 1) * min(b)",
    "amin(a * b, 0)",
    "[a, 1, b, a]",
    "a[-1] * b[0]",
};

static int64_t size_of(clnet_graph *g, clnet_value b) {
    return cn_shape_of(g, b).dims[0];
}

static clnet_value transposed(clnet_graph *g, clnet_value a, clnet_value b) {
    clnet_value stack = cn_broadcast(g, a, CN_SHAPE(2, GRADIENT_CASE_ROWS, size_of(g, b)));
    return clnet_transpose(g, stack, (int[]){2, 0, 1});
}

static clnet_value reversed(clnet_graph *g, clnet_value a, clnet_value b) {
    int64_t n = size_of(g, b);
    return cn_add(g, clnet_slice(g, a, 0, 2, 2, -1), clnet_slice(g, b, 0, n - 1, n, -1));
}

static clnet_value strided(clnet_graph *g, clnet_value a, clnet_value b) {
    int64_t n = size_of(g, b);
    int64_t count = cn_max(n / 3, 1);
    clnet_value corners = clnet_slice(g, clnet_slice(g, a, 1, n > 1, count, 2), 0, 0, 2, 2);
    return cn_add(g, corners, clnet_slice(g, b, 0, n - 1, count, -3));
}

static clnet_value reshaped(clnet_graph *g, clnet_value a, clnet_value b) {
    clnet_value flat =
        cn_reshape(g, clnet_transpose(g, a, NULL), CN_SHAPE(GRADIENT_CASE_ROWS * size_of(g, b)));
    return clnet_concat(g, 2, (clnet_value[]){b, flat}, 0);
}

static clnet_value matrix_product(clnet_graph *g, clnet_value a, clnet_value b) {
    return clnet_matmul(g, cn_multiply(g, a, b), clnet_transpose(g, a, NULL));
}

static clnet_value vector_product(clnet_graph *g, clnet_value a, clnet_value b) {
    return clnet_matmul(g, clnet_matmul(g, a, b), a);
}

static clnet_value stacked_product(clnet_graph *g, clnet_value a, clnet_value b) {
    return clnet_matmul(g, cn_unsqueeze(g, a, 1), cn_unsqueeze(g, b, 1));
}

static clnet_value repeating_indices(clnet_graph *g, int64_t count, int64_t size) {
    return cn_with_number(g, CN_MOD, cn_with_number(g, CN_MUL, clnet_iota(g, count), 14),
                          (double)size);
}

static clnet_value gathered(clnet_graph *g, clnet_value a, clnet_value b) {
    int64_t n = size_of(g, b);
    return clnet_gather(g, clnet_gather(g, a, repeating_indices(g, 5, GRADIENT_CASE_ROWS), 0),
                        repeating_indices(g, 40, n), 1);
}

// From a long axis these take few, and some more than once.
static clnet_value embedded(clnet_graph *g, clnet_value a, clnet_value b) {
    clnet_value few = repeating_indices(g, 3, cn_min(size_of(g, b), 4));
    return cn_multiply(g, clnet_gather(g, clnet_transpose(g, a, NULL), few, 0),
                       clnet_transpose(g, clnet_gather(g, cn_multiply(g, a, b), few, 1), NULL));
}

static clnet_value gathered_by_row(clnet_graph *g, clnet_value a, clnet_value b) {
    clnet_value chosen =
        cn_unsqueeze(g, repeating_indices(g, GRADIENT_CASE_ROWS, size_of(g, b)), 1);
    return cn_multiply(g, cn_gather_elements(g, a, chosen, 1),
                       cn_gather_elements(g, cn_unsqueeze(g, b, 0), chosen, 1));
}

static const struct {
    const char *name;
    clnet_value (*build)(clnet_graph *, clnet_value, clnet_value);
} structures[] = {
    {"transpose", transposed},
    {"reverse", reversed},
    {"stride", strided},
    {"reshape", reshaped},
    {"matrix product", matrix_product},
    {"vector product", vector_product},
    {"stacked product", stacked_product},
    {"gather", gathered},
    {"embedding", embedded},
    {"gather by row", gathered_by_row},
};

int gradient_case_count(void) {
    return CN_COUNT(expressions) + CN_COUNT(structures);
}

gradient_case gradient_case_build(clnet_graph *graph, int index, const clnet_value operands[2]) {
    gradient_case built = {0};
    clnet_value y = CLNET_NO_VALUE;
    if (index < CN_COUNT(expressions)) {
        built.name = expressions[index];
        y = clnet_map(graph, built.name, 2,
                      (clnet_binding[]){{"a", operands[0]}, {"b", operands[1]}});
    } else {
        built.name = structures[index - CN_COUNT(expressions)].name;
        y = structures[index - CN_COUNT(expressions)].build(graph, operands[0], operands[1]);
    }
    // Unequal weights show a gradient that lands on the wrong element.
    cn_shape shape = cn_shape_of(graph, y);
    float *weights = CN_NEW(&graph->arena, float, cn_shape_elements(&shape));
    for (int64_t i = 0; weights && i < cn_shape_elements(&shape); i++)
        weights[i] = 0.25F + (float)(i * 37 % 101) / 101;
    built.loss =
        cn_multiply(graph, y, cn_borrowed_constant(graph, CLNET_F32, shape, weights, false));
    clnet_gradients(graph, built.loss, 2, operands, built.gradients);
    return built;
}
