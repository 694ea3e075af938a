// Linked into a copy of clnet-run, this ends any job at its first program, which it leaves as
// plan.txt and source.cl.
#include "emit/emit.h"

#include <stdio.h>
#include <stdlib.h>

static bool save(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    if (!file)
        return false;
    bool written = fputs(text, file) >= 0;
    return fclose(file) == 0 && written;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's own names
__typeof__(cn_emit) __real_cn_emit;

clnet_status __wrap_cn_emit(const cn_plan *plan, cn_program *program) {
    CN_TRY(__real_cn_emit(plan, program));
    cn_text text = {0};
    char *printed = NULL;
    cn_plan_print(plan, &text);
    CN_TRY(cn_text_finish(&text, &printed));
    _Exit(save("plan.txt", printed) && save("source.cl", program->source) ? 0 : 1);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
