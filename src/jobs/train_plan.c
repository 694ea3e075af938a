// The plan of a training run, with or without its data.
#include "jobs/train_setup.h"

#include "base/sized.h"

#include <string.h>

// One batch of data that has shapes but no values. Drops the options that only real data can meet.
static clnet_status stand_in_data(const clnet_model *model, clnet_train_options *given,
                                  clnet_data *data) {
    clnet_train_options options;
    CN_TRY(cn_train_options_read(model, given, &options));
    int64_t count = cn_min(options.batch, INT32_MAX);
    int64_t targets = options.loss == CLNET_LOSS_CROSS_ENTROPY ? 1 : model->outputs;
    given->validation = 0;
    given->patience = 0;
    given->crop = false;
    cn_shape examples = {model->input.rank + 1, {count}};
    memcpy(examples.dims + 1, model->input.dims, (size_t)model->input.rank * sizeof(int64_t));
    data->parts[CLNET_DATA_TRAIN] = (cn_examples){count,
                                                  {CLNET_U8, examples, NULL},
                                                  {CLNET_F32, CN_SHAPE(count, targets), NULL},
                                                  "examples",
                                                  "targets"};
    return CLNET_OK;
}

typedef struct {
    cn_training checked;
    clnet_plan_format format;
    char **text;
} plan_job;

// Of a team, the plan is that of the first device, with its share of the batch.
static clnet_status plan_on(cn_worker *worker, void *context) {
    const plan_job *job = context;
    if (!worker->is_caller)
        return CLNET_OK;
    const cn_training checked = cn_training_for(worker, &job->checked);
    cn_training training = checked;
    clnet_status status = cn_training_build_to_fit(&training, training.options.stream);
    clnet_session_options options = cn_training_session_options(&training);
    if (status == CLNET_OK)
        status = clnet_graph_plan(worker->device, training.graph, &options, job->format, job->text);
    if (cn_streaming_may_help(&training, status)) {
        status = cn_training_rebuild_to_stream(&training, &checked);
        if (status == CLNET_OK)
            status =
                clnet_graph_plan(worker->device, training.graph, &options, job->format, job->text);
    }
    clnet_graph_destroy(training.graph);
    return status;
}

static clnet_status check_and_plan(clnet_device *device, const clnet_model *model,
                                   const clnet_data *data, const clnet_train_options *options,
                                   clnet_plan_format format, char **text) {
    clnet_data stand_in = {0};
    plan_job job = {.format = format, .text = text};
    clnet_train_options full;
    CN_TRY(cn_sized_read(&full, sizeof full, options, "clnet_train_options"));
    if (!data)
        CN_TRY(stand_in_data(model, &full, &stand_in));
    CN_TRY(cn_training_check(&job.checked, model, data ? data : &stand_in, &full));
    return cn_team_run(device, plan_on, &job, NULL, NULL);
}

clnet_status clnet_train_plan(clnet_device *device, const clnet_model *model,
                              const clnet_data *data, const clnet_train_options *options,
                              clnet_plan_format format, char **text) {
    return cn_team_finish(device, check_and_plan(device, model, data, options, format, text));
}
