// Learning rules. Their equations see this step's weights, and leave those of the next.
#include "front/network_lowering.h"

#include <string.h>

static clnet_status find_type(const clnet_network *network, cn_rule *rule) {
    const clnet_learning *given = rule->given;
    if (!given->rule)
        return CN_FAIL(CLNET_ERROR_INPUT, "it needs a \"rule\"");
    cn_suggestion suggestion = {.given = given->rule};
    int own = network->rule_types.count;
    int built_in = 0;
    const clnet_rule_type *built_ins = cn_builtin_rule_types(&built_in);
    for (int i = 0; i < own + built_in; i++) {
        rule->type = i < own ? &network->rule_types.items[i] : &built_ins[i - own];
        rule->settings = (cn_settings){network,
                                       i >= own,
                                       {rule->type->parameters, rule->type->parameter_count},
                                       {given->parameters, given->parameter_count}};
        if (strcmp(rule->type->name, given->rule) == 0)
            return CLNET_OK;
        cn_suggestion_consider(&suggestion, rule->type->name);
    }
    return CN_FAIL(CLNET_ERROR_INPUT, "no rule \"%s\"%s", given->rule,
                   cn_suggestion_phrase(&suggestion).text);
}

static clnet_status attach(cn_lowering *lowering, cn_connection *connection, cn_rule rule) {
    CN_TRY(find_type(lowering->network, &rule));
    CN_EACH (other, connection->rules)
        if (lowering->rules.items[*other].type == rule.type)
            return CN_FAIL(CLNET_ERROR_INPUT, "it has the rule \"%s\" twice", rule.type->name);
    connection->learned = connection->learned || rule.type->modifies == CLNET_MODIFIES_WEIGHTS;
    CN_TRY(CN_PUSH(&lowering->arena, connection->rules, lowering->rules.count));
    return CN_PUSH(&lowering->arena, lowering->rules, rule);
}

clnet_status cn_rule_find(cn_lowering *lowering, const cn_learning *learning, int index) {
    const char *name = learning->given.connection;
    cn_rule rule = {.given = &learning->given,
                    .connection =
                        name ? cn_index_find(&lowering->connection_names, name, strlen(name))
                             : learning->latest_connection};
    if (rule.connection < 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "learning[%d]: no connection \"%s\"", index,
                       name ? name : "");
    cn_connection *connection = &lowering->connections.items[rule.connection];
    return cn_error_at(attach(lowering, connection, rule), "%s: learning", connection->place);
}

static bool changes_encoders(const cn_rule *rule) {
    return rule->type->modifies == CLNET_MODIFIES_ENCODERS;
}

clnet_status cn_rule_declare(cn_lowering *lowering, cn_rule *rule) {
    const cn_connection *connection = &lowering->connections.items[rule->connection];
    const cn_end *to = &connection->to;
    if (to->kind == CN_END_RULE)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "a connection into a rule cannot learn; put a node between them");
    cn_unit *post = &lowering->units.items[to->index];
    rule->input_size = to->kind == CN_END_NEURONS ? post->size_in : to->selection.count;
    if (rule->type->input == CLNET_RULE_INPUT_SIGNAL)
        rule->input_size = 1;
    if (!changes_encoders(rule))
        return CLNET_OK;
    if (post->kind != CN_UNIT_POPULATION || to->kind != CN_END_VALUE || to->brackets ||
        connection->given->full_weights)
        return CN_FAIL(CLNET_ERROR_INPUT, "it changes encoders, so its connection must go to a "
                                          "whole population, without full_weights");
    if (post->encoders == post->first_encoders) {
        clnet_label(lowering->graph, post->name);
        post->encoders = clnet_state_from(
            lowering->graph, cn_phrase_of("%s.encoders", post->name).text, post->first_encoders);
    }
    return clnet_graph_status(lowering->graph);
}

// ---- The step

typedef struct {
    cn_lowering *lowering;
    cn_rule *rule;
    cn_connection *connection;
    cn_unit *post;
    const char *owner;
    clnet_value weights;
    cn_shape pre_shape; // so that it broadcasts over the weights
    cn_shape post_shape;
    cn_filter pre_filter;
    cn_filter post_filter;
    clnet_value pre_activity;
    clnet_value post_activity; // CLNET_NO_VALUE unless the weights reach neurons
    cn_state_variables states;
} rule_step;

static const char *input_name(const cn_rule *rule) {
    return rule->type->input == CLNET_RULE_INPUT_SIGNAL ? "signal" : "error";
}

static clnet_status sum_input(cn_lowering *lowering, cn_rule *rule) {
    clnet_graph *graph = lowering->graph;
    rule->input = cn_filled(graph, CLNET_F32, CN_SHAPE(rule->input_size), 0);
    CN_EACH (index, rule->incoming) {
        cn_connection *connection = &lowering->connections.items[*index];
        clnet_value part = CLNET_NO_VALUE;
        CN_TRY(cn_connection_deliver(lowering, connection, &part));
        rule->input =
            cn_binary(graph, CN_ADD, rule->input, cn_end_place(lowering, &connection->to, part));
    }
    return clnet_graph_status(graph);
}

// Of an array whose last axis is the post population's neurons, those that the weights reach.
static clnet_value reached_neurons(const rule_step *step, clnet_value x) {
    const cn_end *to = &step->connection->to;
    return to->kind == CN_END_NEURONS ? cn_end_take(step->lowering, to, x, -1) : x;
}

static void find_sides(rule_step *step) {
    const cn_connection *connection = step->connection;
    bool encoders = changes_encoders(step->rule);
    step->rule->pre_major = encoders || connection->pre_major;
    step->weights = encoders ? step->post->encoders : connection->weights;
    step->pre_activity = encoders ? step->post->input : connection->source;
    if (step->rule->pre_major)
        step->post_activity = reached_neurons(step, step->post->output);
    cn_shape shape = cn_shape_of(step->lowering->graph, step->weights);
    cn_shape down = CN_SHAPE(shape.dims[0], 1);
    cn_shape across = CN_SHAPE(shape.dims[1]);
    step->pre_shape = step->rule->pre_major ? down : across;
    step->post_shape = step->rule->pre_major ? across : down;
}

static void define_shaped(rule_step *step, const char *name, clnet_value value, cn_shape shape) {
    cn_scope_define(&step->rule->scope, name, cn_reshape(step->lowering->graph, value, shape),
                    CN_READ_ONLY);
}

static clnet_status define_fixed_names(rule_step *step) {
    clnet_graph *graph = step->lowering->graph;
    cn_scope *scope = &step->rule->scope;
    const clnet_rule_type *type = step->rule->type;
    cn_shape shape = cn_shape_of(graph, step->weights);
    CN_TRY(cn_define_settings(scope, &step->rule->settings, (cn_parameters){0}));
    const cn_named_number layout[] = {{"pre_size", (double)step->pre_shape.dims[0]},
                                      {"post_size", (double)step->post_shape.dims[0]},
                                      {"pre_axis", !step->rule->pre_major},
                                      {"post_axis", step->rule->pre_major}};
    for (int i = 0; i < CN_COUNT(layout); i++)
        cn_scope_define(scope, layout[i].name, clnet_scalar(graph, layout[i].value), CN_READ_ONLY);
    if (changes_encoders(step->rule))
        define_shaped(step, "scale",
                      cn_binary(graph, CN_MUL, step->post->gains,
                                clnet_scalar(graph, 1 / step->post->tuning.radius)),
                      step->post_shape);
    if (!step->rule->settings.built_in)
        cn_define_network_parameters(scope, step->lowering->network,
                                     (const char *[]){"t", "w", "pre", "post", "pre_raw",
                                                      "post_raw", input_name(step->rule), NULL});
    CN_TRY(cn_declare_constants(scope, type->constants, shape));
    const cn_state_text states[] = {{"state", type->state, .shape = shape},
                                    {"pre_state", type->pre_state, .shape = step->pre_shape},
                                    {"post_state", type->post_state, .shape = step->post_shape}};
    for (int i = 0; i < CN_COUNT(states); i++)
        CN_TRY(cn_declare_state(scope, states[i], step->owner, &step->states));
    return CLNET_OK;
}

// Where the weights reach neurons, each neuron gets the error along its own scaled encoder.
static clnet_value error_of_each_output(const rule_step *step) {
    const cn_connection *connection = step->connection;
    if (!step->post_activity)
        return step->rule->input;
    clnet_value encoders = reached_neurons(step, step->post->encoders);
    if (connection->full)
        encoders = cn_end_take(step->lowering, &connection->to, encoders, 0);
    return clnet_matmul(step->lowering->graph, step->rule->input, encoders);
}

static clnet_status define_activity(rule_step *step, const char *name, clnet_value activity,
                                    cn_shape shape, clnet_synapse synapse, cn_filter *filter) {
    // What a rule for encoders has as `pre` has already been through the connection's synapse.
    bool smooth = changes_encoders(step->rule) && filter == &step->pre_filter;
    CN_TRY(cn_filter_declare(step->lowering, filter, synapse,
                             smooth ? CLNET_SYNAPSE_NONE : CLNET_SYNAPSE_LOWPASS, step->owner,
                             cn_phrase_of("%s_synapse", name).text, CN_SHAPE(shape.dims[0])));
    define_shaped(step, cn_phrase_of("%s_raw", name).text, activity, shape);
    // As in Nengo, and unlike a connection's, a rule's synapse adds no step of delay.
    define_shaped(step, name, cn_filter_feed(step->lowering, filter, activity), shape);
    return clnet_graph_status(step->lowering->graph);
}

static clnet_status define_changing_names(rule_step *step) {
    cn_rule *rule = step->rule;
    CN_TRY(define_activity(step, "pre", step->pre_activity, step->pre_shape,
                           rule->given->pre_synapse, &step->pre_filter));
    // Without neurons there is no `post`. It stands as zeros until finish_step refuses its use.
    clnet_value post = step->post_activity ? step->post_activity
                                           : cn_filled(step->lowering->graph, CLNET_F32,
                                                       CN_SHAPE(step->post_shape.dims[0]), 0);
    clnet_synapse synapse = rule->given->post_synapse;
    if (synapse.type == CLNET_SYNAPSE_DEFAULT && synapse.tau == 0 && !changes_encoders(rule))
        synapse = rule->given->pre_synapse;
    CN_TRY(define_activity(step, "post", post, step->post_shape, synapse, &step->post_filter));
    if (rule->type->input == CLNET_RULE_INPUT_SIGNAL)
        define_shaped(step, "signal", rule->input, CN_SCALAR_SHAPE);
    else
        define_shaped(step, "error", error_of_each_output(step), step->post_shape);
    cn_scope_define(&rule->scope, "t", step->lowering->time, CN_READ_ONLY);
    cn_scope_define(&rule->scope, "w", step->weights, CN_WRITABLE);
    return clnet_graph_status(step->lowering->graph);
}

static clnet_status finish_step(rule_step *step) {
    clnet_graph *graph = step->lowering->graph;
    const cn_rule *rule = step->rule;
    const cn_scope *scope = &rule->scope;
    bool reads_post = cn_scope_find(scope, "post")->read;
    if ((reads_post || cn_scope_find(scope, "post_raw")->read) && !step->post_activity)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "it reads \"post\", so its connection must go to POPULATION.neurons, or "
                       "have full_weights");
    if (rule->incoming.count > 0 && !cn_scope_find(scope, input_name(rule))->read)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s goes to it, but it never reads \"%s\"",
                       step->lowering->connections.items[rule->incoming.items[0]].place,
                       input_name(rule));
    if (!cn_scope_find(scope, "w")->assigned)
        return CN_FAIL(CLNET_ERROR_INPUT, "step: it must set \"w\"");
    if (cn_scope_find(scope, "pre")->read)
        cn_filter_commit(step->lowering, &step->pre_filter);
    if (reads_post)
        cn_filter_commit(step->lowering, &step->post_filter);
    cn_commit_state(scope, &step->states);
    // Rules that share weights all see the same ones, and their changes add up.
    clnet_value *next =
        changes_encoders(rule) ? &step->post->next_encoders : &step->connection->next_weights;
    clnet_value own = cn_scope_value(scope, "w");
    *next =
        *next ? cn_binary(graph, CN_ADD, *next, cn_binary(graph, CN_SUB, own, step->weights)) : own;
    return clnet_graph_status(graph);
}

clnet_status cn_rule_lower(cn_lowering *lowering, cn_rule *rule) {
    cn_connection *connection = &lowering->connections.items[rule->connection];
    rule_step step = {
        .lowering = lowering,
        .rule = rule,
        .connection = connection,
        .post = &lowering->units.items[connection->to.index],
        .owner = cn_arena_format(&lowering->arena, "%s.%s", connection->owner, rule->type->name)};
    if (!step.owner)
        return CLNET_ERROR_MEMORY;
    CN_TRY(sum_input(lowering, rule));
    clnet_label(lowering->graph, step.owner);
    rule->scope = (cn_scope){.graph = lowering->graph};
    find_sides(&step);
    CN_TRY(define_fixed_names(&step));
    CN_TRY(define_changing_names(&step));
    rule->scope.draws = CN_DRAW_EACH_STEP;
    rule->scope.draw_shape = cn_shape_of(lowering->graph, step.weights);
    CN_TRY(cn_run_step(&rule->scope, lowering->network, rule->type->step));
    return finish_step(&step);
}
