// An ONNX file behind a clnet_model.
#ifndef CN_IO_ONNX_IMPORT_H
#define CN_IO_ONNX_IMPORT_H

#include "io/onnx_model.h"

// Keys of a model's metadata.
#define CN_ONNX_SETTINGS_KEY "clnet"
#define CN_ONNX_LEGEND_KEY "clnet.legend"
#define CN_ONNX_STANDARDISED_KEY "clnet.standardised"

// Gives weights that an exporter merged an initializer each. Call it before cn_onnx_resolve.
clnet_status cn_onnx_untie(cn_onnx *onnx);

// The parameters that PyTorch's newer exporter says the network has. Empty for other files.
clnet_status cn_onnx_declared_parameters(cn_onnx *onnx, cn_names *names);

// `stem`, or if `taken` has that, the stem and a number. It is added there. NULL without memory.
char *cn_onnx_fresh_name(cn_arena *arena, cn_index *taken, const char *stem);

// Writes the file with the model's values. It is one file unless that would exceed `most_bytes`.
clnet_status cn_onnx_save(const cn_onnx *onnx, const clnet_model *model, const char *path,
                          size_t most_bytes);

#endif
