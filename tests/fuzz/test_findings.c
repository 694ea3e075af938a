// What fuzzing has found, and a sound input for each reader, through the fuzzer's own targets.
#include "fuzz/targets.h"

#include "base/numbers.h"
#include "support/folder.h"

#include <string.h>

#define BYTES(text) .bytes = {(const uint8_t *)(text), sizeof(text) - 1}
#define NPY(header)                                                                                \
    "\x93NUMPY\1\0\x39\0{'descr': '|u1', 'fortran_order': False, 'shape': " header "}\n"

typedef struct {
    const char *reader;
    const char *words; // of the refusal; NULL for an input that is taken
    const char *file;  // under tests/
    fuzz_bytes bytes;
} replayed;

static void replay(const replayed *inputs, int count) {
    static uint8_t contents[1 << 14];
    for (const replayed *input = inputs; input < inputs + count; input++) {
        fuzz_bytes bytes = input->bytes;
        if (input->file) {
            cn_phrase path = cn_phrase_of("%s/tests/%s", CLNET_SOURCE_DIR, input->file);
            bytes = (fuzz_bytes){contents, get_file(path.text, contents, sizeof contents)};
        }
        clnet_status status = fuzz_target_named(input->reader)(bytes);
        if (input->words ? status == CLNET_OK || !strstr(clnet_last_error(), input->words)
                         : status != CLNET_OK)
            fail_msg("input %td, for %s: %s", input - inputs, input->reader,
                     status == CLNET_OK ? "it was taken" : clnet_last_error());
    }
}

static void sound_inputs_go_all_the_way(void **state) {
    (void)state;
    static const replayed inputs[] = {
        {"json", .file = "data/every-part.json"},
        {"json", .file = "../examples/spiking-conv.json"},
        {"equations", BYTES("if x[0] > t { v += sum(w) } else { k %= 2 }")},
        {"equations", BYTES("tanh(v * x) ^ 2")},
        {"onnx", .file = "fuzz/inputs/sound.onnx"},
        {"npz", BYTES(NPY("(2,1)") "ab" FUZZ_SEPARATOR NPY("(2, )") "\0\1")},
        {"idx", BYTES("\0\0\x08\1\0\0\0\2xy" FUZZ_SEPARATOR "\0\0\x08\1\0\0\0\2\0\1")},
        {"cifar", BYTES("\0\2\1\7" FUZZ_SEPARATOR "\3\1\1\7")},
        {"csv",
         BYTES("a,b,c\n1,2,x\n3,4,y\n" FUZZ_SEPARATOR "C" FUZZ_SEPARATOR "b,a\n5,6.5\n7,8\n")},
        {"checkpoint", .file = "data/training-v1.ckpt"},
    };
    replay(inputs, CN_COUNT(inputs));
}

static void findings_stay_fixed(void **state) {
    (void)state;
    static const replayed inputs[] = {
        {"onnx", "sparse tensors unpack to 64.0 TiB", .file = "fuzz/inputs/sparse-terabytes.onnx"},
        {"onnx", "its tensors need 128.0 MiB", .file = "fuzz/inputs/sparse-constant.onnx"},
        {"onnx", "its tensors need 20.0 MiB", .file = "fuzz/inputs/shared-external-data.onnx"},
        {"onnx", "millions of elements", .file = "fuzz/inputs/costly-shape.onnx"},
    };
    replay(inputs, CN_COUNT(inputs));
}

int main(void) {
    const struct CMUnitTest tests[] = {test_in_folder(sound_inputs_go_all_the_way),
                                       test_in_folder(findings_stay_fixed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
