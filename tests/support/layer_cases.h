// Small models that between them use every kind of layer, and a way to put one in a graph.
#ifndef TESTS_SUPPORT_LAYER_CASES_H
#define TESTS_SUPPORT_LAYER_CASES_H

#include "front/model.h"
#include "support/networks.h"

// As whole_json takes it. NULL past the last.
const char *layer_case(int index);

// These fail the test unless the model is valid.
clnet_model *model_from(const char *keys);
clnet_model *loaded_model(const char *path);

// A model of one layer, which need have no weights.
clnet_model *model_of_layer(const char *input, const char *layer);

// Sets every parameter to draws from [-1, 1), and statistics to draws from [0.5, 1.5).
void draw_parameters(clnet_model *model, uint64_t seed);

typedef struct {
    clnet_model *model;
    clnet_graph *graph;
    const clnet_value *states;
    clnet_value x; // the state "x"
    clnet_value y;
} applied_model;

// Takes over the model. NULL `x` gives draws from [-1, 1).
applied_model apply_model(clnet_model *model, cn_model_mode mode, int64_t examples, const float *x);
void applied_model_destroy(applied_model *applied);

// A sum of the outputs in which each has a weight of its own.
clnet_value weighted_sum(const applied_model *applied);

#endif
