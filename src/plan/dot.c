// The plan as a picture: a box for each launch, and an arrow wherever one reads what another wrote.
#include "base/printable.h"
#include "plan/cost.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_STAGES_SHOWN = 12, NAMES_BYTES = 48 };

// Where arrows start or end, other than at launches, which count from 0.
enum { INPUTS = -1, OLD_STATE = -2, NEW_STATE = -3, PROBES = -4, TERMINAL_COUNT = 4 };

typedef struct {
    int launch;
    cn_reach reach;
} writing;

typedef struct {
    CN_LIST(writing) writings;
    bool is_fixed; // worked out once, so as good as a constant
} buffer_facts;

typedef struct {
    int from;
    int to;
    double bytes;
    double most_bytes; // of one named array, whose name comes first
    cn_names names;
} arrow;

typedef struct {
    const cn_plan *plan;
    int routine;
    cn_text *text;
    cn_arena arena;
    buffer_facts *buffers;
    CN_LIST(arrow) arrows;
    cn_index arrow_of; // by its two ends
    cn_index carried;  // the buffers and the names on each arrow
} drawing;

// Graphviz also reads "&name;" in a string as a character.
static void add_label(cn_text *text, const char *printable) {
    while (*printable) {
        int plain = (int)strcspn(printable, "&");
        cn_text_add_escaped(text, cn_phrase_of("%.*s", plain, printable).text);
        printable += plain;
        if (*printable == '&') {
            cn_text_add(text, "&amp;");
            printable++;
        }
    }
}

static const char *name_of(const drawing *d, int buffer) {
    const cn_buffer *array = &d->plan->buffers.items[buffer];
    int probe = buffer - d->plan->routines[d->routine].first_ring_buffer;
    return array->pool == CN_POOL_RING
               ? d->plan->graph->routines.items[d->routine].probes.items[probe].name
               : cn_node_at(d->plan->graph, array->value)->name;
}

static clnet_status add_flow(drawing *d, int from, int to, int buffer) {
    int ends[] = {from, to};
    int number = cn_index_find(&d->arrow_of, ends, sizeof ends);
    if (number < 0) {
        number = d->arrows.count;
        CN_TRY(cn_index_add(&d->arrow_of, &d->arena, ends, sizeof ends, number));
        CN_TRY(CN_PUSH(&d->arena, d->arrows, (arrow){.from = from, .to = to}));
    }
    int pair[] = {number, buffer};
    if (cn_index_find(&d->carried, pair, sizeof pair) >= 0)
        return CLNET_OK;
    CN_TRY(cn_index_add(&d->carried, &d->arena, pair, sizeof pair, 0));
    arrow *flow = &d->arrows.items[number];
    const cn_buffer *array = &d->plan->buffers.items[buffer];
    double bytes = (double)cn_dense_bytes(array);
    flow->bytes += bytes;
    const char *name = name_of(d, buffer);
    const char *key =
        cn_arena_format(&d->arena, "arrow %d: %s", number, name); // longer than a pair
    if (!key)
        return CLNET_ERROR_MEMORY;
    if (!*name || cn_index_find(&d->carried, key, strlen(key)) >= 0)
        return CLNET_OK;
    CN_TRY(cn_index_add(&d->carried, &d->arena, key, strlen(key), 0));
    CN_TRY(CN_PUSH(&d->arena, flow->names, name));
    if (bytes > flow->most_bytes) {
        flow->most_bytes = bytes;
        flow->names.items[flow->names.count - 1] = flow->names.items[0];
        flow->names.items[0] = name;
    }
    return CLNET_OK;
}

static clnet_status follow_store(drawing *d, int launch, int buffer, cn_reach reach) {
    buffer_facts *facts = &d->buffers[buffer];
    cn_pool pool = d->plan->buffers.items[buffer].pool;
    if (pool != CN_POOL_SCRATCH)
        CN_TRY(add_flow(d, launch, pool == CN_POOL_RING ? PROBES : NEW_STATE, buffer));
    writing *last =
        facts->writings.count ? &facts->writings.items[facts->writings.count - 1] : NULL;
    if (!last || last->launch != launch)
        return CN_PUSH(&d->arena, facts->writings, (writing){launch, reach});
    last->reach =
        (cn_reach){cn_min(last->reach.first, reach.first), cn_max(last->reach.last, reach.last)};
    return CLNET_OK;
}

static clnet_status follow_load(drawing *d, int launch, int buffer, cn_reach reach) {
    bool written = false;
    CN_EACH (earlier, d->buffers[buffer].writings) {
        if (earlier->reach.last < reach.first || earlier->reach.first > reach.last)
            continue;
        written = true;
        if (earlier->launch != launch)
            CN_TRY(add_flow(d, earlier->launch, launch, buffer));
    }
    const cn_buffer *array = &d->plan->buffers.items[buffer];
    cn_op op = cn_node_at(d->plan->graph, array->value)->op;
    if (written || array->pool != CN_POOL_STATE || op == CN_CONSTANT || d->buffers[buffer].is_fixed)
        return CLNET_OK;
    return add_flow(d, op == CN_INPUT ? INPUTS : OLD_STATE, launch, buffer);
}

static clnet_status follow_stage(drawing *d, int launch, const cn_stage *stage) {
    CN_EACH (instruction, stage->code) {
        int buffer = cn_buffer_of(stage, instruction);
        if (buffer != CN_NO_BUFFER)
            CN_TRY((instruction->action == CN_DO_STORE ? follow_store : follow_load)(
                d, launch, buffer, cn_reach_of(stage, instruction)));
    }
    return CLNET_OK;
}

static cn_phrase node_id(int routine, int end) {
    static const char *const terminals[] = {"inputs", "state", "next", "probes"};
    return end < 0 ? cn_phrase_of("r%d_%s", routine, terminals[-1 - end])
                   : cn_phrase_of("r%d_launch%d", routine, end);
}

static clnet_status draw_launch(drawing *d, int index) {
    const cn_routine_plan *routine = &d->plan->routines[d->routine];
    const cn_launch *launch = &routine->launches.items[index];
    cn_text_add(d->text, "    %s [label=\"%s\\l", node_id(d->routine, index).text,
                cn_launch_phrase(d->plan, routine, index).text);
    for (int i = launch->first_stage; i < launch->end_stage; i++) {
        const cn_stage *stage = &routine->stages.items[i];
        CN_TRY(follow_stage(d, index, stage));
        if (i - launch->first_stage >= MOST_STAGES_SHOWN)
            continue;
        cn_text_add(d->text, "  %s %s%s", cn_stage_kind_name(stage->kind),
                    cn_stage_space_phrase(stage).text, stage->names.count ? ": " : "");
        add_label(d->text,
                  cn_names_phrase(stage->names.count, stage->names.items, NAMES_BYTES).text);
        cn_text_add(d->text, "\\l");
    }
    int hidden = launch->end_stage - launch->first_stage - MOST_STAGES_SHOWN;
    if (hidden > 0)
        cn_text_add(d->text, "  and %d more\\l", hidden);
    cn_text_add(d->text, "\"];\n");
    return CLNET_OK;
}

static void draw_arrows(const drawing *d) {
    static const char *const labels[] = {"inputs", "state", "next state", "outputs"};
    bool drawn[TERMINAL_COUNT] = {false};
    CN_EACH (flow, d->arrows) {
        int terminal = -1 - (int)cn_min(flow->from, flow->to);
        if (terminal >= 0 && !drawn[terminal]) {
            drawn[terminal] = true;
            cn_text_add(d->text, "    %s [shape=ellipse, label=\"%s\"];\n",
                        node_id(d->routine, -1 - terminal).text, labels[terminal]);
        }
        cn_text_add(d->text, "    %s -> %s [label=\"", node_id(d->routine, flow->from).text,
                    node_id(d->routine, flow->to).text);
        add_label(d->text, cn_names_phrase(flow->names.count, flow->names.items, NAMES_BYTES).text);
        cn_text_add(d->text, "%s%s\"%s];\n", flow->names.count ? "\\n" : "",
                    cn_bytes_phrase(flow->bytes).text, terminal >= 0 ? ", style=dashed" : "");
    }
}

static clnet_status draw_routine(drawing *d) {
    const clnet_graph *graph = d->plan->graph;
    d->buffers = CN_NEW(&d->arena, buffer_facts, d->plan->buffers.count);
    if (!d->buffers)
        return CLNET_ERROR_MEMORY;
    CN_EACH (update, graph->routines.items[CN_SETUP_ROUTINE].updates)
        d->buffers[d->plan->buffer_of[update->state]].is_fixed =
            cn_node_at(graph, update->state)->stored.hidden;
    cn_text_add(d->text, "  subgraph cluster_%d {\n    label=\"", d->routine);
    add_label(d->text, cn_printable(graph->routines.items[d->routine].name, NAMES_BYTES).text);
    CN_EACH (prelude, graph->routines.items[d->routine].preludes) {
        cn_text_add(d->text, "\\nafter %" PRId64 " turn%s of ", prelude->turns,
                    prelude->turns == 1 ? "" : "s");
        add_label(d->text,
                  cn_printable(graph->routines.items[prelude->routine].name, NAMES_BYTES).text);
    }
    cn_text_add(d->text, "\";\n");
    for (int i = 0; i < d->plan->routines[d->routine].launches.count; i++)
        CN_TRY(draw_launch(d, i));
    draw_arrows(d);
    cn_text_add(d->text, "  }\n");
    return CLNET_OK;
}

clnet_status cn_plan_draw(const cn_plan *plan, cn_text *text) {
    cn_text_add(text, "digraph plan {\n"
                      "  graph [fontname=Helvetica];\n"
                      "  node [fontname=Helvetica, fontsize=11, shape=box];\n"
                      "  edge [fontname=Helvetica, fontsize=9];\n");
    for (int routine = 0; routine < plan->graph->routines.count; routine++) {
        drawing d = {.plan = plan, .routine = routine, .text = text};
        clnet_status status =
            plan->routines[routine].launches.count > 0 ? draw_routine(&d) : CLNET_OK;
        cn_arena_free(&d.arena);
        CN_TRY(status);
    }
    cn_text_add(text, "}\n");
    return CLNET_OK;
}
