// Saving a whole model, in the form that its source and the file's name call for.
#include "base/warning.h"
#include "io/file.h"
#include "io/json_model.h"
#include "io/onnx_export.h"
#include "io/weights.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define JSON_ENDING ".json"

// Not NAME.npz, which is a likely name for the data.
static clnet_status weights_beside(const char *path, char **weights) {
    return cn_path_format(weights, "%.*s.weights.npz", (int)(strlen(path) - strlen(JSON_ENDING)),
                          path);
}

static clnet_status text_naming(const clnet_model *model, const char *weights, char **text) {
    const char *slash = weights ? strrchr(weights, '/') : NULL;
    return cn_model_text(model, slash ? slash + 1 : weights, text);
}

static clnet_status check_form(const clnet_model *model, const char *path) {
    CN_TRY(clnet_model_status(model));
    if (!path)
        return CN_FAIL(CLNET_ERROR_INPUT, "the path to save the model to is NULL");
    if (cn_path_ends_with(path, ".csv") || cn_path_ends_with(path, ".tsv"))
        return CN_FAIL(
            CLNET_ERROR_INPUT,
            "%s: what is saved is a model, not a table; name a file that ends in .onnx%s", path,
            model->imported.source ? "" : ", .json or .npz");
    if (model->imported.source && cn_path_ends_with(path, JSON_ENDING))
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: a model from ONNX is saved as ONNX; name a file that ends in .onnx",
                       path);
    if (!model->imported.source && cn_path_ends_with(path, ".onnx"))
        CN_TRY(cn_error_at(cn_onnx_check_export(model), "%s", path));
    if (model->imported.source && cn_paths_have(&model->weight_files, path) &&
        !cn_path_ends_with(path, ".npz"))
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: it holds the model's weights, as external data; name another file",
                       path);
    if (model->parameters.count == 0 && !model->imported.source)
        return CN_FAIL(CLNET_ERROR_INPUT, "the model has no layer with weights to save");
    return CLNET_OK;
}

clnet_status clnet_model_check_save(const clnet_model *model, const char *path) {
    CN_TRY(check_form(model, path));
    CN_TRY(cn_output_check(path));
    if (!cn_path_ends_with(path, JSON_ENDING))
        return CLNET_OK;
    char *weights = NULL;
    char *text = NULL;
    CN_TRY(weights_beside(path, &weights));
    clnet_status status = cn_output_check(weights);
    if (status == CLNET_OK)
        status = cn_error_at(text_naming(model, weights, &text), "%s", path);
    clnet_text_destroy(text);
    free(weights);
    return status;
}

// The text reaches the disk first, so a full disk cannot leave new weights beside the old layers.
static clnet_status write_pair(const clnet_model *model, const char *path, const char *weights,
                               const char *text) {
    cn_output output = {0};
    CN_TRY(cn_output_open(&output, path));
    clnet_status status = cn_output_write(&output, text, strlen(text));
    if (status == CLNET_OK && fflush(output.stream) != 0)
        status = CN_FAIL(CLNET_ERROR_IO, "%s: cannot write: %s", path, cn_errno_phrase(errno).text);
    if (status == CLNET_OK)
        status = clnet_model_save_weights(model, weights);
    if (status == CLNET_OK)
        status = cn_output_commit(&output);
    cn_output_abandon(&output);
    return status;
}

static clnet_status save_pair(const clnet_model *model, const char *path) {
    char *weights = NULL;
    char *text = NULL;
    CN_TRY(weights_beside(path, &weights));
    clnet_status status = cn_error_at(text_naming(model, weights, &text), "%s", path);
    if (status == CLNET_OK)
        status = write_pair(model, path, weights, text);
    clnet_text_destroy(text);
    free(weights);
    return status;
}

// Whatever keeps the layers out of the archive, the weights are still worth saving.
static clnet_status save_archive(const clnet_model *model, const char *path) {
    char *text = NULL;
    if (cn_model_text(model, NULL, &text) != CLNET_OK)
        cn_warn("%s will hold only the weights, since %s", path, clnet_last_error());
    bool fits = text && strlen(text) <= UINT16_MAX;
    if (text && !fits && model->legend.features.count > 0) {
        cn_warn("%s will lack the features' names, which take over 64 KiB; a file that ends in "
                ".json would hold them",
                path);
        clnet_model unnamed = *model;
        unnamed.legend.features = (cn_names){0};
        clnet_text_destroy(text);
        return save_archive(&unnamed, path);
    }
    if (text && !fits)
        cn_warn("%s will hold only the weights, since the layers take over 64 KiB; a file that "
                "ends in .json would hold both",
                path);
    clnet_status status = cn_weights_write(model, path, fits ? text : NULL);
    clnet_text_destroy(text);
    return status;
}

clnet_status clnet_model_save(const clnet_model *model, const char *path) {
    CN_TRY(check_form(model, path));
    if (!model->imported.source && cn_path_ends_with(path, ".onnx"))
        return cn_onnx_export(model, path);
    if (!model->imported.source)
        return (cn_path_ends_with(path, JSON_ENDING) ? save_pair : save_archive)(model, path);
    return cn_path_ends_with(path, ".npz")
               ? clnet_model_save_weights(model, path)
               : model->imported.save(model->imported.source, model, path);
}
