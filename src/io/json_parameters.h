// A document's named numbers, and expressions of them.
#ifndef CN_IO_JSON_PARAMETERS_H
#define CN_IO_JSON_PARAMETERS_H

#include "io/json_document.h"

// Works out those under "parameters". Each override is "NAME=VALUE".
clnet_status cn_json_read_parameters(cn_document *document, int override_count,
                                     const char *const *overrides);

// For any object of parameters, a type's or a population's too.
clnet_status cn_json_check_parameter_count(const json_t *parameters);

// Fails unless the result is finite.
clnet_status cn_json_evaluate(const cn_document *document, const char *text, double *value);

#endif
