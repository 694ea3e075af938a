// Reads the names that a model keeps of the table that it was trained on.
#include "io/json_model.h"

#include <inttypes.h>

// The document's product is the model.
static clnet_status read_name(cn_document *document, json_t *json, void *place) {
    clnet_model *model = document->product;
    const char **name = place;
    CN_TRY(cn_json_text(document, json, name));
    *name = cn_arena_string(&model->arena, *name);
    return *name ? CLNET_OK : CLNET_ERROR_MEMORY;
}

static clnet_status read_names(cn_document *document, json_t *json, void *place) {
    clnet_model *model = document->product;
    if (!json_is_array(json))
        return cn_json_unexpected(json, "a list of names");
    for (size_t i = 0; i < json_array_size(json); i++) {
        const char *name = NULL;
        CN_TRY(read_name(document, json_array_get(json, i), &name));
        CN_TRY(CN_PUSH(&model->arena, *(cn_names *)place, name));
    }
    return CLNET_OK;
}

void cn_legend_fields(clnet_model *model, cn_json_field fields[CN_LEGEND_FIELDS]) {
    cn_legend *legend = &model->legend;
    fields[0] = (cn_json_field){"features", read_names, &legend->features, false};
    fields[1] = (cn_json_field){"target", read_name, &legend->target, false};
    fields[2] = (cn_json_field){"target_place", cn_json_count, &legend->target_place, false};
    fields[3] = (cn_json_field){"classes", read_names, &legend->classes, false};
}

clnet_status cn_model_check_legend(const clnet_model *model) {
    const cn_legend *legend = &model->legend;
    int64_t inputs = cn_shape_elements(&model->input);
    if (legend->features.count > 0 && legend->features.count != inputs)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "features: there are %d names, but the model has %" PRId64 " inputs",
                       legend->features.count, inputs);
    if (legend->classes.count > 0 &&
        (legend->classes.count != model->outputs || model->outputs < 2))
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "classes: there are %d names for the model's %" PRId64
                       " outputs, but each of at least 2 classes needs one",
                       legend->classes.count, model->outputs);
    return cn_error_at(cn_class_names_check(&legend->classes), "classes");
}

clnet_status cn_model_read_legend(clnet_model *model, const char *text) {
    cn_json_field fields[CN_LEGEND_FIELDS];
    cn_legend_fields(model, fields);
    model->legend = (cn_legend){0};
    CN_TRY(cn_model_read_fields(model, text, CN_LEGEND_FIELDS, fields));
    return cn_model_check_legend(model);
}
