// Writes the kernels, which call the bodies as each kind of launch needs.
#include "emit/emitter.h"
#include "emit/kernels.h"

#include <inttypes.h>

static int most_phases(const cn_emitter *e, int first, int end) {
    int phases = 1;
    for (int i = first; i < end; i++)
        phases = (int)cn_max(phases, e->routine->stages.items[i].phases);
    return phases;
}

enum { LOOKS_AT_DOOR = 1 << 19 }; // about 0.1 ms

static const char *say_listening(cn_emitter *e, const char *work) {
    cn_writer *writer = &e->writer;
    return CN_FILL(writer, cn_kernel_cpu_listen, {"work", work},
                   {"door", cn_say_integer(writer, CN_RING_DOOR)},
                   {"states", cn_say_integer(writer, CN_DOOR_STATES)},
                   {"called", cn_say_integer(writer, CN_DOOR_CALLED)},
                   {"called_last", cn_say_integer(writer, CN_DOOR_CALLED_LAST)},
                   {"waiting", cn_say_integer(writer, CN_DOOR_WAITING)},
                   {"looks", cn_say_integer(writer, LOOKS_AT_DOOR)});
}

static int write_kernel(cn_emitter *e, int64_t local_slots, const char *work) {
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
                        {"promise", listens || cn_has_crew(routine) ? "EXCHANGED" : "UNALIASED"},
                        {"header", cn_say_integer(writer, CN_RING_HEADER)},
                        {"local_slots", cn_say_integer(writer, cn_max(1, local_slots))},
                        {"state_bytes", cn_say_integer(writer, e->plan->state_bytes)},
                        {"scratch", scratch}, {"work", work}));
    return kernel;
}

static const char *say_table_wide(cn_emitter *e, int phases, const char *call) {
    return CN_FILL(&e->writer,
                   e->plan->target.shape == CN_GPU_SHAPE ? cn_kernel_table_groups
                                                         : cn_kernel_table_shares,
                   {"stages", cn_say_integer(&e->writer, e->stages_at)},
                   {"phases", cn_say_integer(&e->writer, phases)}, {"call", call});
}

static cn_call call_product(cn_emitter *e, const cn_launch *launch) {
    const cn_stage *stage = &e->routine->stages.items[launch->first_stage];
    int *kernel = &e->product_kernels[stage->body];
    if (!*kernel) {
        const char *call =
            cn_say(&e->writer, "%s(BODY_ARGUMENTS, table + stage[1], unit, end_unit);\n",
                   cn_say_body_name(e, stage->body));
        *kernel =
            1 + write_kernel(e, cn_product_local_slots(e->plan, stage), say_table_wide(e, 1, call));
    }
    return (cn_call){*kernel - 1, launch->first_stage, launch->end_stage};
}

static bool has_own_code(const cn_launch *launch) {
    return launch->kind == CN_LAUNCH_PRODUCT || launch->kind == CN_LAUNCH_CLBLAST;
}

// Writes and names a function that runs any body of the serial launches, or of the wide ones. Each
// body that it leaves out saves compiling, and on a GPU registers.
static const char *write_dispatch(cn_emitter *e, bool serial) {
    const cn_routine_plan *routine = e->routine;
    bool *listed = CN_NEW(&e->writer.arena, bool, routine->bodies.count);
    if (!listed) {
        cn_writer_keep(&e->writer, CLNET_ERROR_MEMORY);
        return "";
    }
    const char *name = cn_say(&e->writer, "routine%d_%s", e->index, serial ? "serial" : "wide");
    cn_text_add(&e->functions,
                "\nINLINE void %s(BODY_PARAMETERS(%s), int body) {\nswitch (body) {\n", name,
                cn_scratch_space(e));
    CN_EACH (launch, routine->launches) {
        if (has_own_code(launch) || (launch->kind == CN_LAUNCH_SERIAL) != serial)
            continue;
        for (int i = launch->first_stage; i < launch->end_stage; i++) {
            int body = routine->stages.items[i].body;
            if (!listed[body])
                cn_text_add(&e->functions,
                            "case %d: %s(BODY_ARGUMENTS, numbers, unit, end_unit); break;\n", body,
                            cn_say_body_name(e, body));
            listed[body] = true;
        }
    }
    cn_text_add(&e->functions, "}\n}\n");
    return name;
}

static cn_call call_tabled_wide(cn_emitter *e, const cn_launch *launch) {
    if (e->table_kernels[1] < 0) {
        const char *call = cn_say(
            &e->writer, "%s(BODY_ARGUMENTS, table + stage[1], unit, end_unit, (int)stage[0]);\n",
            write_dispatch(e, false));
        e->table_kernels[1] =
            write_kernel(e, e->routine->partial_count,
                         say_table_wide(e, most_phases(e, 0, e->routine->stages.count), call));
    }
    return (cn_call){e->table_kernels[1], launch->first_stage, launch->end_stage};
}

static cn_call call_tabled_serial(cn_emitter *e, const cn_launch *launch) {
    if (e->table_kernels[0] < 0)
        e->table_kernels[0] =
            write_kernel(e, e->routine->partial_count,
                         CN_FILL(&e->writer, cn_kernel_table_serial,
                                 {"stages", cn_say_integer(&e->writer, e->stages_at)},
                                 {"rounds", cn_say_integer(&e->writer, e->rounds_at)},
                                 {"dispatch", write_dispatch(e, true)}));
    cn_call call = {e->table_kernels[0], (e->program->table.count - e->rounds_at) / CN_ROUND_ENTRY,
                    0};
    for (int first = launch->first_stage, end = 0; first < launch->end_stage; first = end) {
        end = cn_level_end(e->routine, first, launch->end_stage);
        for (int phase = 0; phase < most_phases(e, first, end); phase++) {
            cn_add_to_table(e, first);
            cn_add_to_table(e, end);
            cn_add_to_table(e, phase);
        }
    }
    call.end = (e->program->table.count - e->rounds_at) / CN_ROUND_ENTRY;
    return call;
}

static const char call_share[] =
    "if ($share < $groups)\n$body(BODY_ARGUMENTS, table, $share * $units / "
    "$groups, ($share + 1) * $units / $groups);\n";

// Calls the stages from `first` to `end`, which share a level, once for each phase.
static void add_level(cn_emitter *e, cn_text *text, const cn_launch *launch, int first, int end) {
    cn_writer *writer = &e->writer;
    int phases = most_phases(e, first, end);
    cn_text_add(text, "#pragma unroll\nfor (int phase = 0; phase < %d; phase++) {\n", phases);
    for (int i = first; i < end; i++) {
        const cn_stage *stage = &e->routine->stages.items[i];
        const char *form = call_share;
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
                    CN_FILL(writer, form, {"body", cn_say_body_name(e, stage->body)},
                            {"share", stage->first_group ? share : "group"},
                            {"units", cn_say_integer(writer, stage->units)},
                            {"groups", cn_say_integer(writer, stage->groups)}));
    }
    bool waits = launch->kind == CN_LAUNCH_SERIAL || phases > 1;
    cn_text_add(text, "%s}\n", waits ? "BARRIER(ALL_MEMORY);\n" : "");
}

static void add_crew_level(cn_emitter *e, cn_text *text, const cn_launch *launch, int first,
                           int end) {
    cn_text calls = {0};
    bool shared = false;
    for (int i = first; i < end; i++) {
        const cn_stage *stage = &e->routine->stages.items[i];
        shared |= stage->groups > 1;
        cn_text_add(&calls, "%s",
                    CN_FILL(&e->writer, call_share, {"share", "share"},
                            {"body", cn_say_body_name(e, stage->body)},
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

static cn_call call_crew(cn_emitter *e, const cn_launch *launch) {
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

static cn_call call_written_out(cn_emitter *e, const cn_launch *launch) {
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

cn_call cn_write_launch(cn_emitter *e, const cn_launch *launch) {
    if (launch->kind == CN_LAUNCH_CLBLAST)
        return (cn_call){-1, 0, 0};
    if (launch->kind == CN_LAUNCH_PRODUCT)
        return call_product(e, launch);
    if (cn_has_crew(e->routine))
        return call_crew(e, launch);
    if (!e->routine->tabled)
        return call_written_out(e, launch);
    return launch->kind == CN_LAUNCH_SERIAL ? call_tabled_serial(e, launch)
                                            : call_tabled_wide(e, launch);
}
