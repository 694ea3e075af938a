// Models as JSON. docs/layers.md has the format.
#ifndef CN_IO_JSON_MODEL_H
#define CN_IO_JSON_MODEL_H

#include "front/model.h"
#include "io/json_document.h"

// Adds a layer to the document's product, which is a model.
clnet_status cn_json_layer(cn_document *document, json_t *json);

// The model's file, which names `weights` unless that is NULL. Free it with clnet_text_destroy.
clnet_status cn_model_text(const clnet_model *model, const char *weights, char **text);

// For other formats to carry: the scale, the loss and how images are cut, as a JSON object.
clnet_status cn_model_settings_text(const clnet_model *model, char **text);
clnet_status cn_model_read_settings(clnet_model *model, const char *text);

#endif
