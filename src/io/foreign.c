#include "io/foreign.h"

#include "base/text.h"
#include "io/checkpoint_format.h"
#include "io/file.h"

#include <string.h>
#include <sys/stat.h>

#define PYTORCH "it seems to be PyTorch's own format; export the model with torch.onnx.export"
#define TENSORFLOW "it seems to be from Keras or TensorFlow; convert the model to ONNX"

static const struct {
    const char *ending;
    const char *advice;
} formats[] = {
    {".pt", PYTORCH},
    {".pth", PYTORCH},
    {".pt2", PYTORCH},
    {".h5", TENSORFLOW},
    {".keras", TENSORFLOW},
    {".pb", TENSORFLOW},
    {".tflite", TENSORFLOW},
    {".safetensors", "it seems to hold only weights; export the whole model as ONNX"},
};

const char *cn_foreign_model_advice(const char *path) {
    struct stat facts;
    if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode))
        return NULL;
    if (cn_file_starts_with(path, CN_CHECKPOINT_START))
        return "it is a checkpoint, which is for --checkpoint FILE --resume; train --out saves a "
               "model";
    const char *ending = strrchr(path, '.');
    for (int i = 0; ending && i < CN_COUNT(formats); i++)
        if (cn_same_but_for_case(ending, formats[i].ending))
            return formats[i].advice;
    return NULL;
}
