// The settings of a run, as its checkpoints hold them. Their names and forms are in users' files.
#include "io/file.h"
#include "io/json_model.h"
#include "jobs/train_examples.h"
#include "jobs/train_run.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

static uint64_t with_shape(uint64_t digest, const cn_shape *shape) {
    return cn_digest(digest, shape->dims, (size_t)shape->rank * sizeof *shape->dims);
}

static uint64_t with_text(uint64_t digest, const char *text) {
    return cn_digest(digest, text, strlen(text) + 1);
}

static uint64_t with_array(uint64_t digest, const cn_array *array) {
    digest = with_shape(with_text(digest, cn_type_name(array->type)), &array->shape);
    return cn_digest(digest, array->data, (size_t)(array->shape.dims[0] * cn_example_bytes(array)));
}

// One that is off is left out, so that it reads as "not set".
static void add_if_set(cn_settings *settings, const char *name, double value) {
    if (value != 0)
        cn_settings_add_number(settings, name, value);
}

static void add_switch(cn_settings *settings, const char *name, bool on) {
    cn_settings_add(settings, name, "%s", on ? "on" : "off");
}

static void add_optimizer(const clnet_train_options *options, cn_settings *settings) {
    clnet_rate_schedule schedule = options->rate_schedule;
    cn_settings_add(settings, "the optimizer", "%s", cn_optimizer_name(options->optimizer));
    cn_settings_add_number(settings, "the learning rate", options->learning_rate);
    add_if_set(settings, "the momentum", options->momentum);
    add_if_set(settings, "the weight decay", options->weight_decay);
    add_if_set(settings, "the norm to clip at", options->clip_norm);
    cn_settings_add(settings, "the learning-rate schedule", "%s", cn_rate_schedule_name(schedule));
    add_if_set(settings, "the warm-up", (double)options->warmup_steps);
    if (schedule == CLNET_RATE_STEP || schedule == CLNET_RATE_EXPONENTIAL) {
        cn_settings_add_number(settings, "the rate's decay", options->rate_decay);
        cn_settings_add_number(settings, "the rate's period", (double)options->rate_period);
    } else if (schedule != CLNET_RATE_CONSTANT) {
        cn_settings_add_number(settings, "the number of epochs that the schedule spans",
                               (double)options->epochs);
    }
}

static void add_data(const cn_training *training, cn_settings *settings) {
    const clnet_model *model = &training->model;
    const cn_preparation *wanted = &model->preparation;
    add_if_set(settings, "the validation share", training->options.validation);
    for (const cn_train_pass *pass = training->passes; pass < training->passes + CN_PASS_COUNT;
         pass++)
        if (pass->steps > 0)
            cn_settings_add_digest(settings, cn_phrase_of("the %s data", pass->name).text,
                                   with_array(with_array(0, &pass->examples.x), &pass->examples.y));
    cn_settings_add_number(
        settings, "the scale",
        cn_examples_scale(model, &training->passes[CN_TRAINING_PASS].examples, 0));
    add_switch(settings, "shuffling", !training->options.no_shuffle);
    add_switch(settings, "flipping", wanted->flip);
    add_if_set(settings, "the padding", (double)wanted->pad);
    add_switch(settings, "standardising", wanted->mean || wanted->standardises_itself);
}

static clnet_status digest_layers(const clnet_model *model, uint64_t *digest) {
    clnet_model bare = *model; // without what has a setting of its own
    bare.scale = 0;
    bare.loss = CLNET_LOSS_DEFAULT;
    bare.legend = (cn_legend){0};
    bare.preparation = (cn_preparation){0};
    char *text = NULL;
    CN_TRY(cn_model_text(&bare, NULL, &text));
    *digest = with_text(0, text);
    clnet_text_destroy(text);
    return CLNET_OK;
}

// A pipe cannot be read again, so a model from one is known only by its parameters.
static clnet_status digest_file(const char *path, uint64_t *digest) {
    struct stat facts;
    if (!path || (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode)))
        return CLNET_OK;
    FILE *stream = fopen(path, "rbe");
    unsigned char chunk[1 << 14];
    for (size_t bytes = sizeof chunk; stream && bytes == sizeof chunk;) {
        bytes = fread(chunk, 1, sizeof chunk, stream);
        *digest = cn_digest(*digest, chunk, bytes);
    }
    clnet_status status = stream && !ferror(stream)
                              ? CLNET_OK
                              : CN_FAIL(cn_errno_status(CLNET_ERROR_INPUT),
                                        "%s: cannot read it again, for the checkpoint: %s", path,
                                        cn_errno_phrase(errno).text);
    if (stream)
        (void)fclose(stream);
    return status;
}

static clnet_status add_model(const cn_training *training, cn_settings *settings) {
    const clnet_model *model = &training->model;
    uint64_t digest = 0;
    CN_TRY(model->imported.source ? digest_file(model->source, &digest)
                                  : digest_layers(model, &digest));
    uint64_t frozen = 0;
    for (int i = 0; i < model->parameters.count; i++) {
        const cn_parameter *own = &model->parameters.items[i];
        digest = with_shape(with_text(digest, own->name), &own->shape);
        frozen = training->frozen[i] ? with_text(frozen, own->name) : frozen;
    }
    cn_settings_add_digest(settings, "the model", digest);
    cn_settings_add_digest(settings, "the list of frozen parameters", frozen);
    return CLNET_OK;
}

clnet_status cn_train_settings(const cn_training *training, cn_settings *settings) {
    const clnet_train_options *options = &training->options;
    cn_settings_add(settings, "the kind of run", "training");
    CN_TRY(add_model(training, settings));
    add_data(training, settings);
    cn_settings_add(settings, "the seed", "%" PRIu64, options->seed);
    cn_settings_add(settings, "the batch", "%" PRId64, options->batch);
    cn_settings_add(settings, "the loss", "%s", cn_loss_name(options->loss));
    add_if_set(settings, "the patience", (double)options->patience);
    add_optimizer(options, settings);
    return CLNET_OK;
}

uint64_t cn_digest_weights(const clnet_model *model, const cn_weights *weights) {
    uint64_t digest = 0;
    for (int i = 0; i < model->parameters.count; i++) {
        const cn_parameter *parameter = &model->parameters.items[i];
        const float *values = weights ? weights->values[i] : parameter->values;
        if (values)
            digest = cn_digest(digest, values,
                               (size_t)cn_shape_elements(&parameter->shape) * sizeof *values);
    }
    return digest;
}
