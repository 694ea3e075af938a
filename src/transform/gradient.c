// The walk from a loss back to its targets. Ids are in order of use, so it needs no recursion.
#include "transform/gradient.h"

#include "graph/scan.h"

#include <stdlib.h>

static bool check_differentiable(clnet_graph *graph, clnet_value value, bool is_target) {
    const cn_node *node = cn_operand(graph, value);
    if (node && !cn_type_is_float(node->type))
        return cn_graph_fail(graph, "value %d is %s, and only f32 and f64 have gradients", value,
                             cn_type_name(node->type));
    if (node && node->turn)
        return cn_graph_fail(
            graph, "value %d is inside a scan, and gradients are only taken from outside", value);
    // The builders see through these, so some of their uses would be missed.
    if (node && is_target &&
        (node->op == CN_VIEW || node->op == CN_RESHAPE || node->op == CN_LITERAL))
        return cn_graph_fail(graph,
                             "value %d is a %s, which has no gradient of its own; ask for that of "
                             "its source, or build the loss on detach() of it and ask for that",
                             value, cn_node_op_name(node));
    return node != NULL;
}

bool cn_gradient_passes(const clnet_graph *graph, const cn_flow *flows, const cn_node *node,
                        int input) {
    return flows[node->inputs[input]].leads && cn_gradient_flows(graph, node, input);
}

void cn_gradient_label(clnet_graph *graph, const cn_node *node) {
    clnet_label(graph, cn_phrase_of("%s%sgradient", node->name, *node->name ? " " : "").text);
}

static void share_out(clnet_graph *graph, cn_flow *flows, clnet_value value) {
    const cn_node *node = cn_node_at(graph, value);
    cn_gradient_label(graph, node);
    cn_parts_passed passed = {0};
    for (int i = 0; i < node->input_count && cn_graph_ok(graph); i++) {
        if (!cn_gradient_passes(graph, flows, node, i))
            continue;
        clnet_value share = cn_gradient_rule(graph, value, i, flows[value].gradient, &passed);
        clnet_value *sum = &flows[node->inputs[i]].gradient;
        *sum = *sum == CLNET_NO_VALUE ? share : cn_binary(graph, CN_ADD, *sum, share);
    }
}

static void find_leads(const clnet_graph *graph, cn_flow *flows, clnet_value output) {
    for (clnet_value value = 1; value <= output; value++) {
        const cn_node *node = cn_node_at(graph, value);
        for (int i = 0; i < node->input_count; i++)
            flows[value].leads = flows[value].leads || cn_gradient_passes(graph, flows, node, i);
        // A carry also leads wherever its next value does, so its body needs another look.
        if (node->op == CN_SCAN && cn_scan_spread_leads(graph, flows, value))
            value = node->inputs[0];
    }
}

static void walk(clnet_graph *graph, cn_flow *flows, clnet_value output) {
    find_leads(graph, flows, output);
    const char *label = graph->label;
    for (clnet_value value = output; value > 0 && cn_graph_ok(graph); value--) {
        const cn_node *node = cn_node_at(graph, value);
        if (flows[value].gradient == CLNET_NO_VALUE || node->input_count == 0)
            continue;
        // The results of a scan are all shared out together, when the walk reaches the scan.
        if (node->op == CN_SCAN)
            cn_scan_share_out(graph, flows, value, output);
        else if (!cn_op_is_scan_result(node->op))
            share_out(graph, flows, value);
        else if (cn_gradient_passes(graph, flows, node, 1))
            flows[node->inputs[0]].gradient = flows[value].gradient;
    }
    graph->label = label;
}

static bool check_request(clnet_graph *graph, clnet_value output, int count,
                          const clnet_value *values, const clnet_value *gradients) {
    if (count < 0 || (count > 0 && (!values || !gradients)))
        return cn_graph_fail(graph, "gradients need arrays of %d values and results", count);
    for (int i = 0; i < count; i++)
        check_differentiable(graph, values[i], true);
    return check_differentiable(graph, output, false);
}

void cn_backpropagate(clnet_graph *graph, clnet_value output, clnet_value seed, int count,
                      const clnet_value *values, clnet_value *gradients) {
    cn_flow *flows = NULL;
    if (check_request(graph, output, count, values, gradients)) {
        flows = calloc((size_t)graph->nodes.count, sizeof *flows);
        cn_graph_keep(graph, flows ? CLNET_OK : CN_OUT_OF_MEMORY());
    }
    if (flows) {
        const cn_node *node = cn_node_at(graph, output);
        for (int i = 0; i < count; i++)
            flows[values[i]].leads = true;
        flows[output].gradient =
            cn_broadcast(graph, clnet_cast(graph, seed, node->type), node->shape);
        walk(graph, flows, output);
    }
    for (int i = 0; gradients && i < count; i++) {
        const cn_node *node = flows ? cn_operand(graph, values[i]) : NULL;
        gradients[i] = node ? flows[values[i]].gradient : CLNET_NO_VALUE;
        if (node && gradients[i] == CLNET_NO_VALUE)
            gradients[i] = cn_filled(graph, node->type, node->shape, 0);
    }
    free(flows);
}

void clnet_gradients(clnet_graph *graph, clnet_value loss, int count, const clnet_value *values,
                     clnet_value *gradients) {
    cn_backpropagate(graph, loss, clnet_scalar(graph, 1), count, values, gradients);
}
