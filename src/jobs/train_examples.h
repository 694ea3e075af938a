// From the stored examples of a data set to what a model takes, for training and evaluation alike.
#ifndef CN_JOBS_TRAIN_EXAMPLES_H
#define CN_JOBS_TRAIN_EXAMPLES_H

#include "front/model.h"
#include "io/dataset.h"

enum { CN_CHANNELS, CN_HEIGHT, CN_WIDTH, CN_IMAGE_AXES };

// Where the pixels of an image lie in a row of elements.
typedef struct {
    int64_t size[CN_IMAGE_AXES];
    bool channels_last;
} cn_image;

// How a stored example becomes a model's input.
typedef struct {
    bool is_image; // if not, the elements are taken as they lie
    cn_image stored;
    cn_image taken;
} cn_example_fit;

// Fails, naming both shapes, unless the examples suit the model.
clnet_status cn_examples_fit(const clnet_model *model, const cn_examples *part,
                             cn_example_fit *fit);

// The same, and also that the targets suit the model and the loss. The values may be NULL.
clnet_status cn_examples_check(const clnet_model *model, const cn_examples *part, clnet_loss loss);

// Fails if the data names its features or classes otherwise than the model does, or in another
// order.
clnet_status cn_data_check_legend(const clnet_model *model, const clnet_data *data);

// Whether the targets are class numbers, and not one number for each output.
bool cn_has_class_numbers(const clnet_model *model, const cn_examples *part);

// `scale` or, if that is 0, the model's, or else 1/255 for 8-bit examples and 1 for others.
double cn_examples_scale(const clnet_model *model, const cn_examples *part, double scale);

// Turns `raw`, [examples, elements] in the type of the part, into the input of cn_model_apply:
// scaled as cn_examples_scale says, in the model's order of axes, and cropped at the centre.
clnet_value cn_prepare_examples(clnet_graph *graph, const clnet_model *model,
                                const cn_examples *part, clnet_value raw, double scale);

// The same for training, with the model's random crops and flips.
clnet_value cn_augment_examples(clnet_graph *graph, const clnet_model *model,
                                const cn_examples *part, clnet_value raw, double scale);

#endif
