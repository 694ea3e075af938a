// The parts of a network's file that a model's file may have too.
#ifndef CN_IO_JSON_NETWORK_H
#define CN_IO_JSON_NETWORK_H

#include "io/json_document.h"

// A const char *, from text or a list of lines.
clnet_status cn_json_statements(cn_document *document, json_t *json, void *place);

// A cn_parameters, from an object of numbers.
clnet_status cn_json_parameters(cn_document *document, json_t *json, void *place);

// Adds a neuron type to the document's product, which is a network.
clnet_status cn_json_neuron_type(cn_document *document, json_t *json);

#endif
