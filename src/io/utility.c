#include "base/printable.h"
#include "io/file.h"
#include "io/onnx.h"

#include <clnet/file.h>
#include <clnet/utility.h>
#include <stdio.h>

bool clnet_file_is_onnx(const char *path) {
    return path && cn_onnx_recognise(path);
}

clnet_status clnet_file_check_writable(const char *path) {
    return cn_output_check(path);
}

clnet_status clnet_file_write(const char *path, const void *data, size_t bytes) {
    if (!data && bytes > 0)
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_file_write: data is NULL");
    return cn_output_replace(path, data, bytes);
}

const char *clnet_nearest_name(const char *given, int count, const char *const *names) {
    cn_suggestion suggestion = {.given = given};
    for (int i = 0; given && names && i < count; i++)
        if (names[i])
            cn_suggestion_consider(&suggestion, names[i]);
    return suggestion.best;
}

const char *clnet_printable_name(const char *name, char *shown, size_t capacity) {
    enum { MOST_BYTES = 250 };
    size_t room = capacity > sizeof "..." ? capacity - sizeof "..." : 0;
    cn_phrase phrase = cn_printable(name ? name : "", room < MOST_BYTES ? room : MOST_BYTES);
    if (shown)
        (void)snprintf(shown, capacity, "%s", phrase.text);
    return shown;
}
