// Assembles the program: helpers, a function for each body, the table and the kernels.
#include "emit/emit.h"

#include "emit/emitter.h"
#include "emit/kernels.h"
#include "plan/cost.h"

static void write_bodies(cn_emitter *e) {
    for (int i = 0; i < e->routine->bodies.count; i++) {
        const cn_body *body = &e->routine->bodies.items[i];
        cn_body_writer w = {&e->writer, e->plan, e->routine, body,
                            &e->routine->stages.items[body->stage]};
        cn_text_add(&e->functions, "\nINLINE void %s(BODY_PARAMETERS(%s)) {\n%s}\n",
                    cn_say_body_name(e, i), cn_scratch_space(e), cn_say_body(&w));
    }
}

// Each stage gets an entry, and a row of the numbers in which it differs from others of its body.
static void write_stage_table(cn_emitter *e) {
    const cn_routine_plan *routine = e->routine;
    e->stages_at = e->program->table.count;
    int64_t row = e->stages_at + (int64_t)CN_STAGE_ENTRY * routine->stages.count;
    CN_EACH (stage, routine->stages) {
        int64_t entry[CN_STAGE_ENTRY] = {stage->body, row, stage->units, stage->groups,
                                         stage->first_group};
        for (int i = 0; i < CN_STAGE_ENTRY; i++)
            cn_add_to_table(e, entry[i]);
        row += stage->body < 0 ? 0 : routine->bodies.items[stage->body].column_count;
    }
    CN_EACH (stage, routine->stages) {
        if (stage->body < 0)
            continue;
        const cn_body *body = &routine->bodies.items[stage->body];
        int start = e->program->table.count;
        for (int i = 0; i < body->column_count; i++)
            cn_add_to_table(e, 0);
        for (int i = 0; e->writer.status == CLNET_OK && i < cn_stage_number_count(stage); i++)
            if (body->columns[i] >= 0)
                e->program->table.items[start + body->columns[i]] =
                    cn_stage_number(e->plan, stage, i);
    }
    e->rounds_at = e->program->table.count;
}

static clnet_status write_routine(cn_emitter *e, int index, const cn_routine_plan *routine) {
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
        calls[i] = cn_write_launch(e, &e->routine->launches.items[i]);
    return e->writer.status;
}

// All routines are written as if they were the first, and each then gets its own launch's call.
static clnet_status write_strands(cn_emitter *e) {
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

static void add_helpers(cn_emitter *e, cn_text *text, int width) {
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

static clnet_status write_program(cn_emitter *e) {
    const cn_plan *plan = e->plan;
    cn_writer *writer = &e->writer;
    e->program->calls = CN_NEW(&e->program->arena, cn_call *, plan->graph->routines.count);
    if (!e->program->calls)
        return CLNET_ERROR_MEMORY;
    cn_add_to_table(e, 0); // a buffer cannot be empty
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
        crews |= cn_has_crew(&plan->routines[routine]);
    if (crews)
        cn_text_add(&text, "\n%s", cn_kernel_cpu_crew);
    cn_text_add(&text, "%s", cn_indent(writer, cn_say_text(writer, &e->functions)));
    e->program->source = cn_arena_string(&e->program->arena, cn_say_text(writer, &text));
    return e->program->source ? writer->status : CLNET_ERROR_MEMORY;
}

clnet_status cn_emit(const cn_plan *plan, cn_program *program) {
    *program = (cn_program){0};
    cn_emitter e = {.plan = plan, .program = program};
    clnet_status status = write_program(&e);
    cn_text_free(&e.functions);
    cn_arena_free(&e.writer.arena);
    return status;
}

void cn_program_free(cn_program *program) {
    cn_arena_free(&program->arena);
    *program = (cn_program){0};
}
