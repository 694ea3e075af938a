// Runs a page's C fragments with a small classifier, its data, and two sessions of one filter.
#include "fragments.h"

int main(void) {
    clnet_graph *g = clnet_graph_create();
    clnet_value x = clnet_input(g, "x", CLNET_F32, 1, (int64_t[]){100});
    clnet_value y = clnet_state(g, "y", CLNET_F32, 1, (int64_t[]){100}, NULL);
    clnet_set_next(g, y, clnet_map(g, "(x + y) / 2", 2, (clnet_binding[]){{"x", x}, {"y", y}}));
    clnet_probe(g, "y", y);

    clnet_device *device = NULL;
    clnet_model *model = NULL;
    clnet_data *data = NULL;
    clnet_session *session = NULL;
    clnet_session *other = NULL;
    if (clnet_device_create(NULL, NULL, &device) == CLNET_OK &&
        clnet_model_load("model.json", 0, NULL, &model) == CLNET_OK &&
        clnet_data_load("iris.csv", NULL, &data) == CLNET_OK &&
        clnet_session_create(device, g, NULL, &session) == CLNET_OK &&
        clnet_session_create(device, g, NULL, &other) == CLNET_OK)
        run_fragments(device, model, data, session, other);

    // A fragment may ignore a status, but the message stays.
    (void)fputs(clnet_last_error(), stderr);
    const bool failed = clnet_last_error()[0] != '\0';
    clnet_session_destroy(other);
    clnet_session_destroy(session);
    clnet_data_destroy(data);
    clnet_model_destroy(model);
    clnet_device_destroy(device);
    clnet_graph_destroy(g);
    return failed;
}
