// A spiking network as it was described. Nothing here is checked until it is lowered.
#ifndef CN_FRONT_NETWORK_H
#define CN_FRONT_NETWORK_H

#include "base/arena.h"
#include "graph/shape.h"

#include <clnet/network.h>

typedef enum {
    CN_NUMBERS_SCALAR,
    CN_NUMBERS_FILL,
    CN_NUMBERS_ARRAY,
    CN_NUMBERS_UNIFORM,
    CN_NUMBERS_NORMAL,
    CN_NUMBERS_CHOICE,
    CN_NUMBERS_SPHERE, // rows spread evenly over the unit sphere
    CN_NUMBERS_BALL,   // likewise, inside it
} cn_numbers_kind;

typedef struct {
    cn_numbers_kind kind;
    double offset; // the value, the low end or the mean
    double scale;  // the width or the deviation
    cn_shape shape;
    const double *data;
} cn_numbers;

typedef struct {
    clnet_learning given;
    int latest_connection; // which is meant where `given` names none
} cn_learning;

struct clnet_network {
    cn_arena arena;
    const char *source;   // the file's path, or NULL
    cn_names array_files; // that its numbers were read from
    double dt;
    CN_LIST(clnet_parameter) parameters;
    CN_LIST(cn_numbers) numbers; // id k is item k - 1
    CN_LIST(clnet_neuron_type) neuron_types;
    CN_LIST(clnet_rule_type) rule_types;
    CN_LIST(clnet_network_input) inputs;
    CN_LIST(clnet_node) nodes;
    CN_LIST(clnet_population) populations;
    CN_LIST(clnet_connection) connections;
    CN_LIST(cn_learning) learning;
    CN_LIST(clnet_network_probe) probes;
    const clnet_probe_info *probe_info; // set by a check, and cleared by any change
    cn_first_error error;
};

// The builders' first error, without checking the network as a whole.
clnet_status cn_network_status(const clnet_network *network);

// Keeps `status` and this thread's message, if it is the first failure. True for CLNET_OK.
bool cn_network_keep(clnet_network *network, clnet_status status);

// Whether a builder may go ahead.
bool cn_network_begin_change(clnet_network *network);

// Checks a list of parameters, and replaces it with the network's own copy.
void cn_network_own_parameters(clnet_network *network, int count,
                               const clnet_parameter **parameters);

// As clnet_numbers_array, for data that already lies in the network's arena. With NULL data the
// network can be checked, but not built.
clnet_numbers cn_numbers_adopt(clnet_network *network, cn_shape shape, const double *data);

// The numbers behind an id, or `fallback` for the id 0.
clnet_status cn_numbers_find(const clnet_network *network, clnet_numbers id, cn_numbers fallback,
                             cn_numbers *numbers);

static inline bool cn_numbers_are_drawn(const cn_numbers *numbers) {
    return numbers->kind >= CN_NUMBERS_UNIFORM;
}

// Whether the numbers can fill a vector or matrix of that shape.
clnet_status cn_numbers_check(const cn_numbers *numbers, const cn_shape *shape);

// One element of that vector or matrix. Not for spheres and balls, which come a row at a time.
typedef struct {
    uint64_t seed;
    uint64_t stream;
} cn_draw_key;

double cn_numbers_element(const cn_numbers *numbers, cn_draw_key key, int64_t row, int64_t column,
                          int64_t columns);

// The whole of it, row by row.
void cn_numbers_write(const cn_numbers *numbers, cn_draw_key key, int64_t rows, int64_t columns,
                      double *values);

// Each part's draws depend on its own name alone, so editing one part leaves the others alike.
cn_draw_key cn_draw_key_for(uint64_t seed, const char *part, const char *purpose);

// Draw number `index` of a key.
double cn_draw(cn_draw_key key, clnet_distribution distribution, int64_t index);

#endif
