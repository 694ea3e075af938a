// Undoes what exporters do to save space, which is harmless until the weights start to differ.
#include "io/onnx_import.h"

#include "io/onnx_lowering.h"

#include <string.h>

typedef struct {
    Onnx__TensorProto *proto;
    unsigned roles; // a bit for each input of batch norm that it is, and bit 0 for any other use
    bool is_claimed;
} initializer;

typedef struct {
    cn_arena *arena;
    Onnx__GraphProto *graph;
    CN_LIST(initializer) all;
    cn_index places; // in `all`, by name
    cn_index taken;  // every name in the graph
} untying;

static bool has(const cn_index *names, const char *name) {
    return cn_index_find(names, name, strlen(name)) >= 0;
}

static clnet_status note(cn_arena *arena, cn_index *names, const char *name, int number) {
    name = cn_onnx_text(name);
    return has(names, name) ? CLNET_OK : cn_index_add(names, arena, name, strlen(name), number);
}

char *cn_onnx_fresh_name(cn_arena *arena, cn_index *taken, const char *stem) {
    char *name = cn_arena_string(arena, stem);
    for (int number = 2; name && has(taken, name); number++)
        name = cn_arena_format(arena, "%s.%d", stem, number);
    return name && note(arena, taken, name, 0) == CLNET_OK ? name : NULL;
}

static clnet_status add(untying *self, Onnx__TensorProto *proto) {
    CN_TRY(note(self->arena, &self->places, proto->name, self->all.count));
    CN_TRY(note(self->arena, &self->taken, proto->name, 0));
    return CN_PUSH(self->arena, self->all, (initializer){.proto = proto});
}

// The copy shares the bytes.
static clnet_status add_copy(untying *self, const Onnx__TensorProto *proto, char *name) {
    Onnx__TensorProto *copy = name ? cn_arena_copy(self->arena, proto, 1, sizeof *proto) : NULL;
    if (!copy)
        return CLNET_ERROR_MEMORY;
    copy->name = name;
    return add(self, copy);
}

// NULL unless it is a floating-point initializer. Valid until another is added.
static initializer *find_weight(const untying *self, const char *name) {
    int place = cn_index_find(&self->places, name, strlen(name));
    if (place < 0 || !self->all.items)
        return NULL;
    int32_t element = self->all.items[place].proto->data_type;
    bool is_float = cn_onnx_check_element(element) == CLNET_OK &&
                    cn_type_is_float(cn_onnx_element_of(element)->type);
    return is_float ? &self->all.items[place] : NULL;
}

// The TorchScript exporter keeps one of several equal weights, and makes the others from it.
static clnet_status replace_identities(untying *self) {
    Onnx__GraphProto *graph = self->graph;
    size_t kept = 0;
    for (size_t i = 0; i < graph->n_node; i++) {
        Onnx__NodeProto *node = graph->node[i];
        bool copies =
            cn_onnx_node_is(node, "Identity") && node->n_input == 1 && node->n_output == 1;
        const initializer *source = copies ? find_weight(self, node->input[0]) : NULL;
        if (source && *node->output[0])
            CN_TRY(add_copy(self, source->proto, node->output[0]));
        else
            graph->node[kept++] = node;
    }
    graph->n_node = kept;
    return CLNET_OK;
}

static unsigned role_of(const Onnx__NodeProto *node, size_t input) {
    return cn_onnx_node_is(node, "BatchNormalization") && input <= CN_ONNX_NORM_VARIANCE
               ? 1U << input
               : 1;
}

// The newer exporter merges without a trace. But a statistic that has a second role, as when a new
// layer's variance is also its scale, can only be merged.
static clnet_status separate_use(untying *self, Onnx__NodeProto *node, size_t input) {
    const unsigned statistics = 1U << CN_ONNX_NORM_MEAN | 1U << CN_ONNX_NORM_VARIANCE;
    initializer *source = find_weight(self, node->input[input]);
    if (!source || !(source->roles & statistics) || __builtin_popcount(source->roles) == 1)
        return CLNET_OK;
    if (!source->is_claimed && !(role_of(node, input) & statistics)) {
        source->is_claimed = true;
        return CLNET_OK;
    }
    node->input[input] = cn_onnx_fresh_name(self->arena, &self->taken, source->proto->name);
    return add_copy(self, source->proto, node->input[input]);
}

static clnet_status separate_statistics(untying *self) {
    for (size_t i = 0; i < self->graph->n_node; i++) {
        const Onnx__NodeProto *node = self->graph->node[i];
        for (size_t k = 0; k < node->n_output; k++)
            CN_TRY(note(self->arena, &self->taken, node->output[k], 0));
        for (size_t k = 0; k < node->n_input; k++) {
            initializer *source = find_weight(self, node->input[k]);
            if (source)
                source->roles |= role_of(node, k);
            CN_TRY(note(self->arena, &self->taken, node->input[k], 0));
        }
    }
    for (size_t i = 0; i < self->graph->n_node; i++)
        for (size_t k = 0; k < self->graph->node[i]->n_input; k++)
            CN_TRY(separate_use(self, self->graph->node[i], k));
    return CLNET_OK;
}

clnet_status cn_onnx_untie(cn_onnx *onnx) {
    Onnx__GraphProto *graph = onnx->proto->graph;
    untying self = {.arena = &onnx->arena, .graph = graph};
    for (size_t i = 0; i < graph->n_initializer; i++)
        CN_TRY(add(&self, graph->initializer[i]));
    CN_TRY(replace_identities(&self));
    CN_TRY(separate_statistics(&self));
    // Before IR version 4, every initializer had to be an input too.
    if ((size_t)self.all.count > graph->n_initializer && onnx->proto->ir_version == 3)
        onnx->proto->ir_version = 4;
    graph->n_initializer = (size_t)self.all.count;
    graph->initializer = CN_NEW(self.arena, Onnx__TensorProto *, self.all.count);
    for (int i = 0; graph->initializer && i < self.all.count; i++)
        graph->initializer[i] = self.all.items[i].proto;
    return graph->initializer ? CLNET_OK : CLNET_ERROR_MEMORY;
}

// A graph's metadata is newer than some of the schemas that clnet is built with. Packing whatever
// else the graph has gives it as text under all of them.
static char *graph_notes(cn_onnx *onnx) {
    Onnx__GraphProto rest = *onnx->proto->graph;
    rest.n_node = rest.n_initializer = rest.n_sparse_initializer = 0;
    rest.n_input = rest.n_output = rest.n_value_info = 0;
    size_t bytes = onnx__graph_proto__get_packed_size(&rest);
    uint8_t *text = cn_arena_allocate(&onnx->arena, bytes + 1, 1);
    if (text)
        onnx__graph_proto__pack(&rest, text);
    for (size_t i = 0; text && i < bytes; i++)
        text[i] = text[i] ? text[i] : ' ';
    return (char *)text;
}

// The signature has a line such as "p_fc_weight: PARAMETER target='fc.weight'" for each.
clnet_status cn_onnx_declared_parameters(cn_onnx *onnx, cn_names *names) {
    char *notes = graph_notes(onnx);
    if (!notes)
        return CLNET_ERROR_MEMORY;
    for (char *at = strstr(notes, "ExportedProgram.graph_signature"); at;) {
        char *kind = strstr(at, "PARAMETER");
        char *target = kind ? strstr(kind, "target='") : NULL;
        char *name = target ? strchr(target, '\'') + 1 : NULL;
        at = name ? strchr(name, '\'') : NULL;
        if (at) {
            *at++ = '\0';
            CN_TRY(CN_PUSH(&onnx->arena, *names, name));
        }
    }
    return CLNET_OK;
}
