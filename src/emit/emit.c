// Assembles the program: helpers, a function for each body, and the kernels that call them.
#include "emit/emit.h"

#include "emit/code.h"
#include "emit/kernels.h"
#include "plan/cost.h"

#include <inttypes.h>

enum { STAGE_ENTRY = 5, ROUND_ENTRY = 3 }; // as kernels_cl/table_*.cl read them

typedef struct {
    cn_writer writer;
    const cn_plan *plan;
    cn_program *program;
    cn_text functions;

    // Of the routine being written.
    int index;
    const cn_routine_plan *routine;
    int stages_at; // in the table
    int rounds_at;
    int table_kernels[2]; // serial and wide, or -1
    int *product_kernels; // by body, plus one
} emitter;

static const char *say_body_name(emitter *e, int body) {
    return cn_say(&e->writer, "routine%d_body%d", e->index, body);
}

static const char *scratch_space(const emitter *e) {
    return e->routine->local_scratch ? "local" : "global";
}

static void write_bodies(emitter *e) {
    cn_text cases = {0};
    for (int i = 0; i < e->routine->bodies.count; i++) {
        const cn_body *body = &e->routine->bodies.items[i];
        cn_body_writer w = {&e->writer, e->plan, e->routine, body,
                            &e->routine->stages.items[body->stage]};
        cn_text_add(&e->functions, "\nINLINE void %s(BODY_PARAMETERS(%s)) {\n%s}\n",
                    say_body_name(e, i), scratch_space(e), cn_say_body(&w));
        if (!cn_is_gpu_product(e->plan, w.stage))
            cn_text_add(&cases, "case %d: %s(BODY_ARGUMENTS, numbers, unit, end_unit); break;\n", i,
                        say_body_name(e, i));
    }
    const char *all_cases = cn_say_text(&e->writer, &cases);
    if (e->routine->tabled && *all_cases)
        cn_text_add(
            &e->functions,
            "\nINLINE void routine%d(BODY_PARAMETERS(%s), int body) {\nswitch (body) {\n%s}\n}\n",
            e->index, scratch_space(e), all_cases);
}

static void push(emitter *e, int64_t number) {
    cn_writer_keep(&e->writer, CN_PUSH(&e->program->arena, e->program->table, number));
}

// Each stage gets an entry, and a row of the numbers in which it differs from others of its body.
static void write_stage_table(emitter *e) {
    const cn_routine_plan *routine = e->routine;
    e->stages_at = e->program->table.count;
    int64_t row = e->stages_at + (int64_t)STAGE_ENTRY * routine->stages.count;
    CN_EACH (stage, routine->stages) {
        int64_t entry[STAGE_ENTRY] = {stage->body, row, stage->units, stage->groups,
                                      stage->first_group};
        for (int i = 0; i < STAGE_ENTRY; i++)
            push(e, entry[i]);
        row += stage->body < 0 ? 0 : routine->bodies.items[stage->body].column_count;
    }
    CN_EACH (stage, routine->stages) {
        if (stage->body < 0)
            continue;
        const cn_body *body = &routine->bodies.items[stage->body];
        int start = e->program->table.count;
        for (int i = 0; i < body->column_count; i++)
            push(e, 0);
        for (int i = 0; e->writer.status == CLNET_OK && i < cn_stage_number_count(stage); i++)
            if (body->columns[i] >= 0)
                e->program->table.items[start + body->columns[i]] =
                    cn_stage_number(e->plan, stage, i);
    }
    e->rounds_at = e->program->table.count;
}

static int most_phases(const emitter *e, int first, int end) {
    int phases = 1;
    for (int i = first; i < end; i++)
        phases = (int)cn_max(phases, e->routine->stages.items[i].phases);
    return phases;
}

enum { LOOKS_AT_DOOR = 1 << 19, LOOKS_FOR_OFFER = 1 << 21 }; // about 0.1 ms and 0.4 ms

static bool has_crew(const cn_routine_plan *routine) {
    return routine->resident && routine->launches.items[0].groups > 1;
}

static const char *say_listening(emitter *e, const char *work) {
    cn_writer *writer = &e->writer;
    return CN_FILL(writer, cn_kernel_cpu_listen, {"work", work},
                   {"door", cn_say_integer(writer, CN_RING_DOOR)},
                   {"states", cn_say_integer(writer, CN_DOOR_STATES)},
                   {"called", cn_say_integer(writer, CN_DOOR_CALLED)},
                   {"called_last", cn_say_integer(writer, CN_DOOR_CALLED_LAST)},
                   {"waiting", cn_say_integer(writer, CN_DOOR_WAITING)},
                   {"looks", cn_say_integer(writer, LOOKS_AT_DOOR)});
}

static int write_kernel(emitter *e, int64_t local_slots, const char *work) {
    cn_writer *writer = &e->writer;
    const cn_routine_plan *routine = e->routine;
    bool strands = routine == e->plan->strands;
    const char *scratch =
        routine->local_scratch
            ? cn_say(writer,
                     "local ulong scratch_slots[%" PRId64 "];\n"
                     "local uchar *scratch = (local uchar *)scratch_slots;\n",
                     cn_max(1, routine->scratch_bytes / 8))
            : cn_say(writer,
                     "global uchar *scratch = all_scratch + get_group_id(%d) * %" PRId64 ";\n",
                     !strands, routine->scratch_bytes);
    bool listens = cn_listens(e->plan, e->index);
    if (listens)
        work = say_listening(e, work);
    int kernel = e->program->kernel_count++;
    cn_text_add(&e->functions, "\n%s",
                CN_FILL(writer, strands ? cn_kernel_strands : cn_kernel_launch,
                        {"name", cn_kernel_name(kernel).text},
                        {"promise", listens || has_crew(routine) ? "EXCHANGED" : "UNALIASED"},
                        {"header", cn_say_integer(writer, CN_RING_HEADER)},
                        {"local_slots", cn_say_integer(writer, cn_max(1, local_slots))},
                        {"state_bytes", cn_say_integer(writer, e->plan->state_bytes)},
                        {"scratch", scratch}, {"work", work}));
    return kernel;
}

static const char *say_table_wide(emitter *e, int phases, const char *call) {
    return CN_FILL(&e->writer,
                   e->plan->target.shape == CN_GPU_SHAPE ? cn_kernel_table_groups
                                                         : cn_kernel_table_shares,
                   {"stages", cn_say_integer(&e->writer, e->stages_at)},
                   {"phases", cn_say_integer(&e->writer, phases)}, {"call", call});
}

static cn_call call_product(emitter *e, const cn_launch *launch) {
    const cn_stage *stage = &e->routine->stages.items[launch->first_stage];
    int *kernel = &e->product_kernels[stage->body];
    if (!*kernel) {
        const char *call =
            cn_say(&e->writer, "%s(BODY_ARGUMENTS, table + stage[1], unit, end_unit);\n",
                   say_body_name(e, stage->body));
        *kernel =
            1 + write_kernel(e, cn_product_local_slots(e->plan, stage), say_table_wide(e, 1, call));
    }
    return (cn_call){*kernel - 1, launch->first_stage, launch->end_stage};
}

static cn_call call_tabled_wide(emitter *e, const cn_launch *launch) {
    if (e->table_kernels[1] < 0) {
        const char *call =
            cn_say(&e->writer,
                   "routine%d(BODY_ARGUMENTS, table + stage[1], unit, end_unit, (int)stage[0]);\n",
                   e->index);
        e->table_kernels[1] =
            write_kernel(e, e->routine->partial_count,
                         say_table_wide(e, most_phases(e, 0, e->routine->stages.count), call));
    }
    return (cn_call){e->table_kernels[1], launch->first_stage, launch->end_stage};
}

static cn_call call_tabled_serial(emitter *e, const cn_launch *launch) {
    if (e->table_kernels[0] < 0)
        e->table_kernels[0] =
            write_kernel(e, e->routine->partial_count,
                         CN_FILL(&e->writer, cn_kernel_table_serial,
                                 {"stages", cn_say_integer(&e->writer, e->stages_at)},
                                 {"rounds", cn_say_integer(&e->writer, e->rounds_at)},
                                 {"dispatch", cn_say(&e->writer, "routine%d", e->index)}));
    cn_call call = {e->table_kernels[0], (e->program->table.count - e->rounds_at) / ROUND_ENTRY, 0};
    for (int first = launch->first_stage, end = 0; first < launch->end_stage; first = end) {
        end = cn_level_end(e->routine, first, launch->end_stage);
        for (int phase = 0; phase < most_phases(e, first, end); phase++) {
            push(e, first);
            push(e, end);
            push(e, phase);
        }
    }
    call.end = (e->program->table.count - e->rounds_at) / ROUND_ENTRY;
    return call;
}

// Calls the stages from `first` to `end`, which share a level, once for each phase.
static void add_level(emitter *e, cn_text *text, const cn_launch *launch, int first, int end) {
    cn_writer *writer = &e->writer;
    int phases = most_phases(e, first, end);
    cn_text_add(text, "#pragma unroll\nfor (int phase = 0; phase < %d; phase++) {\n", phases);
    for (int i = first; i < end; i++) {
        const cn_stage *stage = &e->routine->stages.items[i];
        const char *form = "if ($share < $groups)\n$body(BODY_ARGUMENTS, table, $share * $units / "
                           "$groups, ($share + 1) * $units / $groups);\n";
        if (launch->kind == CN_LAUNCH_SERIAL)
            form = "$body(BODY_ARGUMENTS, table, 0, $units);\n";
        else if (launch->kind == CN_LAUNCH_SLICED)
            form = "$body(BODY_ARGUMENTS, table, slice * ($units / $groups), (slice + 1) * ($units "
                   "/ $groups));\n";
        else if (stage->units == stage->groups)
            form = "if ($share < $groups)\n$body(BODY_ARGUMENTS, table, $share, $share + 1);\n";
        const char *share = cn_say(writer, "((group + %" PRId64 ") %% %" PRId64 ")",
                                   launch->groups - stage->first_group, launch->groups);
        cn_text_add(text, "%s",
                    CN_FILL(writer, form, {"body", say_body_name(e, stage->body)},
                            {"share", stage->first_group ? share : "group"},
                            {"units", cn_say_integer(writer, stage->units)},
                            {"groups", cn_say_integer(writer, stage->groups)}));
    }
    bool waits = launch->kind == CN_LAUNCH_SERIAL || phases > 1;
    cn_text_add(text, "%s}\n", waits ? "BARRIER(ALL_MEMORY);\n" : "");
}

static void add_crew_level(emitter *e, cn_text *text, const cn_launch *launch, int first, int end) {
    cn_text calls = {0};
    bool shared = false;
    for (int i = first; i < end; i++) {
        const cn_stage *stage = &e->routine->stages.items[i];
        shared |= stage->groups > 1;
        cn_text_add(&calls, "%s",
                    CN_FILL(&e->writer,
                            "if (share < $groups)\n$body(BODY_ARGUMENTS, table, share * $units / "
                            "$groups, (share + 1) * $units / $groups);\n",
                            {"body", say_body_name(e, stage->body)},
                            {"units", cn_say_integer(&e->writer, stage->units)},
                            {"groups", cn_say_integer(&e->writer, stage->groups)}));
    }
    cn_text_add(
        text, "%s",
        CN_FILL(&e->writer,
                shared ? cn_kernel_cpu_crew_level : "{\nconst position share = group;\n$work;\n}\n",
                {"size", cn_say_integer(&e->writer, launch->groups)},
                {"work", cn_say_text(&e->writer, &calls)}));
}

static cn_call call_crew(emitter *e, const cn_launch *launch) {
    cn_text text = {0};
    cn_text_add(&text, "volatile global uint *crew = (volatile global uint *)ring;\n"
                       "const int phase = 0;\nuint offer = 0;\n"
                       "for (long step = first_step; step < first_step + steps; step++) {\n");
    for (int first = launch->first_stage, end = 0; first < launch->end_stage; first = end) {
        end = cn_level_end(e->routine, first, launch->end_stage);
        add_crew_level(e, &text, launch, first, end);
    }
    cn_text_add(&text, "}\nif (group == 0)\ntell_crew(crew, %" PRId64 ", 0);\n", launch->groups);
    return (cn_call){write_kernel(e, 0, cn_say_text(&e->writer, &text)), 0, 0};
}

static cn_call call_written_out(emitter *e, const cn_launch *launch) {
    cn_text text = {0};
    if (e->routine->resident)
        cn_text_add(&text, "for (long step = first_step; step < first_step + steps; step++) {\n");
    else if (launch->kind == CN_LAUNCH_SLICED)
        cn_text_add(&text,
                    "const long step = first_step;\nfor (position slice = group; steps > 0 && "
                    "slice < %" PRId64 "; slice += %" PRId64 ") {\n",
                    e->routine->stages.items[launch->first_stage].groups, launch->groups);
    else
        cn_text_add(&text, "const long step = first_step;\nif (steps > 0) {\n");
    for (int first = launch->first_stage, end = 0; first < launch->end_stage; first = end) {
        end = cn_level_end(e->routine, first, launch->end_stage);
        add_level(e, &text, launch, first, end);
    }
    cn_text_add(&text, "}\n");
    return (cn_call){write_kernel(e, e->routine->partial_count, cn_say_text(&e->writer, &text)), 0,
                     0};
}

static cn_call call_for(emitter *e, const cn_launch *launch) {
    if (launch->kind == CN_LAUNCH_CLBLAST)
        return (cn_call){-1, 0, 0};
    if (launch->kind == CN_LAUNCH_PRODUCT)
        return call_product(e, launch);
    if (has_crew(e->routine))
        return call_crew(e, launch);
    if (!e->routine->tabled)
        return call_written_out(e, launch);
    return launch->kind == CN_LAUNCH_SERIAL ? call_tabled_serial(e, launch)
                                            : call_tabled_wide(e, launch);
}

static clnet_status write_routine(emitter *e, int index, const cn_routine_plan *routine) {
    e->index = index;
    e->routine = routine;
    e->table_kernels[0] = e->table_kernels[1] = -1;
    e->product_kernels = CN_NEW(&e->writer.arena, int, e->routine->bodies.count);
    cn_call *calls = CN_NEW(&e->program->arena, cn_call, e->routine->launches.count);
    if (!calls || !e->product_kernels)
        return CLNET_ERROR_MEMORY;
    e->program->calls[index] = calls;
    write_bodies(e);
    write_stage_table(e);
    for (int i = 0; i < e->routine->launches.count; i++)
        calls[i] = call_for(e, &e->routine->launches.items[i]);
    return e->writer.status;
}

// All routines are written as if they were the first, and each then gets its own launch's call.
static clnet_status write_strands(emitter *e) {
    CN_TRY(write_routine(e, CN_STEP_ROUTINE, e->plan->strands));
    cn_call *calls = e->program->calls[CN_STEP_ROUTINE];
    for (int routine = CN_STEP_ROUTINE; routine < e->plan->graph->routines.count; routine++)
        e->program->calls[routine] = &calls[routine];
    return CLNET_OK;
}

// The largest count or element that a stage's code works out, within one replica.
static int64_t farthest_position(const cn_plan *plan, const cn_stage *stage) {
    int64_t farthest = stage->kind == CN_STAGE_PRODUCT
                           ? cn_max(cn_stage_points(stage, 0, stage->kept), cn_stage_terms(stage))
                           : cn_stage_points(stage, 0, stage->rank);
    CN_EACH (instruction, stage->code) {
        if (instruction->access < 0)
            continue;
        cn_reach reach = cn_reach_of(stage, instruction);
        int64_t first = cn_stage_number(plan, stage, cn_access_numbers(stage, instruction->access));
        farthest = cn_max(farthest, cn_size_sum(first, reach.last - reach.first));
    }
    return farthest;
}

// GPUs work with 32-bit positions much faster, where those reach far enough.
static const char *position_type(const cn_plan *plan) {
    int64_t reach = 0;
    for (int i = 0; i < plan->graph->routines.count; i++)
        CN_EACH (stage, plan->routines[i].stages)
            reach = cn_max(reach, farthest_position(plan, stage));
    return plan->target.shape == CN_GPU_SHAPE && reach < INT32_MAX / 2 ? "int" : "long";
}

static void add_helpers(emitter *e, cn_text *text, int width) {
    cn_writer *writer = &e->writer;
    const char *lanes = "0";
    for (int lane = 1; lane < width; lane++)
        lanes = cn_say(writer, "%s, %d", lanes, lane);
    bool own_maths = e->plan->target.shape == CN_CPU_SHAPE;
    cn_blank blanks[] = {{"T", ""},
                         {"N", cn_say_integer(writer, width)},
                         {"W", cn_say_width(writer, width)},
                         {"H", cn_say_integer(writer, width / 2)},
                         {"lanes", lanes},
                         {"log", own_maths ? cn_say(writer, "log_%d", width) : "log"},
                         {"sin", own_maths ? cn_say(writer, "sin_%d", width) : "sin"}};
    cn_text_add(text, "\n%s", cn_fill(writer, cn_kernel_lanes, blanks, CN_COUNT(blanks)));
    for (int type = 0; type < CN_TYPE_COUNT; type++) {
        blanks[0].text = cn_memory_type((clnet_type)type);
        if (width <= writer->memory_width[type])
            cn_text_add(text, "\n%s", cn_fill(writer, cn_kernel_vectors, blanks, CN_COUNT(blanks)));
    }
    if ((writer->maths_widths | (own_maths ? writer->random_widths : 0)) & width)
        cn_text_add(text, "\n%s", cn_fill(writer, cn_kernel_maths, blanks, CN_COUNT(blanks)));
    if (writer->random_widths & width)
        cn_text_add(text, "\n%s", cn_fill(writer, cn_kernel_random, blanks, CN_COUNT(blanks)));
}

static clnet_status write_program(emitter *e) {
    const cn_plan *plan = e->plan;
    cn_writer *writer = &e->writer;
    e->program->calls = CN_NEW(&e->program->arena, cn_call *, plan->graph->routines.count);
    if (!e->program->calls)
        return CLNET_ERROR_MEMORY;
    push(e, 0); // a buffer cannot be empty
    for (int routine = 0; routine < plan->graph->routines.count; routine++)
        if (!cn_runs_in_strands(plan, routine))
            CN_TRY(write_routine(e, routine, &plan->routines[routine]));
    if (plan->strands)
        CN_TRY(write_strands(e));
    cn_text text = {0};
    cn_text_add(&text, "%s",
                CN_FILL(writer, cn_kernel_common,
                        {"group", cn_say_integer(writer, plan->target.group_size)},
                        {"position", position_type(plan)}));
    for (int width = 1; width <= plan->target.vector_width; width *= 2)
        add_helpers(e, &text, width);
    bool crews = false;
    for (int routine = 0; routine < plan->graph->routines.count; routine++)
        crews |= has_crew(&plan->routines[routine]);
    if (crews)
        cn_text_add(&text, "\n%s",
                    CN_FILL(writer, cn_kernel_cpu_crew,
                            {"looks", cn_say_integer(writer, LOOKS_FOR_OFFER)}));
    cn_text_add(&text, "%s", cn_indent(writer, cn_say_text(writer, &e->functions)));
    e->program->source = cn_arena_string(&e->program->arena, cn_say_text(writer, &text));
    return e->program->source ? writer->status : CLNET_ERROR_MEMORY;
}

clnet_status cn_emit(const cn_plan *plan, cn_program *program) {
    *program = (cn_program){0};
    emitter e = {.plan = plan, .program = program};
    clnet_status status = write_program(&e);
    cn_text_free(&e.functions);
    cn_arena_free(&e.writer.arena);
    return status;
}

void cn_program_free(cn_program *program) {
    cn_arena_free(&program->arena);
    *program = (cn_program){0};
}
