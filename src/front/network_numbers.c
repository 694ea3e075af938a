// The numbers that a network is given: fixed values, arrays and distributions.
#include "front/network.h"

#include <Random123/philox.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <xxhash.h>

// ---- Builders

static clnet_numbers add(clnet_network *network, clnet_status checked, cn_numbers numbers) {
    bool added = cn_network_keep(network, checked) &&
                 cn_network_keep(network, CN_PUSH(&network->arena, network->numbers, numbers));
    return added ? network->numbers.count : 0;
}

// Networks run in single precision.
static bool fits_float(double value) {
    return isfinite((float)value);
}

static clnet_status check_pair(cn_numbers_kind kind, double first, double second) {
    if (!fits_float(first) || !fits_float(second))
        return CN_FAIL(CLNET_ERROR_INPUT, "%g is not a finite 32-bit float",
                       fits_float(first) ? second : first);
    if (kind == CN_NUMBERS_UNIFORM && second < first)
        return CN_FAIL(CLNET_ERROR_INPUT, "the low end, %g, is above the high end, %g", first,
                       second);
    if (kind == CN_NUMBERS_NORMAL && second < 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "the deviation, %g, is negative", second);
    return CLNET_OK;
}

static clnet_numbers add_pair(clnet_network *network, cn_numbers_kind kind, double first,
                              double second) {
    if (!cn_network_begin_change(network))
        return 0;
    double scale = kind == CN_NUMBERS_UNIFORM ? second - first : second;
    return add(network, check_pair(kind, first, second),
               (cn_numbers){.kind = kind, .offset = first, .scale = scale});
}

clnet_numbers clnet_numbers_scalar(clnet_network *network, double value) {
    return add_pair(network, CN_NUMBERS_SCALAR, value, 0);
}

clnet_numbers clnet_numbers_fill(clnet_network *network, double value) {
    return add_pair(network, CN_NUMBERS_FILL, value, 0);
}

clnet_numbers clnet_numbers_uniform(clnet_network *network, double low, double high) {
    return add_pair(network, CN_NUMBERS_UNIFORM, low, high);
}

clnet_numbers clnet_numbers_normal(clnet_network *network, double mean, double deviation) {
    return add_pair(network, CN_NUMBERS_NORMAL, mean, deviation);
}

static clnet_status check_array_shape(int rank, const int64_t *dims, bool has_data) {
    if (rank < 1 || rank > 2)
        return CN_FAIL(CLNET_ERROR_INPUT, "an array must have 1 or 2 axes, not %d", rank);
    if (!dims || !has_data)
        return CN_FAIL(CLNET_ERROR_INPUT, "an array's shape or data is NULL");
    if (dims[0] < 1 || dims[rank - 1] < 1)
        return CN_FAIL(CLNET_ERROR_INPUT, "the array is empty");
    return CLNET_OK;
}

static clnet_status check_array(const cn_shape *shape, const double *data) {
    CN_TRY(check_array_shape(shape->rank, shape->dims, true));
    int64_t count = cn_shape_elements(shape);
    for (int64_t i = 0; data && i < count; i++)
        if (!fits_float(data[i]))
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "row %" PRId64 " holds %g, which is not a finite 32-bit float",
                           i / (count / shape->dims[0]), data[i]);
    return CLNET_OK;
}

clnet_numbers cn_numbers_adopt(clnet_network *network, cn_shape shape, const double *data) {
    if (!cn_network_begin_change(network))
        return 0;
    return add(network, check_array(&shape, data),
               (cn_numbers){.kind = CN_NUMBERS_ARRAY, .shape = shape, .data = data});
}

clnet_numbers clnet_numbers_array(clnet_network *network, int rank, const int64_t *shape,
                                  const double *data) {
    if (!cn_network_begin_change(network) ||
        !cn_network_keep(network, check_array_shape(rank, shape, data != NULL)))
        return 0;
    cn_shape dims = {rank, {shape[0], rank > 1 ? shape[1] : 0}};
    const double *copy =
        cn_arena_copy(&network->arena, data, (size_t)cn_shape_elements(&dims), sizeof *data);
    cn_network_keep(network, copy ? CLNET_OK : CLNET_ERROR_MEMORY);
    return cn_numbers_adopt(network, dims, copy);
}

clnet_numbers clnet_numbers_choice(clnet_network *network, clnet_numbers array) {
    if (!cn_network_begin_change(network))
        return 0;
    cn_numbers numbers = {0};
    clnet_status status = cn_numbers_find(network, array, numbers, &numbers);
    if (status == CLNET_OK && numbers.kind != CN_NUMBERS_ARRAY)
        status = CN_FAIL(CLNET_ERROR_INPUT, "a choice must be made from an array");
    numbers.kind = CN_NUMBERS_CHOICE;
    return add(network, status, numbers);
}

// ---- Use

clnet_status cn_numbers_find(const clnet_network *network, clnet_numbers id, cn_numbers fallback,
                             cn_numbers *numbers) {
    if (id < 0 || id > network->numbers.count)
        return CN_FAIL(CLNET_ERROR_INPUT, "%d is no clnet_numbers of this network", id);
    *numbers = id ? network->numbers.items[id - 1] : fallback;
    return CLNET_OK;
}

clnet_status cn_numbers_check(const cn_numbers *numbers, const cn_shape *shape) {
    const cn_shape *given = &numbers->shape;
    int64_t columns = shape->rank > 1 ? shape->dims[1] : 1;
    int64_t given_columns = given->rank > 1 ? given->dims[1] : 1;
    if (numbers->kind == CN_NUMBERS_ARRAY &&
        (given->dims[0] != shape->dims[0] || given_columns != columns))
        return CN_FAIL(CLNET_ERROR_INPUT, "the shape is %s, but must be %s",
                       cn_shape_phrase(given).text, cn_shape_phrase(shape).text);
    if (numbers->kind == CN_NUMBERS_CHOICE && given->rank > 1 && given_columns != columns)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "the rows to choose from have %" PRId64 " elements, but must have %" PRId64,
                       given_columns, columns);
    return CLNET_OK;
}

cn_draw_key cn_draw_key_for(uint64_t seed, const char *part, const char *purpose) {
    uint64_t stream = XXH3_64bits(part, strlen(part));
    return (cn_draw_key){seed, XXH3_64bits_withSeed(purpose, strlen(purpose), stream)};
}

double cn_draw(cn_draw_key key, clnet_distribution distribution, int64_t index) {
    philox4x32_ctr_t counter = {{(uint32_t)index, (uint32_t)((uint64_t)index >> 32),
                                 (uint32_t)key.stream, (uint32_t)(key.stream >> 32)}};
    philox4x32_ctr_t words =
        philox4x32(counter, ((philox4x32_key_t){{(uint32_t)key.seed, (uint32_t)(key.seed >> 32)}}));
    double uniform = (words.v[0] + 0.5) * 0x1p-32;
    if (distribution == CLNET_UNIFORM)
        return uniform;
    return sqrt(-2 * log(uniform)) * cos(2 * M_PI * 0x1p-32 * words.v[1]);
}

static double chosen(const cn_numbers *numbers, cn_draw_key key, int64_t index, int64_t column) {
    int64_t row = (int64_t)(cn_draw(key, CLNET_UNIFORM, index) * (double)numbers->shape.dims[0]);
    return numbers->data[numbers->shape.rank > 1 ? row * numbers->shape.dims[1] + column : row];
}

double cn_numbers_element(const cn_numbers *numbers, cn_draw_key key, int64_t row, int64_t column,
                          int64_t columns) {
    int64_t index = row * columns + column;
    switch (numbers->kind) {
    case CN_NUMBERS_ARRAY: return numbers->data[index];
    case CN_NUMBERS_UNIFORM:
        return numbers->offset + numbers->scale * cn_draw(key, CLNET_UNIFORM, index);
    case CN_NUMBERS_NORMAL:
        return numbers->offset + numbers->scale * cn_draw(key, CLNET_NORMAL, index);
    case CN_NUMBERS_CHOICE:
        return chosen(numbers, key, numbers->shape.rank > 1 ? row : index, column);
    default: return numbers->offset;
    }
}

// A coordinate in [0, 1) of one of a sequence of points. The first few axes advance by irrational
// steps from a random start, which covers the cube more evenly than independent draws, and so
// gives better decoders. With many axes there is nothing to gain.
static double spread_coordinate(cn_draw_key key, int64_t point, int64_t axis, int64_t axes) {
    // For n axes, the root above 1 of x^(n + 1) = x + 1.
    static const double ratios[] = {1.6180339887498949, 1.3247179572447460, 1.2207440846057596,
                                    1.1673039782614187, 1.1347241384015194, 1.1127756842787055};
    if (axes > CN_COUNT(ratios))
        return cn_draw(key, CLNET_UNIFORM, point * axes + axis);
    double stride = pow(ratios[axes - 1], -(double)(axis + 1));
    return fmod(cn_draw(key, CLNET_UNIFORM, axis) + (double)point * stride, 1);
}

// A sphere in k dimensions is a circle beside a sphere in k - 2, whose radius r has a uniform
// r^(k - 2). Leaving out the first circle of a sphere in k + 2 dimensions gives a ball in k.
static void write_round_point(cn_draw_key key, bool ball, int64_t point, int64_t dimensions,
                              double *values) {
    int64_t axes = ball ? dimensions : cn_max(dimensions - 1, 1);
    int64_t axis = 0;
    double radius = 1;
    if (!ball && dimensions == 1)
        radius = spread_coordinate(key, point, 0, axes) < 0.5 ? -1 : 1;
    for (int64_t left = ball ? dimensions + 2 : dimensions; left > 1; left -= 2) {
        double inner = 0;
        if (left > 2) {
            double u = spread_coordinate(key, point, axis++, axes);
            inner = left == 3 ? 2 * u - 1 : pow(u, 1 / (double)(left - 2));
        }
        if (left <= dimensions) {
            double angle = 2 * M_PI * spread_coordinate(key, point, axis++, axes);
            double outer = radius * sqrt(1 - inner * inner);
            values[left - 1] = outer * cos(angle);
            values[left - 2] = outer * sin(angle);
        }
        radius *= inner;
    }
    if (dimensions % 2 == 1)
        values[0] = radius;
}

void cn_numbers_write(const cn_numbers *numbers, cn_draw_key key, int64_t rows, int64_t columns,
                      double *values) {
    bool ball = numbers->kind == CN_NUMBERS_BALL;
    for (int64_t row = 0; row < rows; row++, values += columns) {
        if (ball || numbers->kind == CN_NUMBERS_SPHERE)
            write_round_point(key, ball, row, columns, values);
        else
            for (int64_t column = 0; column < columns; column++)
                values[column] = cn_numbers_element(numbers, key, row, column, columns);
    }
}
