// Lets the library link until src/graph defines these. Delete it then.
#include "graph/build.h"

__attribute__((weak)) clnet_value clnet_conv(clnet_graph *graph, clnet_value x, clnet_value weights,
                                             const clnet_window *window) {
    (void)x, (void)weights, (void)window;
    return cn_graph_fail(graph, "convolutions are not built yet");
}

__attribute__((weak)) clnet_value clnet_pool(clnet_graph *graph, clnet_pooling pooling,
                                             clnet_value x, const clnet_window *window) {
    (void)pooling, (void)x, (void)window;
    return cn_graph_fail(graph, "pools are not built yet");
}

__attribute__((weak)) clnet_value cn_pad(clnet_graph *graph, clnet_value x, int axis,
                                         int64_t before, int64_t after, double fill) {
    (void)x, (void)axis, (void)before, (void)after, (void)fill;
    return cn_graph_fail(graph, "padding is not built yet");
}
