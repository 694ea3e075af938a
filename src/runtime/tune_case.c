// The graph that tuning times, and its answers.
#include "base/numbers.h"
#include "runtime/tune.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    LAYERS = 2,
    // The rows repeat after this many, so the host works out few and checks all. No tile's height
    // is a multiple of it.
    DISTINCT_ROWS = 13,
};

// The bias keeps the state from fading, and the clip from growing, over any number of steps.
#define ACTIVATION "clip(sum + 0.125, -1, 1)"

static double activation(double sum) {
    return fmin(fmax(sum + 0.125, -1), 1);
}

static float next_in_minus_one_to_one(uint64_t *seed) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (float)(*seed >> 40) * 0x1p-23F - 1;
}

static void pass_through_layer(const float *weights, int64_t width, double *row, double *sums) {
    memset(sums, 0, (size_t)width * sizeof *sums);
    for (int64_t i = 0; i < width; i++)
        for (int64_t j = 0; j < width; j++)
            sums[j] += row[i] * weights[i * width + j];
    for (int64_t j = 0; j < width; j++)
        row[j] = activation(sums[j]);
}

clnet_status cn_case_numbers_fill(cn_case size, cn_case_numbers *numbers) {
    const int64_t width = size.width;
    const int64_t distinct = cn_min(size.rows, DISTINCT_ROWS);
    *numbers = (cn_case_numbers){size, calloc((size_t)width, (size_t)width * sizeof(float)),
                                 calloc((size_t)size.rows, (size_t)width * sizeof(float)),
                                 calloc((size_t)distinct + 1, (size_t)width * sizeof(double))};
    if (!numbers->weights || !numbers->state || !numbers->answers)
        return CN_OUT_OF_MEMORY();
    uint64_t seed = 1;
    const float scale = sqrtf(3 / (float)width); // a sum is then as large as its inputs
    for (int64_t i = 0; i < width * width; i++)
        numbers->weights[i] = scale * next_in_minus_one_to_one(&seed);
    for (int64_t i = 0; i < distinct * width; i++)
        numbers->answers[i] = next_in_minus_one_to_one(&seed);
    for (int64_t i = 0; i < size.rows * width; i++)
        numbers->state[i] = (float)numbers->answers[i % (DISTINCT_ROWS * width)];
    for (int64_t row = 0; row < distinct; row++)
        for (int layer = 0; layer < LAYERS * CN_CHECKED_STEPS; layer++)
            pass_through_layer(numbers->weights, width, numbers->answers + row * width,
                               numbers->answers + distinct * width);
    return CLNET_OK;
}

void cn_case_numbers_free(cn_case_numbers *numbers) {
    free(numbers->weights);
    free(numbers->state);
    free(numbers->answers);
    *numbers = (cn_case_numbers){0};
}

bool cn_case_is_answered(const cn_case_numbers *numbers) {
    const int64_t width = numbers->size.width;
    // Rounding gives about 1e-6, and one term left out of the longest sum 1e-2.
    for (int64_t i = 0; i < numbers->size.rows * width; i++)
        if (!(fabs(numbers->state[i] - numbers->answers[i % (DISTINCT_ROWS * width)]) <= 2e-4))
            return false;
    return true;
}

clnet_graph *cn_case_graph(cn_case size, const cn_case_numbers *numbers) {
    clnet_graph *graph = clnet_graph_create();
    clnet_value weights = clnet_constant(graph, CLNET_F32, 2, (int64_t[]){size.width, size.width},
                                         numbers ? numbers->weights : NULL);
    clnet_value state =
        clnet_state(graph, CN_CASE_STATE, CLNET_F32, 2, (int64_t[]){size.rows, size.width},
                    numbers ? numbers->state : NULL);
    clnet_value x = state;
    for (int layer = 0; layer < LAYERS; layer++)
        x = clnet_map(graph, ACTIVATION, 1,
                      &(clnet_binding){"sum", clnet_matmul(graph, x, weights)});
    clnet_set_next(graph, state, x);
    return graph;
}
