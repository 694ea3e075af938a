// Puts a stage's code inside the loops of its kernel family.
#include "emit/code.h"
#include "emit/kernels.h"
#include "graph/build.h"

// One digit of a mixed-radix counter.
typedef struct {
    const char *name;
    const char *count;
    const char *scale; // or NULL
} digit;

static const char *say_index(const cn_body_writer *w, int axis) {
    return cn_say(w->writer, "i%d", axis);
}

static digit axis_digit(const cn_body_writer *w, int axis) {
    return (digit){say_index(w, axis), cn_say_extent(w, axis), NULL};
}

// A digit that counts pieces of an axis, and names each piece's first element.
static digit piece_digit(const cn_body_writer *w, const char *name, int axis, const char *size) {
    return (digit){name, cn_say(w->writer, "DIVIDE_UP(%s, %s)", cn_say_extent(w, axis), size),
                   size};
}

// Defines each digit from `counter`. The last runs fastest.
static const char *say_digits(const cn_body_writer *w, const char *counter, const digit *digits,
                              int count) {
    cn_text text = {0};
    for (int i = count - 1; i >= 0; i--) {
        cn_text_add(&text, "const position %s = %s", digits[i].name, counter);
        if (i > 0)
            cn_text_add(&text, " %% %s", digits[i].count);
        if (digits[i].scale)
            cn_text_add(&text, " * %s", digits[i].scale);
        cn_text_add(&text, ";\n");
        counter = cn_say(w->writer, "%s / %s", counter, digits[i].count);
    }
    return cn_say_text(w->writer, &text);
}

static const char *say_axes(const cn_body_writer *w, const char *counter, int first, int end) {
    digit digits[CN_MAX_AXES] = {{0}};
    for (int axis = first; axis < end; axis++)
        digits[axis - first] = axis_digit(w, axis);
    return say_digits(w, counter, digits, end - first);
}

static const char *say_points(const cn_body_writer *w, int first, int end) {
    const char *points = "(position)1";
    for (int axis = first; axis < end; axis++)
        points = cn_say(w->writer, "%s * %s", points, cn_say_extent(w, axis));
    return points;
}

// How many of `width` lanes lie within the axis, when the first is at `first`. It is a constant
// where it can be: Intel's compiler can skip a loop whose count is LEAST(1, ...).
static const char *say_live_from(const cn_body_writer *w, int axis, int width, const char *first) {
    if (cn_extent_divides(w, axis, width))
        return cn_say_integer(w->writer, width);
    return cn_say(w->writer, "(int)LEAST(%d, %s - %s)", width, cn_say_extent(w, axis), first);
}

static const char *say_live(const cn_body_writer *w, int axis, int width) {
    return say_live_from(w, axis, width, say_index(w, axis));
}

// Likewise for the vectors of a tile that begins at `start`.
static const char *say_live_vectors(const cn_body_writer *w) {
    const cn_tiling *tiling = &w->stage->tiling;
    if (tiling->tile_columns == 1)
        return "1";
    return cn_say(w->writer, "(int)LEAST(%d, DIVIDE_UP(%s - start, %d))", tiling->tile_columns,
                  cn_say_extent(w, tiling->outer_axis), tiling->outer_width);
}

// Fills `form` for each accumulator of `width` lanes: $I is its instruction, $K its place among the
// accumulators, $T and $t its type and lane type, $B the integer of that size, $start its first
// value, $when the condition under which it is wanted, and $combine is `so_far` combined with
// `term`, which are forms too.
static const char *for_accumulators(const cn_body_writer *w, int width, const char *form,
                                    const char *so_far, const char *term) {
    cn_lanes_writer lanes = {w->writer, width, false};
    cn_text text = {0};
    for (int i = 0, place = 0; i < w->stage->inner_count; i++) {
        const cn_instruction *sum = &w->stage->code.items[i];
        if (sum->action != CN_DO_ACCUMULATE)
            continue;
        clnet_reduction kind = (clnet_reduction)sum->detail;
        cn_blank blanks[] = {
            {"I", cn_say_integer(w->writer, i)},
            {"K", cn_say_integer(w->writer, place++)},
            {"T", cn_say_type(lanes, sum->type)},
            {"t", cn_lane_type(sum->type)},
            {"B", cn_type_size(sum->type) == 8 ? "ulong" : "uint"},
            {"start", cn_say_literal(w->writer, sum->type, cn_reduction_identity(kind))},
            {"when", sum->last_only ? "if (step == last_step)" : ""},
            {"combine", ""},
        };
        int count = CN_COUNT(blanks);
        blanks[count - 1].text =
            cn_say_combine(lanes, kind, sum->type, cn_fill(w->writer, so_far, blanks, count),
                           cn_fill(w->writer, term, blanks, count));
        cn_text_add(&text, "%s\n", cn_fill(w->writer, form, blanks, count));
    }
    return cn_say_text(w->writer, &text);
}

static const char *for_each_sum(const cn_body_writer *w, int width, const char *form) {
    return for_accumulators(w, width, form, "", "");
}

// The outer code, after `form` has defined each accumulator's result.
static const char *say_finish(const cn_body_writer *w, const char *form) {
    return cn_say(w->writer, "%s%s", for_each_sum(w, w->stage->tiling.outer_width, form),
                  cn_say_outer(w));
}

// The innermost loop runs along `last_axis`, with its own name and stride.
static const char *say_reduced_loops(const cn_body_writer *w, int last_axis, const char *last_name,
                                     int last_stride) {
    const char *form = "for (position $i = 0; $i < $extent; $i += $stride)";
    cn_text text = {0};
    for (int last = 0; last < 2; last++)
        for (int axis = w->stage->kept; axis < w->stage->rank; axis++)
            if ((axis == last_axis) == last)
                cn_text_add(&text, last ? "%s" : "%s\n",
                            CN_FILL(w->writer, form, {"i", last ? last_name : say_index(w, axis)},
                                    {"extent", cn_say_extent(w, axis)},
                                    {"stride", cn_say_integer(w->writer, last ? last_stride : 1)}));
    return cn_say_text(w->writer, &text);
}

// Halves each accumulator down to one lane, and puts that in its place among the outputs.
static const char *say_lane_fold(const cn_body_writer *w) {
    const char *text = "";
    const char *whole = "a$I";
    for (int width = w->stage->tiling.inner_width / 2; width >= 1; width /= 2) {
        const char *half = cn_say(w->writer, "a$I_%d", width);
        text = cn_say(w->writer, "%s%s", text,
                      for_accumulators(w, width, cn_say(w->writer, "const $T %s = $combine;", half),
                                       cn_say(w->writer, "%s.lo", whole),
                                       cn_say(w->writer, "%s.hi", whole)));
        whole = half;
    }
    return cn_say(w->writer, "%s%s", text,
                  for_each_sum(w, 1, cn_say(w->writer, "$when outputs$I[lane] = %s;", whole)));
}

enum { MOST_BLANKS = 32 };

// Fills a template from the blanks that all families have, and its own.
static const char *fill_family(const cn_body_writer *w, const char *template, const cn_blank *own,
                               int own_count) {
    const cn_tiling *tiling = &w->stage->tiling;
    cn_blank blanks[MOST_BLANKS] = {
        {"index", say_index(w, tiling->outer_axis)},
        {"extent", cn_say_extent(w, tiling->outer_axis)},
        {"width", cn_say_integer(w->writer, tiling->outer_width)},
        {"W", cn_say_width(w->writer, tiling->outer_width)},
        {"live", say_live(w, tiling->outer_axis, tiling->outer_width)},
        {"team", cn_say_integer(w->writer, tiling->team)},
    };
    int count = 0;
    while (blanks[count].name)
        count++;
    for (int i = 0; i < own_count; i++)
        blanks[count++] = own[i];
    return cn_fill(w->writer, template, blanks, count);
}

#define FILL_FAMILY(w, template, ...)                                                              \
    fill_family(w, template, (cn_blank[]){__VA_ARGS__}, CN_COUNT(((cn_blank[]){__VA_ARGS__})))

static const char *say_cpu_loops(const cn_body_writer *w) {
    const cn_stage *stage = w->stage;
    const cn_tiling *tiling = &stage->tiling;
    const char *span = cn_say_number(w, CN_NUMBER_SPAN);
    digit digits[CN_MAX_AXES] = {{0}};
    int count = 0;
    for (int axis = 0; axis < stage->kept; axis++)
        if (cn_is_in_squares(stage) && axis == tiling->inner_axis)
            digits[count++] = piece_digit(w, "top", axis, span);
        else if (axis != tiling->outer_axis)
            digits[count++] = axis_digit(w, axis);
    digits[count++] = piece_digit(w, "start", tiling->outer_axis, span);
    cn_blank locate = {"locate", say_digits(w, "unit", digits, count)};
    if (cn_is_in_squares(stage))
        return FILL_FAMILY(w, cn_kernel_cpu_transpose, locate, {"line", cn_say_square_line(w)},
                           {"row_index", say_index(w, tiling->inner_axis)},
                           {"row_count", cn_say_extent(w, tiling->inner_axis)},
                           {"outer", cn_say_outer(w)});
    if (stage->kind == CN_STAGE_MAP)
        return FILL_FAMILY(w, cn_kernel_cpu_map, locate, {"span", span},
                           {"outer", cn_say_outer(w)});

    int width = tiling->outer_width;
    if (tiling->inner_axis != tiling->outer_axis) {
        const char *result =
            width == 1 ? "const $T v$I = outputs$I[0];"
                       : cn_say(w->writer, "const $T v$I = vload%d(0, outputs$I);", width);
        return FILL_FAMILY(
            w, cn_kernel_cpu_rows, locate,
            {"lanes", say_live_from(w, tiling->outer_axis, width, "start")},
            {"reduced_loops",
             say_reduced_loops(w, tiling->inner_axis, say_index(w, tiling->inner_axis),
                               tiling->inner_width)},
            {"declare", for_each_sum(w, 1, cn_say(w->writer, "$t outputs$I[%d] = {0};", width))},
            {"clear", for_each_sum(w, tiling->inner_width, "$T a$I = $start;")},
            {"inner_live", say_live(w, tiling->inner_axis, tiling->inner_width)},
            {"inner", cn_say_inner(w, "")}, {"fold", say_lane_fold(w)},
            {"outer", say_finish(w, result)});
    }
    const char *vectors = cn_say_integer(w->writer, tiling->tile_columns);
    const char *declare = cn_say(w->writer, "$T a$I[%s];", vectors);
    if (!tiling->unrolled)
        vectors = say_live_vectors(w);
    return FILL_FAMILY(
        w, cn_kernel_cpu_columns, locate,
        {"reduced_loops", say_reduced_loops(w, stage->rank - 1, "top", tiling->tile_rows)},
        {"rows", cn_say_integer(w->writer, tiling->tile_rows)},
        {"row_index", say_index(w, stage->rank - 1)},
        {"row_count", cn_say_extent(w, stage->rank - 1)}, {"vectors", vectors},
        {"has_all_rows",
         cn_extent_divides(w, stage->rank - 1, tiling->tile_rows) ? "true" : "false"},
        {"declare", for_each_sum(w, width, declare)},
        {"unroll", tiling->unrolled ? "#pragma unroll\n" : ""},
        {"clear", for_each_sum(w, width, "a$I[v] = $start;")}, {"inner", cn_say_inner(w, "[v]")},
        {"outer", say_finish(w, "const $T v$I = a$I[v];")});
}

static const char *say_gpu_loops(const cn_body_writer *w) {
    const cn_stage *stage = w->stage;
    cn_blank shift = {"shift", cn_say_number(w, CN_NUMBER_SHIFT)};
    cn_blank outputs = {"outputs", say_points(w, 0, stage->kept)};
    cn_blank locate = {"locate", say_axes(w, "output", 0, stage->kept)};
    if (stage->kind == CN_STAGE_MAP)
        return FILL_FAMILY(w, cn_kernel_gpu_map, shift, outputs, locate,
                           {"span", cn_say_number(w, CN_NUMBER_SPAN)}, {"outer", cn_say_outer(w)});
    bool along_terms = stage->tiling.inner_axis >= stage->kept;
    int apart = along_terms ? 1 : w->plan->target.group_size / stage->tiling.team;
    return FILL_FAMILY(w, cn_kernel_gpu_reduce, shift, outputs, locate,
                       {"apart", cn_say_integer(w->writer, apart)},
                       {"phases", cn_say_integer(w->writer, stage->phases)},
                       {"fold_width", cn_say_integer(w->writer, CN_FOLD_WIDTH)},
                       {"partials", cn_say_number(w, CN_NUMBER_PARTIALS)},
                       {"terms", say_points(w, stage->kept, stage->rank)},
                       {"locate_term", say_axes(w, "term", stage->kept, stage->rank)},
                       {"clear", for_each_sum(w, 1, "$T a$I = $start;")},
                       {"inner", cn_say_inner(w, "")},
                       {"fold", for_accumulators(w, 1, "a$I = $combine;", "a$I",
                                                 "as_$t(($B)partials[$K * GROUP])")},
                       {"keep", for_each_sum(w, 1, "partials[$K * GROUP] = as_$B(a$I);")},
                       {"outer", say_finish(w, "const $T v$I = a$I;")});
}

static int64_t product_rows(const cn_plan *plan, const cn_tiling *tiling) {
    return tiling->tile_rows * (int64_t)(tiling->team ? plan->target.group_size / tiling->team : 1);
}

static int64_t product_columns(const cn_tiling *tiling) {
    return tiling->tile_columns * (int64_t)(tiling->team ? tiling->team : tiling->outer_width);
}

int64_t cn_product_local_slots(const cn_plan *plan, const cn_stage *stage) {
    return CN_PRODUCT_DEPTH *
           (product_rows(plan, &stage->tiling) + 2 + product_columns(&stage->tiling)) / 2;
}

// The elements that each work-item fetches of a slab this wide. They always come out even.
static const char *say_slab_loads(const cn_body_writer *w, int64_t width) {
    return cn_say_integer(w->writer, CN_PRODUCT_DEPTH * width / w->plan->target.group_size);
}

// Defines the indices of the row `top + r`.
static const char *say_row(const cn_body_writer *w) {
    int last = w->stage->kept - 2;
    if (w->stage->tiling.wraps || w->stage->first_row_axis == last)
        return say_axes(w, "(top + r)", w->stage->first_row_axis, last + 1);
    const char *line = cn_say_extent(w, last);
    return cn_say(w->writer, "const position i%d = top %% %s + r;\n%s", last, line,
                  say_axes(w, cn_say(w->writer, "top / %s", line), w->stage->first_row_axis, last));
}

static const char *say_product(const cn_body_writer *w) {
    const cn_stage *stage = w->stage;
    const cn_tiling *tiling = &stage->tiling;
    cn_writer *writer = w->writer;
    int rows = stage->first_row_axis;
    int last = stage->rank - 1;
    bool on_cpu = w->plan->target.shape == CN_CPU_SHAPE;
    const char *tile_rows = cn_say_integer(writer, product_rows(w->plan, tiling));
    const char *tile_columns = cn_say_integer(writer, product_columns(tiling));
    const char *row_count = cn_say(writer, "(%s)", say_points(w, rows, stage->kept - 1));
    digit digits[CN_MAX_AXES] = {{0}};
    for (int axis = 0; axis < rows; axis++)
        digits[axis] = axis_digit(w, axis);
    digits[rows + tiling->by_rows] = piece_digit(w, "start", stage->kept - 1, tile_columns);
    digits[rows + !tiling->by_rows] =
        (digit){"first_row", cn_say(writer, "DIVIDE_UP(%s, %s)", row_count, tile_rows), tile_rows};
    return FILL_FAMILY(
        w, on_cpu ? cn_kernel_cpu_product : cn_kernel_gpu_product,
        {"locate", say_digits(w, "unit", digits, rows + 2)}, {"tile_rows", tile_rows},
        {"tile_columns", tile_columns}, {"rows", cn_say_integer(writer, tiling->tile_rows)},
        {"left_loads", say_slab_loads(w, product_rows(w->plan, tiling))},
        {"right_loads", say_slab_loads(w, product_columns(tiling))},
        {"columns", cn_say_integer(writer, tiling->tile_columns)}, {"vectors", say_live_vectors(w)},
        {"slab", cn_say_integer(writer, CN_PRODUCT_DEPTH)}, {"locate_row", say_row(w)},
        {"row_count", row_count}, {"row_offset", cn_say_row_offset(w)},
        {"reduced_loops", say_reduced_loops(w, last, say_index(w, last), 1)},
        {"terms", say_points(w, stage->kept, stage->rank)},
        {"locate_term", say_axes(w, "term", stage->kept, stage->rank)},
        {"left_term_stride", cn_say_number(w, cn_access_numbers(stage, 0) + 1 + last)},
        {"left", cn_say_left(w, on_cpu ? "row_offsets[r]" : NULL)}, {"right", cn_say_load(w, 1)},
        {"result", cn_say(writer, "v%d", stage->inner_count - 1)}, {"outer", cn_say_outer(w)});
}

const char *cn_say_body(const cn_body_writer *w) {
    bool last_only = true;
    CN_EACH (instruction, w->stage->code)
        last_only &= instruction->last_only;
    const char *guard = last_only ? "if (step != last_step)\nreturn;\n" : "";
    if (w->stage->period > 1)
        guard =
            cn_say(w->writer, "const long period = %s;\nif ((step + 1) %% period != 0)\nreturn;\n",
                   cn_say_number(w, CN_NUMBER_PERIOD));
    const char *loops = w->stage->kind == CN_STAGE_PRODUCT      ? say_product(w)
                        : w->plan->target.shape == CN_CPU_SHAPE ? say_cpu_loops(w)
                                                                : say_gpu_loops(w);
    return cn_say(w->writer, "%s%s", guard, loops);
}
