// A model's weights as an .npz.
#ifndef CN_IO_WEIGHTS_H
#define CN_IO_WEIGHTS_H

#include "front/model.h"

// As clnet_model_save_weights, with a comment on the archive unless that is NULL.
clnet_status cn_weights_write(const clnet_model *model, const char *path, const char *comment);

#endif
