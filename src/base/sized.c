#include "base/sized.h"

#include <string.h>

enum { LARGEST_STRUCT = 4096 };

static clnet_status read_size(const void *given, const char *type_name, size_t *size) {
    *size = 0;
    if (given)
        memcpy(size, given, sizeof *size);
    if (*size < sizeof *size || *size > LARGEST_STRUCT)
        return CN_FAIL(CLNET_ERROR_INPUT, "%s: its size is %zu; set .size = sizeof(%s)", type_name,
                       *size, type_name);
    return CLNET_OK;
}

clnet_status cn_sized_read(void *full, size_t full_size, const void *given, const char *type_name) {
    memset(full, 0, full_size);
    if (given) {
        size_t size = 0;
        CN_TRY(read_size(given, type_name, &size));
        for (size_t i = full_size; i < size; i++)
            if (((const unsigned char *)given)[i])
                return CN_FAIL(CLNET_ERROR_INPUT, "%s sets a field that libclnet %s does not have",
                               type_name, clnet_version());
        memcpy(full, given, size < full_size ? size : full_size);
    }
    memcpy(full, &full_size, sizeof full_size);
    return CLNET_OK;
}

clnet_status cn_sized_write(void *given, const void *full, size_t full_size,
                            const char *type_name) {
    size_t size = 0;
    CN_TRY(read_size(given, type_name, &size));
    memset(given, 0, size);
    memcpy(given, full, size < full_size ? size : full_size);
    memcpy(given, &size, sizeof size);
    return CLNET_OK;
}
