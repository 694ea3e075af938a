// Reading networks and models from JSON, and what is said of bad ones.
#include "io/npz.h"
#include "support/folder.h"
#include "support/interpreter.h"
#include "support/networks.h"

#include <string.h>
#include <sys/stat.h>

#define WITH_A(keys) "'populations': [{'name': 'a', 'neurons': 3, " keys "}], 'probes': ['a']"
#define PARTS                                                                                      \
    "'inputs': [{'name': 'u', 'function': [1, 2]}], 'nodes': [{'name': 'n'}, {'name': 'm'}],"      \
    "'populations': [{'name': 'error', 'neurons': 3, 'dimensions': 2}], "
#define CONNECT(keys) PARTS "'connections': [{'name': 'c', " keys "}]"
#define PROBES(items) PARTS "'probes': [" items "]"
#define INPUT(keys) "'inputs': [{'name': 'u', " keys "}]"
#define NEURON(keys) "'neuron_types': [{'name': 'own', " keys "}], " WITH_A("'neuron': 'own'")
#define RULE(keys)                                                                                 \
    "'rule_types': [{'name': 'own', " keys                                                         \
    "}], " CONNECT("'from': 'error', 'to': 'error', 'learning': 'own'")
#define UNUSED(kind, keys) "'" kind "_types': [{'name': 'own', " keys "}], " PROBES("'u'")

static const struct {
    const char *keys;
    const char *words;
} mistakes[] = {
    {"'population': []", "unknown key \"population\" (did you mean \"populations\"?)"},
    {"'dt': 1, 'dt': 2", "line 1, column 28: not valid JSON: duplicate object key"},
    {"'dt': 1,", "no comma after the last item"},
    {"'dt': 0", "dt: it must be positive"},
    {"'inputs': {}", "inputs: expected a list, but found an object"},
    {"'inputs': []", "no populations, inputs or nodes"},
    {"'layers': []", "it is a model to train"},
    {"'parameters': {'a b': 1}", "parameters: a b: \"a b\" cannot be a name"},
    {"'parameters': {'a': 'b', 'b': 'a'}", "; and b: \"a\": line 1, column 1: no name"},
    {"'parameters': {'dt': 0.5}", "dt is 0.5, but the time step is 0.001"},
    {"'populations': [{'name': 'a'}]", "populations[0]: it needs \"neurons\""},
    {"'populations': [{'name': 'a', 'neurons': 2.5}]", "neurons: it must be a whole number"},
    {"'populations': [{'name': 'a', 'neurons': 'n'}]", "neurons: \"n\": line 1, column 1: no name"},
    {"'populations': [{'name': 'a', 'neurons': 3e9}]", "neurons must be from 1 to"},
    {"'populations': [{'name': 'a', 'neurons': 1e7}], 'probes': ['a']", "lower eval_point_count"},
    {"'nodes': [{'name': 'a.b'}]", "nodes[0]: the name \"a.b\" may not hold"},
    {"'nodes': [{'name': 'a'}], " WITH_A("'radius': 1"), "nodes[0] already has the name \"a\""},
    {WITH_A("'radious': 1"), "populations[0]: unknown key \"radious\" (did you mean \"radius\"?)"},
    {WITH_A("'neuron': 'LIF'"), "no neuron type \"LIF\" (did you mean \"lif\"?)"},
    {WITH_A("'parameters': {'tau_cr': 1}"), "no parameter \"tau_cr\" (did you mean \"tau_rc\"?)"},
    {WITH_A("'parameters': {'tau_rc': 0}"), "tau_rc must be positive, not 0"},
    {WITH_A("'initial_state': 'voltge = 0'"), "no state \"voltge\" (did you mean \"voltage\"?)"},
    {WITH_A("'encoders': [[1, 2], [3, 4]]"), "encoders: the shape is [2, 2], but must be [3, 1]"},
    {WITH_A("'encoders': [[1], [3, 4]]"), "encoders: row 1: its length is 2, but must be 1"},
    {WITH_A("'encoders': [1, 0, 1]"), "encoders: row 1 is all zeros"},
    {WITH_A("'encoders': []"), "encoders: the array is empty"},
    {WITH_A("'gains': 1"), "both gains and biases"},
    {WITH_A("'gains': 1, 'biases': -5"), "no neuron fires"},
    {WITH_A("'gains': 1e99, 'biases': 0"), "gains: 1e+99 is not a finite 32-bit float"},
    {WITH_A("'intercepts': 1"), "intercepts must be below 1"},
    {WITH_A("'intercepts': {'unifrom': [0, 1]}"), "(did you mean \"uniform\"?)"},
    {WITH_A("'intercepts': {'uniform': [0, 1], 'fill': 0}"), "exactly one of"},
    {WITH_A("'max_rates': 500"), "never fire faster than 500 Hz"},
    {WITH_A("'encoders': {'file': 'absent.npz'}"), "encoders: absent.npz"},
    {CONNECT("'from': 'u', 'to': 'eror'"),
     "connections[0]: no population \"eror\" (did you mean \"error\"?)"},
    {CONNECT("'from': 'u', 'to': 'error.neuron'"), "(did you mean \"neurons\"?)"},
    {CONNECT("'from': 'n', 'to': 'u'"), "cannot go to \"u\""},
    {CONNECT("'from': 'u', 'to': 'n'"), "\"u\" gives 2 elements, but \"n\" takes 1"},
    {CONNECT("'from': 'u', 'to': 'n', 'transform': [[1], [2]]"), "[2, 1], but must be [1, 2]"},
    {CONNECT("'from': 'u[2]', 'to': 'n'"), "\"u[2]\": 2 is outside its 2 elements"},
    {CONNECT("'from': 'u[1:1]', 'to': 'n'"), "it selects nothing"},
    {CONNECT("'from': 'u[0', 'to': 'n'"), "must end with its one pair of brackets"},
    {CONNECT("'from': 'u', 'to': 'error[1,1]'"), "names element 1 twice"},
    {CONNECT("'from': 'u', 'to': 'error', 'synapse': -1"), "must be 0 or more, not -1"},
    {CONNECT("'from': 'u', 'to': 'error', 'full_weights': true"), "a population at both ends"},
    {CONNECT("'from': 'u', 'to': 'n', 'function': 'x[0] +'"), "function: line 1, column 7"},
    {CONNECT("'from': 'error', 'to': 'error', 'function': 'x * t'"),
     "it is decoded from a population, so it cannot use t"},
    {CONNECT("'from': 'error', 'to': 'error', 'function': 'x * y'"), "no name \"y\""},
    {CONNECT("'from': 'error', 'to': 'error', 'function': 'log(x)'"),
     "decoding for connections[0]: its function is not finite"},
    {CONNECT("'from': 'error', 'to': 'error', 'synapse': null"), "the loop error -> error has no"},
    {PARTS "'connections': [{'from': 'm', 'to': 'n', 'synapse': null},"
           "{'from': 'n', 'to': 'error[0]', 'synapse': null},"
           "{'from': 'error[1]', 'to': 'm', 'synapse': null}]",
     "connections[1]: the loop n -> error -> m -> n has no synapse"},
    {CONNECT("'from': 'u', 'to': 'error', 'learning': 'pse'"), "(did you mean \"pes\"?)"},
    {CONNECT("'from': 'u', 'to': 'error', 'learning': ['pes', 'pes']"), "\"pes\" twice"},
    {CONNECT("'from': 'error', 'to': 'error', 'learning': 'bcm'"), "or have full_weights"},
    {CONNECT("'from': 'n', 'to': 'm', 'learning': 'voja'"), "must go to a whole population"},
    {CONNECT("'from': 'u', 'to': 'error.neurons', 'transform': 0, 'learning': 'oja'},"
             "{'from': 'u', 'to': 'c.oja'"),
     "connections[1] goes to it, but it never reads \"error\""},
    {RULE("'step': ['a = 1', 'w += pree']"), "rule \"own\": step: line 2, column 6: no name"},
    {RULE("'step': 'a = w'"), "it must set \"w\""},
    {RULE("'state': 'a = 0', 'pre_state': 'a = 1', 'step': 'w = a'"), "\"a\" is already a state"},
    {RULE("'pre_state': 'a = 0', 'step': 'a += w'"), "cannot set \"a\""},
    {NEURON("'step': 'out = J'"), "neuron type \"own\": step: it must set \"output\""},
    {NEURON("'step': 'output = J', 'rate': 'J +* 2'"), "neuron type \"own\": rate: line 1"},
    {NEURON("'step': 'output = J', 'rate': 'exp(J)'"), "they have no intercept"},
    {NEURON("'state': 'volts = 0', 'step': 'volts += J; if volts > 1 { output = 1; volt = 0 }'"),
     "setting \"volt\" has no effect, since it is not a state and nothing reads it (did you mean "
     "\"volts\"?)"},
    {NEURON("'state': 'volts = 0', 'step': 'volt = volts + J; output = volts'"),
     "setting \"volt\" has no effect"},
    {RULE("'step': 'w += 1; if w > 1 { W = 1 }'"), "setting \"W\" has no effect"},
    {UNUSED("neuron", "'step': 'output = J +'"),
     "net.json: neuron_types[0]: neuron type \"own\": step: line 1, column 13"},
    {UNUSED("neuron", "'step': 'output = J', 'rate': 'K'"),
     "neuron_types[0]: neuron type \"own\": rate: line 1"},
    {UNUSED("rule", "'step': 'w += post * pree'"),
     "net.json: rule_types[0]: rule \"own\": step: line 1, column 13: no name \"pree\""},
    {PROBES("'error.spikes'"), "(did you mean \"neurons\"?)"},
    {INPUT("'dimensions': 2"), "exactly one of function, noise and data"},
    {INPUT("'function': [1, 2, 3], 'dimensions': 2"), "2 dimensions, but its function gives 3"},
    {INPUT("'function': 'i'"), "a function of i needs the input's dimensions"},
    {INPUT("'function': 1, 'period': 1"), "only data and band-limited noise have a period"},
    {INPUT("'noise': 'band_limited', 'cutoff': 600"), "the cutoff, 600 Hz, must be from"},
    {PROBES("'error.voltge'"), "probes[0]: \"error.voltge\" names nothing to probe (did you"},
    {PROBES("'u.input'"), "names nothing to probe"},
    {PROBES("'u', 'u'"), "probes[1]: an earlier probe, or its times, has the name \"u\""},
    {PROBES("{'target': 'u', 'period': 1}, {'target': 'n', 'name': 't_u'}"), "the name \"t_u\""},
    {PROBES("{'target': 'u', 'name': 't'}"), "\"t\" is kept for the times"},
    {PROBES("{'target': 'u', 'period': 0.0015}"), "must be 1 or more whole steps"},
};

static void put_json(const char *path, const char *keys) {
    const char *json = whole_json(keys);
    put_file(path, json, strlen(json));
}

static void each_mistake_gets_its_file_place_and_cause(void **state) {
    (void)state;
    for (int i = 0; i < CN_COUNT(mistakes); i++) {
        put_json("net.json", mistakes[i].keys);
        clnet_network *network = NULL;
        clnet_graph *graph = NULL;
        clnet_status status = clnet_network_load("net.json", 0, NULL, &network);
        if (status == CLNET_OK)
            status = clnet_network_build(network, NULL, &graph);
        assert_fails(status, CLNET_ERROR_INPUT, mistakes[i].words);
        assert_memory_equal(clnet_last_error(), "net.json: ", 10);
        clnet_network_destroy(network);
    }
}

static int64_t first_probe_size(clnet_network *network) {
    clnet_probe_info info = {.size = sizeof info};
    assert_ok(clnet_network_describe_probe(network, 0, &info));
    clnet_network_destroy(network);
    return info.elements;
}

static void sound_types_may_go_unused(void **state) {
    (void)state;
    const char *const files[] = {
        UNUSED("neuron", "'step': 'output = J * [1, 2, 3]'"),
        UNUSED("neuron", "'step': 'output = J; spare = 2 * J'"),
        "'neuron_types': [{'name': 'own', 'step': 'output = J; output2 = J * J', 'rate': 'J'}], "
        "'populations': [{'name': 'a', 'neurons': 2, 'neuron': 'own'}], 'probes': ['a.output2']",
        UNUSED("neuron", "'step': 'if J > 0 { half = J / 2; output = half + J[20] }'"),
        "'parameters': {'k': 2}, " UNUSED("rule", "'step': 'w += k * error * post * pre'"),
        UNUSED("rule", "'modifies': 'encoders', 'input': 'signal', 'step': 'w += signal * scale'")};
    for (int i = 0; i < CN_COUNT(files); i++) {
        clnet_network *network = NULL;
        assert_ok(clnet_network_parse(whole_json(files[i]), 0, NULL, &network));
        assert_int_equal(first_probe_size(network), 2);
    }
}

static void overrides_reach_what_is_derived_from_them(void **state) {
    (void)state;
    const char *json =
        whole_json("'parameters': {'area': 'side ^ 2', 'side': 2}, 'probes':"
                   "['a.neurons'], 'populations': [{'name': 'a', 'neurons': 'area'}]");
    clnet_network *network = NULL;
    assert_ok(clnet_network_parse(json, 2, (const char *[]){"side=3", "side=2+3"}, &network));
    assert_int_equal(first_probe_size(network), 25);
    const char *const bad[][2] = {{"sid=1", "no parameter \"sid\" to set (did you mean \"side\"?)"},
                                  {"side", "write NAME=VALUE"},
                                  {"side=", "side: cannot set it"},
                                  {"side=1,5", "side: cannot set it"},
                                  {"side=1/0", "must be finite"}};
    for (int i = 0; i < CN_COUNT(bad); i++)
        assert_fails(clnet_network_parse(json, 1, bad[i], &network), CLNET_ERROR_INPUT, bad[i][1]);
}

static void versions_and_encodings_are_told_apart(void **state) {
    (void)state;
    clnet_network *network = NULL;
    assert_fails(clnet_network_parse("{}", 0, NULL, &network), CLNET_ERROR_INPUT, "\"version\": 1");
    assert_fails(clnet_network_parse("{\"version\": 2, \"new\": 0}", 0, NULL, &network),
                 CLNET_ERROR_INPUT, "it has version 2");
    assert_fails(clnet_network_load(".", 0, NULL, &network), CLNET_ERROR_INPUT, "cannot read it");
    const char *json = whole_json(INPUT("'function': [1, 2]") ", 'probes': ['u']");
    char wide[400] = "\xFF\xFE";
    for (size_t i = 0; json[i]; i++)
        wide[2 + 2 * i] = json[i];
    put_file("wide.json", wide, 2 + 2 * strlen(json));
    assert_ok(clnet_network_load("wide.json", 0, NULL, &network));
    assert_int_equal(first_probe_size(network), 2);
    assert_ok(clnet_network_parse(cn_phrase_of("\xEF\xBB\xBF%s", json).text, 0, NULL, &network));
    assert_int_equal(first_probe_size(network), 2);
}

static void arrays_are_found_beside_the_file(void **state) {
    (void)state;
    assert_int_equal(mkdir("folder", 0700), 0);
    const cn_npz_entry entries[] = {
        {.name = "rows", .type = CLNET_I32, .shape = CN_SHAPE(1, 2), .data = (int32_t[]){3, 4}},
        {.name = "w", .type = CLNET_F32, .shape = CN_SHAPE(1, 2), .data = (float[]){10, 1}}};
    assert_ok(cn_npz_write("folder/arrays.npz", 2, entries));
    put_json(
        "folder/net.json",
        INPUT("'data': {'file': 'arrays.npz', 'array': 'rows'}") ", 'nodes': [{'name': 'n'}],"
                                                                 "'connections': [{'from': 'u', "
                                                                 "'to': 'n', 'synapse': null,"
                                                                 "'transform': {'file': "
                                                                 "'arrays.npz', 'array': 'w'}}], "
                                                                 "'probes': ['n']");
    clnet_network *network = NULL;
    clnet_graph *graph = NULL;
    assert_ok(clnet_network_load("folder/net.json", 0, NULL, &network));
    assert_ok(clnet_network_build(network, NULL, &graph));
    clnet_network_destroy(network);
    interpreter *machine = interpreter_create(graph, 0);
    assert_ok(interpreter_run(machine, 1));
    assert_close(interpreter_probe(machine, "n").data[0], 34, 0);
    interpreter_destroy(machine);
    clnet_graph_destroy(graph);
    char bytes[1000];
    put_file("folder/arrays.npz", bytes, get_file("folder/arrays.npz", bytes, sizeof bytes) / 2);
    assert_fails(clnet_network_load("folder/net.json", 0, NULL, &network), CLNET_ERROR_INPUT,
                 "folder/net.json: inputs[0]: data: folder/arrays.npz");
}

static void a_huge_network_is_checked_without_its_arrays(void **state) {
    (void)state;
    clnet_network *network = NULL;
    assert_ok(clnet_network_load(CLNET_SOURCE_DIR "/examples/pes.json", 1,
                                 (const char *[]){"neurons=1e7"}, &network));
    clnet_probe_info info = {.size = sizeof info};
    assert_ok(clnet_network_describe_probe(network, 2, &info));
    assert_string_equal(info.name, "weights");
    assert_true(info.rank == 2 && info.shape[1] == 10000000 && info.period == 10000);
    clnet_network_destroy(network);
}

static void models_are_read_by_the_same_rules(void **state) {
    (void)state;
    const char *path = CLNET_SOURCE_DIR "/examples/mlp.json";
    clnet_file_kind kind = CLNET_FILE_NETWORK;
    assert_ok(clnet_file_identify(path, &kind));
    assert_int_equal(kind, CLNET_FILE_MODEL);
    assert_ok(clnet_file_identify(CLNET_SOURCE_DIR "/examples/pes.json", &kind));
    assert_int_equal(kind, CLNET_FILE_NETWORK);
    clnet_model *model = NULL;
    int64_t shape[CLNET_MAX_RANK] = {0};
    assert_ok(clnet_model_load(path, 1, (const char *[]){"hidden=7"}, &model));
    assert_int_equal(clnet_model_parameter_shape(model, "dense1.weight", shape), 2);
    assert_true(shape[0] == 784 && shape[1] == 7);
    clnet_model_destroy(model);
    const char *const bad[][2] = {
        {"'input': 3, 'layer': []", "(did you mean \"layers\"?)"},
        {"'input': [3, 0], 'layers': []", "input: it must be a whole number"},
        {"'input': 3, 'layers': [{'type': 'relu'}]", "at least one dense layer"},
        {"'input': 3, 'layers': [{'type': 'dens', 'outputs': 1}]", "(did you mean \"dense\"?)"},
        {"'input': 3, 'layers': [{'type': 'dense', 'output': 1}]", "layers[0]: unknown key"},
        {"'input': 3, 'loss': 'squared', 'layers': []", "loss: no loss"},
        {"'input': 3, 'layers': [{'type': 'dense', 'outputs': 1}], 'weights': 'no.npz'", "no.npz"},
        {"'populations': []", "simulate it"}};
    for (int i = 0; i < CN_COUNT(bad); i++)
        assert_fails(clnet_model_parse(whole_json(bad[i][0]), 0, NULL, &model), CLNET_ERROR_INPUT,
                     bad[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        test_in_folder(each_mistake_gets_its_file_place_and_cause),
        cmocka_unit_test(sound_types_may_go_unused),
        cmocka_unit_test(overrides_reach_what_is_derived_from_them),
        test_in_folder(versions_and_encodings_are_told_apart),
        test_in_folder(arrays_are_found_beside_the_file),
        cmocka_unit_test(a_huge_network_is_checked_without_its_arrays),
        test_in_folder(models_are_read_by_the_same_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
