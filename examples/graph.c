// Describes a step as a graph, a lowpass filter, and runs it on the device.
#include <clnet/clnet.h>

#include <math.h>
#include <stdio.h>

enum { SIZE = 100, STEPS = 10 };

static clnet_status filter(clnet_device *device, const float *input, float *output) {
    clnet_graph *g = clnet_graph_create();
    clnet_value x = clnet_input(g, "x", CLNET_F32, 1, (int64_t[]){SIZE});
    clnet_value y = clnet_state(g, "y", CLNET_F32, 1, (int64_t[]){SIZE}, NULL);
    clnet_binding names[] = {{"x", x}, {"y", y}};
    clnet_set_next(g, y, clnet_map(g, "y + 0.18 * (x - y)", 2, names));

    clnet_session *session = NULL;
    clnet_status status = clnet_session_create(device, g, NULL, &session);
    if (status == CLNET_OK)
        status = clnet_session_write(session, "x", input, SIZE * sizeof *input);
    if (status == CLNET_OK)
        status = clnet_session_run(session, STEPS, NULL);
    if (status == CLNET_OK)
        status = clnet_session_read(session, "y", output, SIZE * sizeof *output);
    clnet_session_destroy(session);
    clnet_graph_destroy(g);
    return status;
}

int main(void) {
    float input[SIZE];
    float output[SIZE];
    for (int i = 0; i < SIZE; i++)
        input[i] = (float)i;
    clnet_device *device = NULL;
    clnet_status status = clnet_device_create(NULL, NULL, &device);
    if (status == CLNET_OK)
        status = filter(device, input, output);
    clnet_device_destroy(device);
    if (status != CLNET_OK) {
        (void)fprintf(stderr, "%s\n", clnet_last_error());
        return 1;
    }
    double expected = 99 * (1 - pow(1 - 0.18, STEPS));
    printf("after %d steps y[99] is %.3f; the closed form gives %.3f\n", STEPS, output[99],
           expected);
    return fabs(output[99] - expected) < 1e-3 ? 0 : 1;
}
