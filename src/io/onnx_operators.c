// The operators that clnet has. To add one, write its lowering and list it here.
#include "io/onnx_lowering.h"

#include <stdlib.h>
#include <string.h>

#define ALL (~0U)
#define INPUT(index) (1U << (index))
#define MANY INT32_MAX

#define TAKES(rule, fewest, most)                                                                  \
    .lower = cn_onnx_##rule, .fewest_inputs = (fewest), .most_inputs = (most)
#define UNARY(op) TAKES(unary, 1, 1), .variant = (op)
#define BINARY(rule, op)                                                                           \
    TAKES(rule, 2, 2), .variant = (op), .alike = ALL, .attributes = "axis broadcast"
#define TEST(rule, op) BINARY(rule, op), .result = CN_ONNX_TYPE(BOOL)
#define VARIADIC(rule, op) TAKES(rule, 1, MANY), .variant = (op), .alike = ALL
#define REDUCE(kind)                                                                               \
    TAKES(reduce, 1, 2), .variant = (kind), .keys = INPUT(1),                                      \
                         .attributes = "axes keepdims noop_with_empty_axes"
#define ARG(kind)                                                                                  \
    TAKES(arg_extreme, 1, 1), .variant = (kind), .result = CN_ONNX_TYPE(INT64),                    \
                              .attributes = "axis keepdims select_last_index"
#define WINDOW "auto_pad dilations kernel_shape pads strides "

// Sorted as strcmp does.
static const cn_onnx_operator operators[] = {
    {"Abs", UNARY(CN_ABS)},
    {"Add", BINARY(binary, CN_ADD)},
    {"And", TEST(binary, CN_AND)},
    {"ArgMax", ARG(CLNET_REDUCE_MAX)},
    {"ArgMin", ARG(CLNET_REDUCE_MIN)},
    {"AveragePool", TAKES(average_pool, 1, 1), .attributes = WINDOW "ceil_mode count_include_pad"},
    {"BatchNormalization", TAKES(batch_norm, 5, 5),
     .attributes = "epsilon is_test momentum spatial training_mode"},
    {"Cast", TAKES(cast, 1, 1), .attributes = "round_mode saturate to"},
    {"CastLike", TAKES(cast, 2, 2), .attributes = "round_mode saturate", .measured = INPUT(1)},
    {"Ceil", UNARY(CN_CEIL)},
    {"Clip", TAKES(clip, 1, 3), .attributes = "max min", .alike = ALL, .settings = ~INPUT(0)},
    {"Concat", VARIADIC(concat, 0), .attributes = "axis"},
    {"Constant", TAKES(constant, 0, 0),
     .attributes = "sparse_value value value_float value_floats value_int value_ints "
                   "value_string value_strings"},
    {"ConstantOfShape", TAKES(constant_of_shape, 1, 1), .attributes = "value", .keys = ALL},
    {"Conv", TAKES(conv, 2, 3), .attributes = WINDOW "group", .alike = ALL},
    {"ConvTranspose", TAKES(conv_transpose, 2, 3),
     .attributes = WINDOW "group output_padding output_shape", .alike = ALL},
    {"Cos", UNARY(CN_COS)},
    {"Div", BINARY(div, 0)},
    {"Dropout", TAKES(dropout, 1, 3), .attributes = "is_test ratio seed", .keys = ~INPUT(0)},
    {"Elu", TAKES(elu, 1, 1), .attributes = "alpha"},
    {"Equal", TEST(binary, CN_EQUAL)},
    {"Erf", UNARY(CN_ERF)},
    {"Exp", UNARY(CN_EXP)},
    {"Expand", TAKES(expand, 2, 2), .keys = INPUT(1)},
    {"Flatten", TAKES(flatten, 1, 1), .attributes = "axis"},
    {"Floor", UNARY(CN_FLOOR)},
    {"Gather", TAKES(gather, 2, 2), .attributes = "axis"},
    {"GatherElements", TAKES(gather_elements, 2, 2), .attributes = "axis"},
    {"Gelu", TAKES(gelu, 1, 1), .attributes = "approximate"},
    {"Gemm", TAKES(gemm, 2, 3), .attributes = "alpha beta broadcast transA transB", .alike = ALL},
    {"GlobalAveragePool", TAKES(global_pool, 1, 1), .variant = CN_ONNX_MEAN},
    {"GlobalMaxPool", TAKES(global_pool, 1, 1), .variant = CLNET_REDUCE_MAX},
    {"Greater", TEST(greater, CN_LESS)},
    {"GreaterOrEqual", TEST(greater, CN_LESS_EQUAL)},
    {"HardSigmoid", TAKES(hard_sigmoid, 1, 1), .attributes = "alpha beta"},
    {"HardSwish", TAKES(hard_swish, 1, 1)},
    {"Identity", TAKES(identity, 1, 1)},
    {"LRN", TAKES(lrn, 1, 1), .attributes = "alpha beta bias size"},
    {"LayerNormalization", TAKES(layer_norm, 2, 3), .attributes = "axis epsilon stash_type",
     .alike = ALL},
    {"LeakyRelu", TAKES(leaky_relu, 1, 1), .attributes = "alpha"},
    {"Less", TEST(binary, CN_LESS)},
    {"LessOrEqual", TEST(binary, CN_LESS_EQUAL)},
    {"Log", UNARY(CN_LOG)},
    {"LogSoftmax", TAKES(log_softmax, 1, 1), .attributes = "axis"},
    {"MatMul", TAKES(matmul, 2, 2), .alike = ALL},
    {"Max", VARIADIC(variadic, CN_MAX)},
    {"MaxPool", TAKES(max_pool, 1, 1), .attributes = WINDOW "ceil_mode storage_order"},
    {"Mean", VARIADIC(mean_of_inputs, CN_ADD)},
    {"Min", VARIADIC(variadic, CN_MIN)},
    {"Mod", TAKES(mod, 2, 2), .attributes = "fmod", .alike = ALL},
    {"Mul", BINARY(binary, CN_MUL)},
    {"Neg", UNARY(CN_NEG)},
    {"Not", UNARY(CN_NOT)},
    {"Or", TEST(binary, CN_OR)},
    {"PRelu", TAKES(prelu, 2, 2), .alike = ALL},
    {"Pad", TAKES(pad, 1, 4), .attributes = "mode paddings pads value", .keys = INPUT(1) | INPUT(3),
     .settings = INPUT(2)},
    {"Pow", TAKES(pow, 2, 2), .attributes = "axis broadcast"},
    {"Range", TAKES(range, 3, 3), .attributes = "stash_type", .alike = ALL, .keys = ALL},
    {"Reciprocal", TAKES(reciprocal, 1, 1)},
    {"ReduceL2", REDUCE(CN_ONNX_L2)},
    {"ReduceLogSumExp", REDUCE(CN_ONNX_LOG_SUM_EXP)},
    {"ReduceMax", REDUCE(CLNET_REDUCE_MAX)},
    {"ReduceMean", REDUCE(CN_ONNX_MEAN)},
    {"ReduceMin", REDUCE(CLNET_REDUCE_MIN)},
    {"ReduceProd", REDUCE(CLNET_REDUCE_PRODUCT)},
    {"ReduceSum", REDUCE(CLNET_REDUCE_SUM)},
    {"Relu", TAKES(relu, 1, 1)},
    {"Reshape", TAKES(reshape, 1, 2), .attributes = "allowzero shape", .keys = INPUT(1)},
    {"Round", UNARY(CN_ROUND)},
    {"Selu", TAKES(selu, 1, 1), .attributes = "alpha gamma"},
    {"Shape", TAKES(shape, 1, 1), .attributes = "end start", .result = CN_ONNX_TYPE(INT64),
     .measured = ALL},
    {"Sigmoid", UNARY(CN_SIGMOID)},
    {"Sign", UNARY(CN_SIGN)},
    {"Sin", UNARY(CN_SIN)},
    {"Size", TAKES(size, 1, 1), .result = CN_ONNX_TYPE(INT64), .measured = ALL},
    {"Slice", TAKES(slice, 1, 5), .attributes = "axes ends starts", .keys = ~INPUT(0)},
    {"Softmax", TAKES(softmax, 1, 1), .attributes = "axis"},
    {"Softplus", TAKES(softplus, 1, 1)},
    {"Split", TAKES(split, 1, 2), .attributes = "axis num_outputs split", .keys = INPUT(1)},
    {"Sqrt", UNARY(CN_SQRT)},
    {"Squeeze", TAKES(squeeze, 1, 2), .attributes = "axes", .keys = INPUT(1)},
    {"Sub", BINARY(binary, CN_SUB)},
    {"Sum", VARIADIC(variadic, CN_ADD)},
    {"Tanh", UNARY(CN_TANH)},
    {"Tile", TAKES(tile, 2, 3), .keys = ~INPUT(0)},
    {"Transpose", TAKES(transpose, 1, 1), .attributes = "perm"},
    {"Unsqueeze", TAKES(unsqueeze, 1, 2), .attributes = "axes", .keys = INPUT(1)},
    {"Where", TAKES(where, 3, 3), .alike = ~INPUT(0)},
};

static bool is_own_domain(const char *domain) {
    return !domain || !*domain || strcmp(domain, "ai.onnx") == 0;
}

bool cn_onnx_node_is(const Onnx__NodeProto *node, const char *name) {
    return is_own_domain(node->domain) && strcmp(cn_onnx_text(node->op_type), name) == 0;
}

static int compare_with_name(const void *name, const void *op) {
    return strcmp(name, ((const cn_onnx_operator *)op)->name);
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static clnet_status fail_lacking(const cn_onnx *model, const char **names, int count) {
    qsort(names, (size_t)count, sizeof *names, compare_texts);
    cn_text list = {0};
    int kinds = 0;
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(names[first], names[end]) == 0)
            end++;
        cn_text_add(&list, "%s%s", kinds++ ? ", " : "", names[first]);
        if (end - first > 1)
            cn_text_add(&list, " (%d nodes)", end - first);
    }
    char *text = NULL;
    CN_TRY(cn_text_finish(&list, &text));
    cn_error_set("it uses %d operator%s that clnet lacks: %s%s", kinds, kinds == 1 ? "" : "s", text,
                 model->proto->n_functions > 0
                     ? "; expand its local functions first, with onnx.inliner"
                     : "");
    clnet_text_destroy(text);
    return CLNET_ERROR_INPUT;
}

static bool has_word(const char *words, const char *word) {
    for (const char *at = cn_onnx_text(words); *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        if (length == strlen(word) && strncmp(at, word, length) == 0)
            return true;
        at += length;
    }
    return false;
}

// An attribute from a later opset would change the result unnoticed.
static clnet_status check_attributes(const cn_onnx_node *node) {
    for (size_t i = 0; i < node->proto->n_attribute; i++) {
        const char *name = cn_onnx_text(node->proto->attribute[i]->name);
        bool is_note = strcmp(name, "consumed_inputs") == 0 || strncmp(name, "__", 2) == 0;
        if (!is_note && !has_word(node->op->attributes, name))
            return CN_FAIL(CLNET_ERROR_INPUT,
                           "node \"%s\" (%s): clnet does not know the attribute \"%s\"",
                           node->label, node->op->name, name);
    }
    return CLNET_OK;
}

static clnet_status find_opset(cn_onnx *model) {
    const Onnx__ModelProto *proto = model->proto;
    model->opset = proto->ir_version == 1 || proto->ir_version == 2;
    for (size_t i = 0; i < proto->n_opset_import; i++)
        if (is_own_domain(proto->opset_import[i]->domain))
            model->opset = proto->opset_import[i]->version;
    return model->opset >= 1 ? CLNET_OK
                             : CN_FAIL(CLNET_ERROR_INPUT, "it names no opset of ONNX's operators, "
                                                          "and may be truncated");
}

static const char *label_of(cn_arena *arena, const Onnx__NodeProto *node) {
    if (node->name && *node->name)
        return node->name;
    return cn_arena_format(arena, "%s %s", cn_onnx_text(node->op_type),
                           node->n_output > 0 ? node->output[0] : "");
}

clnet_status cn_onnx_find_operators(cn_onnx *model) {
    cn_arena *arena = &model->arena;
    CN_LIST(const char *) lacking = {0};
    model->node_count = (int)model->proto->graph->n_node;
    model->nodes = CN_NEW(arena, cn_onnx_node, model->node_count);
    if (!model->nodes)
        return CLNET_ERROR_MEMORY;
    for (int i = 0; i < model->node_count; i++) {
        const Onnx__NodeProto *proto = model->proto->graph->node[i];
        const char *name = cn_onnx_text(proto->op_type);
        if (!is_own_domain(proto->domain))
            name = cn_arena_format(arena, "%s::%s", proto->domain, name);
        cn_onnx_node *node = &model->nodes[i];
        *node = (cn_onnx_node){.proto = proto, .label = label_of(arena, proto)};
        if (!name || !node->label)
            return CLNET_ERROR_MEMORY;
        node->op =
            bsearch(name, operators, CN_COUNT(operators), sizeof *operators, compare_with_name);
        if (!node->op)
            CN_TRY(CN_PUSH(arena, lacking, *name ? name : "(no name)"));
    }
    if (lacking.count > 0)
        return fail_lacking(model, lacking.items, lacking.count);
    for (int i = 0; i < model->node_count; i++)
        CN_TRY(check_attributes(&model->nodes[i]));
    return find_opset(model);
}
