#include "emit/code.h"

#include <string.h>

static bool varies(const cn_body_writer *w, int number) {
    return w->body->columns[number] >= 0;
}

const char *cn_say_number(const cn_body_writer *w, int number) {
    if (varies(w, number))
        return cn_say(w->writer, "(%s)numbers[%d]",
                      number == CN_NUMBER_PERIOD ? "long" : "position", w->body->columns[number]);
    return cn_say_integer(w->writer, cn_stage_number(w->plan, w->stage, number));
}

static bool is_split(const cn_body_writer *w, int axis) {
    return w->stage->split_terms > 0 && axis == w->stage->kept;
}

const char *cn_say_extent(const cn_body_writer *w, int axis) {
    const char *extent = cn_say_number(w, CN_NUMBER_EXTENTS + axis);
    if (!is_split(w, axis))
        return extent;
    return cn_say(w->writer, "LEAST(%s, %s - i0 * %s)", extent,
                  cn_say_number(w, CN_NUMBER_SPLIT_TERMS), extent);
}

bool cn_extent_divides(const cn_body_writer *w, int axis, int64_t size) {
    return size == 1 || (!is_split(w, axis) && !varies(w, CN_NUMBER_EXTENTS + axis) &&
                         w->stage->extents[axis] % size == 0);
}

static cn_lanes_writer section_lanes(const cn_body_writer *w, bool inner) {
    const cn_tiling *tiling = &w->stage->tiling;
    return (cn_lanes_writer){w->writer, inner ? tiling->inner_width : tiling->outer_width,
                             w->plan->target.shape == CN_CPU_SHAPE};
}

// One instruction, with what its section has in common.
typedef struct {
    const cn_body_writer *w;
    int index;
    const cn_instruction *instruction;
    cn_access access; // with CN_LANES_SAME, if it has none
    cn_lanes_writer lanes;
    int axis;               // along which the lanes lie
    const char *row_offset; // if set, it stands for the indices of a product's rows
} site;

static site site_at(const cn_body_writer *w, int index) {
    const cn_stage *stage = w->stage;
    const cn_instruction *instruction = &stage->code.items[index];
    bool inner = index < stage->inner_count;
    return (site){w,
                  index,
                  instruction,
                  instruction->access >= 0 ? stage->accesses.items[instruction->access]
                                           : (cn_access){0},
                  section_lanes(w, inner),
                  inner ? stage->tiling.inner_axis : stage->tiling.outer_axis,
                  NULL};
}

static const char *own_number(const site *s, int which) {
    return cn_say_number(s->w, cn_instruction_numbers(s->w->stage, s->index) + which);
}

static const char *stride_along(const site *s, int axis) {
    return cn_say_number(s->w, cn_access_numbers(s->w->stage, s->instruction->access) + 1 + axis);
}

// How far the indices of some axes move an access, as terms to add.
static const char *say_movement(const site *s, int first_axis, int end_axis) {
    cn_text text = {0};
    for (int axis = first_axis; axis < end_axis; axis++) {
        const char *stride = stride_along(s, axis);
        if (axis == 0 && s->access.by_group)
            cn_text_add(&text, " + (position)get_group_id(0) * %s", stride);
        else if (strcmp(stride, "0") != 0)
            cn_text_add(&text, strcmp(stride, "1") == 0 ? " + i%d%.0s" : " + i%d * %s", axis,
                        stride);
    }
    return cn_say_text(s->w->writer, &text);
}

// The element that the access's first lane names.
static const char *say_element(const site *s) {
    const cn_stage *stage = s->w->stage;
    const char *first = cn_say_number(s->w, cn_access_numbers(stage, s->instruction->access));
    if (!s->row_offset)
        return cn_say(s->w->writer, "%s%s", first, say_movement(s, 0, stage->rank));
    return cn_say(s->w->writer, "%s%s + %s%s", first, say_movement(s, 0, stage->first_row_axis),
                  s->row_offset, say_movement(s, stage->kept, stage->rank));
}

static const char *say_pointer(const site *s) {
    static const char *const pools[] = {"shared", "state", "scratch", "ring"};
    const cn_body_writer *w = s->w;
    cn_pool pool = w->plan->buffers.items[s->access.buffer].pool;
    const char *space = pool == CN_POOL_SHARED ? "global const" : "global";
    if (pool == CN_POOL_SCRATCH && w->routine->local_scratch)
        space = "local";
    const char *sample = "";
    if (pool == CN_POOL_RING) {
        sample =
            cn_say(w->writer, " + ((%s) * get_num_groups(1) + get_group_id(1)) * %s",
                   w->stage->period > 1 ? "step / period - ring_step / period" : "step - ring_step",
                   own_number(s, 0));
    }
    if (s->instruction->action == CN_DO_STORE && s->instruction->detail == CN_STORE_BY_ROW)
        sample = cn_say(w->writer, " + step %% %s * %s", own_number(s, 0), own_number(s, 1));
    return cn_say(w->writer, "((%s %s *)%s + (%s)%s)", space, cn_memory_type(s->instruction->type),
                  pools[pool], say_element(s), sample);
}

// The name of one of vectors.cl's functions.
static const char *say_helper(const site *s, const char *verb) {
    clnet_type type = s->instruction->type == CLNET_BOOL ? CLNET_U8 : s->instruction->type;
    int *widest = &s->w->writer->memory_width[type];
    *widest = (int)cn_max(*widest, s->lanes.width);
    return cn_say(s->w->writer, "%s_%s%d", verb, cn_memory_type(type), s->lanes.width);
}

static const char *say_in_register(const site *s, const char *loaded) {
    cn_writer *writer = s->w->writer;
    if (cn_type_size(s->instruction->type) > 1)
        return loaded;
    return cn_say(writer,
                  s->instruction->type == CLNET_BOOL ? "(convert_%s(%s) != 0)" : "convert_%s(%s)",
                  cn_say_type(s->lanes, CLNET_I32), loaded);
}

static const char *say_read(const site *s, const char *pointer) {
    cn_writer *writer = s->w->writer;
    const char *loaded = NULL;
    if (s->access.lanes == CN_LANES_TRANSPOSED)
        loaded = "square[r]";
    else if (s->access.lanes == CN_LANES_SAME)
        loaded = cn_say(writer, "(%s%s)*%s", cn_memory_type(s->instruction->type),
                        cn_say_width(writer, s->lanes.width), pointer);
    else if (s->access.lanes == CN_LANES_STRIDED)
        loaded = cn_say(writer, "%s(%s, %s, live)", say_helper(s, "load_strided"), pointer,
                        stride_along(s, s->axis));
    else
        loaded = cn_say(writer, "%s(%s)", say_helper(s, "load"), pointer);
    return say_in_register(s, loaded);
}

const char *cn_say_load(const cn_body_writer *w, int instruction) {
    site s = site_at(w, instruction);
    return say_read(&s, say_pointer(&s));
}

const char *cn_say_square_line(const cn_body_writer *w) {
    site s = site_at(w, 0);
    while (s.access.lanes != CN_LANES_TRANSPOSED)
        s = site_at(w, s.index + 1);
    s.access.lanes = CN_LANES_ADJACENT;
    return say_read(&s, say_pointer(&s));
}

const char *cn_say_row_offset(const cn_body_writer *w) {
    site s = site_at(w, 0);
    return cn_say(w->writer, "0%s", say_movement(&s, w->stage->first_row_axis, w->stage->kept - 1));
}

const char *cn_say_left(const cn_body_writer *w, const char *row_offset) {
    site s = site_at(w, 0);
    s.row_offset = row_offset;
    return say_read(&s, say_pointer(&s));
}

static const char *say_store(const site *s) {
    cn_writer *writer = s->w->writer;
    clnet_type type = s->instruction->type;
    const char *x = cn_say(writer, "v%d", s->instruction->operands[0]);
    if (cn_type_size(type) == 1)
        x = cn_say(writer, "convert_uchar%s(%s%s)", cn_say_width(writer, s->lanes.width), x,
                   type == CLNET_BOOL ? " & 1" : "");
    const char *pointer = say_pointer(s);
    switch (s->access.lanes) {
    case CN_LANES_SAME: return cn_say(writer, "*%s = %s", pointer, x);
    case CN_LANES_PADDED: return cn_say(writer, "%s(%s, %s)", say_helper(s, "store"), x, pointer);
    case CN_LANES_ADJACENT:
        return cn_say(writer, "%s(%s, %s, live)", say_helper(s, "store_part"), x, pointer);
    default:
        return cn_say(writer, "%s(%s, %s, %s, live)", say_helper(s, "store_strided"), x, pointer,
                      stride_along(s, s->axis));
    }
}

// Each lane's element, as i64.
static const char *say_positions(const site *s) {
    const char *type = cn_say_type(s->lanes, CLNET_I64);
    return cn_say(s->w->writer, "((%s)(%s) + convert_%s(LANES_%d) * (long)%s)", type,
                  say_element(s), type, s->lanes.width, stride_along(s, s->axis));
}

static const char *say_gather(const site *s, bool same_index) {
    cn_writer *writer = s->w->writer;
    int index = s->instruction->operands[0];
    if (same_index)
        return say_read(s, cn_say(writer, "(%s + checked(v%d%s, %s, ring, %s) * %s)",
                                  say_pointer(s), index, s->lanes.width > 1 ? ".s0" : "",
                                  own_number(s, 0), own_number(s, 2), own_number(s, 1)));
    return say_in_register(s, cn_say(writer, "%s(%s, %s, live, convert_%s(v%d), %s, %s, ring, %s)",
                                     say_helper(s, "gather"), say_pointer(s),
                                     stride_along(s, s->axis), cn_say_type(s->lanes, CLNET_I64),
                                     index, own_number(s, 0), own_number(s, 1), own_number(s, 2)));
}

static const char *say_random(const site *s) {
    s->w->writer->random_widths |= s->lanes.width;
    return cn_say(s->w->writer, "%s_%d(%s, %s, %s ? -1L : step, seed)",
                  s->instruction->detail == CLNET_NORMAL ? "normal" : "uniform", s->lanes.width,
                  say_positions(s), own_number(s, 0), own_number(s, 1));
}

static const char *say_literal(const site *s) {
    cn_writer *writer = s->w->writer;
    clnet_type type = s->instruction->type;
    int number = cn_instruction_numbers(s->w->stage, s->index);
    const char *lane = cn_say_literal(writer, type, s->instruction->literal);
    if (varies(s->w, number))
        lane = cn_say(writer, "as_%s((%s)numbers[%d])", cn_lane_type(type),
                      cn_type_size(type) == 8 ? "long" : "int", s->w->body->columns[number]);
    return cn_say(writer, type == CLNET_BOOL ? "(%s)%s != 0" : "(%s)%s",
                  cn_say_type(s->lanes, type), lane);
}

// A product that only one sum reads is spelt out inside it, where the compiler may fuse the two.
static const char *say_operand(const site *s, int which, bool is_sum) {
    const cn_stage *stage = s->w->stage;
    int operand = s->instruction->operands[which];
    const cn_instruction *maker = &stage->code.items[operand];
    bool fuses = is_sum && maker->action == CN_DO_APPLY && maker->detail == CN_MUL &&
                 cn_type_is_float(maker->type);
    int readers = 0;
    for (int i = operand + 1; fuses && i < stage->code.count; i++)
        for (int j = 0; j < stage->code.items[i].operand_count; j++)
            readers += stage->code.items[i].operands[j] == operand;
    if (fuses && readers == 1)
        return cn_say(s->w->writer, "(v%d * v%d)", maker->operands[0], maker->operands[1]);
    return cn_say(s->w->writer, "v%d", operand);
}

static const char *say_apply(const site *s) {
    const cn_instruction *instruction = s->instruction;
    cn_scalar_op op = (cn_scalar_op)instruction->detail;
    const char *operands[3] = {"", "", ""};
    for (int i = 0; i < instruction->operand_count; i++)
        operands[i] = say_operand(s, i, op == CN_ADD || op == CN_SUB);
    clnet_type working =
        s->w->stage->code.items[instruction->operands[instruction->operand_count - 1]].type;
    return op == CN_CAST ? cn_say_cast(s->lanes, operands[0], working, instruction->type)
                         : cn_say_operation(s->lanes, op, working, operands);
}

static const char *say_accumulate(const site *s, const char *suffix) {
    const cn_body_writer *w = s->w;
    clnet_reduction kind = (clnet_reduction)s->instruction->detail;
    clnet_type type = s->instruction->type;
    const char *name = cn_say(w->writer, "a%d%s", s->index, suffix);
    const char *combined =
        cn_say_combine(s->lanes, kind, type, name, say_operand(s, 0, kind == CLNET_REDUCE_SUM));
    if (s->axis >= w->stage->kept && !cn_extent_divides(w, s->axis, s->lanes.width)) {
        const char *const choice[3] = {cn_say(w->writer, "(LANES_%d < live)", s->lanes.width),
                                       combined, name};
        combined = cn_say_operation(s->lanes, CN_SELECT, type, choice);
    }
    return cn_say(w->writer, "%s = %s", name, combined);
}

static const char *say_value(const site *s, const bool *same_in_all_lanes) {
    const char *type = cn_say_type(s->lanes, s->instruction->type);
    switch (s->instruction->action) {
    case CN_DO_LITERAL: return say_literal(s);
    case CN_DO_STEP: return cn_say(s->w->writer, "(%s)step", type);
    case CN_DO_SEED: return cn_say(s->w->writer, "(%s)seed", type);
    case CN_DO_INDEX: return cn_say(s->w->writer, "convert_%s%s", type, say_positions(s));
    case CN_DO_RANDOM: return say_random(s);
    case CN_DO_LOAD: return cn_say_load(s->w, s->index);
    case CN_DO_GATHER:
        return say_gather(s, s->lanes.width == 1 || same_in_all_lanes[s->instruction->operands[0]]);
    default: return say_apply(s);
    }
}

static const char *say_section(const cn_body_writer *w, int first, int end, const char *suffix) {
    bool *same = CN_NEW(&w->writer->arena, bool, w->stage->code.count);
    cn_writer_keep(w->writer, same ? CLNET_OK : CLNET_ERROR_MEMORY);
    // Every load stays ahead of the stores that could overwrite what it reads.
    cn_text values = {0};
    cn_text last_only = {0};
    cn_text stores = {0};
    for (int i = first; same && i < end; i++) {
        site s = site_at(w, i);
        cn_text *text = s.instruction->action == CN_DO_STORE ? &stores : &values;
        text = s.instruction->last_only ? &last_only : text;
        same[i] = s.access.lanes == CN_LANES_SAME;
        for (int j = 0; j < s.instruction->operand_count; j++)
            same[i] &= same[s.instruction->operands[j]];
        if (s.instruction->action == CN_DO_STORE)
            cn_text_add(text, "%s;\n", say_store(&s));
        else if (s.instruction->action == CN_DO_ACCUMULATE)
            cn_text_add(text, "%s;\n", say_accumulate(&s, suffix));
        else
            cn_text_add(text, "const %s v%d = %s;\n", cn_say_type(s.lanes, s.instruction->type), i,
                        say_value(&s, same));
    }
    const char *guarded = cn_say_text(w->writer, &last_only);
    if (*guarded)
        cn_text_add(&values, "if (step == last_step) {\n%s}\n", guarded);
    cn_text_add(&values, "%s", cn_say_text(w->writer, &stores));
    return cn_say_text(w->writer, &values);
}

const char *cn_say_inner(const cn_body_writer *w, const char *suffix) {
    return say_section(w, 0, w->stage->inner_count, suffix);
}

const char *cn_say_outer(const cn_body_writer *w) {
    return say_section(w, w->stage->inner_count, w->stage->code.count, "");
}
