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

// Likewise the legend, whose names are left as UTF-8. Reading checks it against the model.
clnet_status cn_model_legend_text(const clnet_model *model, char **text);
clnet_status cn_model_read_legend(clnet_model *model, const char *text);

// ---- Between the readers

clnet_status cn_model_read_fields(clnet_model *model, const char *text, int count,
                                  const cn_json_field *fields);

enum { CN_LEGEND_FIELDS = 4 };

void cn_legend_fields(clnet_model *model, cn_json_field fields[CN_LEGEND_FIELDS]);
clnet_status cn_model_check_legend(const clnet_model *model);

#endif
