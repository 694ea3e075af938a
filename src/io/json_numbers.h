// Readers of a network's clnet_numbers. The document's product is the network.
#ifndef CN_IO_JSON_NUMBERS_H
#define CN_IO_JSON_NUMBERS_H

#include "io/json_document.h"

// A number, a list, a list of lists, a distribution or an array in a file.
clnet_status cn_json_numbers(cn_document *document, json_t *json, void *place);

// The same, except that text is a file's path.
clnet_status cn_json_data(cn_document *document, json_t *json, void *place);

// Whether skimming has left some arrays without their data.
bool cn_json_has_skipped_arrays(const cn_document *document);

#endif
