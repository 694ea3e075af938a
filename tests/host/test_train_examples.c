// Layouts, crops, flips and standardisation, on the interpreter.
#include "jobs/train_examples.h"
#include "jobs/train_setup.h"
#include "support/check.h"
#include "support/interpreter.h"

#include <math.h>

enum { COUNT = 20, COLOURS = 3, HEIGHT = 7, WIDTH = 8, CUT_HEIGHT = 6, CUT_WIDTH = 5 };
enum { ELEMENTS = COLOURS * HEIGHT * WIDTH };

// Every pixel of an image differs, and none is 0, which padding is.
static int pixel(int example, int colour, int y, int x) {
    bool inside = y >= 0 && y < HEIGHT && x >= 0 && x < WIDTH;
    return inside ? 1 + example + (colour * HEIGHT + y) * WIDTH + x : 0;
}

static int place(bool channels_last, int height, int width, int colour, int y, int x) {
    return channels_last ? (y * width + x) * COLOURS + colour : (colour * height + y) * width + x;
}

static cn_examples images(bool channels_last) {
    static uint8_t x[COUNT][ELEMENTS];
    for (int i = 0; i < COUNT * ELEMENTS; i++) {
        int example = i / ELEMENTS;
        int colour = i / (HEIGHT * WIDTH) % COLOURS;
        int row = i / WIDTH % HEIGHT;
        x[example][place(channels_last, HEIGHT, WIDTH, colour, row, i % WIDTH)] =
            (uint8_t)pixel(example, colour, row, i % WIDTH);
    }
    cn_shape shape = channels_last ? CN_SHAPE(COUNT, HEIGHT, WIDTH, COLOURS)
                                   : CN_SHAPE(COUNT, COLOURS, HEIGHT, WIDTH);
    return (cn_examples){.count = COUNT, .x = {CLNET_U8, shape, x}, .x_place = "x"};
}

static clnet_model cropping_model(bool channels_last) {
    return (clnet_model){.input = channels_last ? CN_SHAPE(CUT_HEIGHT, CUT_WIDTH, COLOURS)
                                                : CN_SHAPE(COLOURS, CUT_HEIGHT, CUT_WIDTH),
                         .scale = 2,
                         .preparation.crop = true};
}

typedef struct {
    int top;
    int left;
    bool flipped;
} cut;

static bool shows(const double *result, bool channels_last, int example, cut where) {
    for (int i = 0; i < COLOURS * CUT_HEIGHT * CUT_WIDTH; i++) {
        int colour = i / (CUT_HEIGHT * CUT_WIDTH);
        int y = i / CUT_WIDTH % CUT_HEIGHT;
        int x = i % CUT_WIDTH;
        int wanted = pixel(example, colour, where.top + y,
                           where.left + (where.flipped ? CUT_WIDTH - 1 - x : x));
        if (result[place(channels_last, CUT_HEIGHT, CUT_WIDTH, colour, y, x)] != 2 * wanted)
            return false;
    }
    return true;
}

// Every image must come out as one of the cuts, and each cut about as often as the others.
static void check_cuts(const clnet_model *model, const cn_examples *part, bool training, int count,
                       const cut *cuts) {
    enum { MOST_CUTS = 64, DRAWS_FOR_EACH = 2 * COUNT };
    clnet_graph *graph = clnet_graph_create();
    clnet_value raw =
        clnet_constant(graph, CLNET_U8, 2, (int64_t[]){COUNT, ELEMENTS}, part->x.data);
    clnet_probe(graph, "x",
                (training ? cn_augment_examples : cn_prepare_examples)(graph, model, part, raw, 0));
    interpreter *oracle = interpreter_create(graph, 1);
    assert_ok(interpreter_run(oracle, count * DRAWS_FOR_EACH / COUNT));
    interpreter_samples samples = interpreter_probe(oracle, "x");
    int times[MOST_CUTS] = {0};
    for (int i = 0; i < samples.count * COUNT; i++) {
        int found = 0;
        while (found < count && !shows(samples.data + i * (samples.elements / COUNT),
                                       model->input.dims[0] != COLOURS, i % COUNT, cuts[found]))
            found++;
        assert_in_range(found, 0, count - 1);
        times[found]++;
    }
    for (int i = 0; i < count; i++)
        assert_close(times[i], DRAWS_FOR_EACH, 4 * sqrt(DRAWS_FOR_EACH));
    interpreter_destroy(oracle);
    clnet_graph_destroy(graph);
}

static void images_are_cut_in_any_layout(void **state) {
    (void)state;
    for (int variant = 0; variant < 8; variant++) {
        cn_examples part = images(variant & 1);
        clnet_model model = cropping_model(variant & 2);
        int pad = variant / 4;
        model.preparation.pad = pad;
        model.preparation.flip = pad > 0;
        cut cuts[64];
        int count = 0;
        for (int top = -pad; top <= HEIGHT - CUT_HEIGHT + pad; top++)
            for (int left = -pad; left <= WIDTH - CUT_WIDTH + pad; left++)
                for (int flipped = 0; flipped <= pad; flipped++)
                    cuts[count++] = (cut){top, left, flipped};
        check_cuts(&model, &part, true, count, cuts);
        check_cuts(&model, &part, false, 1, &(cut){0, 1, false});
    }
}

static void shapes_are_matched_or_refused(void **state) {
    (void)state;
    const struct {
        cn_shape stored, input;
        const char *words; // NULL if they match
        bool crop, transposes;
    } cases[] = {
        {CN_SHAPE(1, 32, 32, 3), CN_SHAPE(3, 32, 32), .transposes = true},
        {CN_SHAPE(1, 3, 32, 32), CN_SHAPE(32, 32, 3), .transposes = true},
        {CN_SHAPE(1, 4, 4, 8), CN_SHAPE(8, 4, 4), .transposes = true},
        {CN_SHAPE(1, 28, 28, 1), CN_SHAPE(1, 28, 28), NULL, false, false},
        {CN_SHAPE(1, 3, 3, 3), CN_SHAPE(3, 3, 3), NULL, false, false},
        {CN_SHAPE(1, 32, 32, 3), CN_SHAPE(3072), NULL, false, false},
        {CN_SHAPE(1, 3072), CN_SHAPE(3, 32, 32), NULL, false, false},
        {CN_SHAPE(1, 28, 28), CN_SHAPE(1, 24, 24), .crop = true},
        {CN_SHAPE(1, 28, 28), CN_SHAPE(1, 24, 24), .words = "[1, 24, 24]; --crop would cut"},
        {CN_SHAPE(1, 28, 23), CN_SHAPE(1, 24, 24), "has the shape [28, 23]", .crop = true},
        {CN_SHAPE(1, 32, 32, 4), CN_SHAPE(3, 24, 24), "the model takes", .crop = true},
        {CN_SHAPE(1, 32, 30, 3), CN_SHAPE(3, 30, 32), .words = "the model takes"},
        {CN_SHAPE(1, 28, 28), CN_SHAPE(576), "the model takes [576]", .crop = true},
    };
    for (int i = 0; i < CN_COUNT(cases); i++) {
        clnet_model model = {.input = cases[i].input, .preparation.crop = cases[i].crop};
        cn_examples part = {.count = 1, .x.shape = cases[i].stored, .x_place = "x"};
        cn_example_fit fit;
        assert_fails(cn_examples_fit(&model, &part, &fit),
                     cases[i].words ? CLNET_ERROR_INPUT : CLNET_OK,
                     cases[i].words ? cases[i].words : "");
        if (!cases[i].words)
            assert_int_equal(fit.stored.channels_last != fit.taken.channels_last,
                             cases[i].transposes);
    }
}

static void each_channel_is_measured(void **state) {
    (void)state;
    // Within a channel, a pixel is the sum of two independent uniform whole numbers.
    const double area = HEIGHT * WIDTH;
    const double deviation = sqrt((COUNT * COUNT - 1 + area * area - 1) / 12);
    cn_arena arena = {0};
    for (int variant = 0; variant < 4; variant++) {
        cn_examples part = images(variant & 1);
        clnet_model model = cropping_model(variant & 2);
        model.preparation.standardize = true;
        assert_ok(cn_measure_standardisation(&model, &part, &arena));
        const cn_preparation *found = &model.preparation;
        assert_string_equal(cn_shape_phrase(&found->shape).text,
                            variant & 2 ? "[1, 1, 3]" : "[3, 1, 1]");
        for (int colour = 0; colour < COLOURS; colour++) {
            assert_close(found->mean[colour], 2 * ((COUNT + area) / 2 + colour * area), 1e-4);
            assert_close(found->deviation[colour], 2 * deviation, 1e-5);
        }
        // The weights depend on the first figures, so those stay.
        const float *first = found->mean;
        assert_ok(cn_measure_standardisation(&model, &part, &arena));
        assert_ptr_equal(found->mean, first);
    }

    float table[][2] = {{1e7F, 5}, {1e7F + 4, 5}};
    clnet_model model = {.input = CN_SHAPE(2), .preparation.standardize = true};
    assert_ok(cn_measure_standardisation(
        &model, &(cn_examples){.count = 2, .x = {CLNET_F32, CN_SHAPE(2, 2), table}}, &arena));
    assert_memory_equal(model.preparation.mean, ((float[]){1e7F + 2, 5}), 2 * sizeof(float));
    assert_memory_equal(model.preparation.deviation, ((float[]){2, 1}), 2 * sizeof(float));
    cn_arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(images_are_cut_in_any_layout),
        cmocka_unit_test(shapes_are_matched_or_refused),
        cmocka_unit_test(each_channel_is_measured),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
