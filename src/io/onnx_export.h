// A model of layers as a new ONNX file. See docs/onnx.md.
#ifndef CN_IO_ONNX_EXPORT_H
#define CN_IO_ONNX_EXPORT_H

#include "front/model.h"

// Fails, naming the layer, if ONNX cannot hold the model. It need have no weights yet.
clnet_status cn_onnx_check_export(const clnet_model *model);

clnet_status cn_onnx_export(const clnet_model *model, const char *path);

#endif
