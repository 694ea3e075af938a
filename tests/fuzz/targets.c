#include "fuzz/targets.h"

#include "front/evaluator.h"
#include "io/npz.h"
#include "support/plans.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_EVALUATED = 100000 };

fuzz_target *fuzz_target_named(const char *name) {
    static const struct {
        const char *name;
        fuzz_target *target;
    } targets[] = {{"json", fuzz_json}, {"equations", fuzz_equations},
                   {"onnx", fuzz_onnx}, {"npz", fuzz_npz},
                   {"idx", fuzz_idx},   {"cifar", fuzz_cifar},
                   {"csv", fuzz_csv},   {"checkpoint", fuzz_checkpoint}};
    for (int i = 0; i < CN_COUNT(targets); i++)
        if (strcmp(name, targets[i].name) == 0)
            return targets[i].target;
    return NULL;
}

bool fuzz_next_part(fuzz_bytes *rest, fuzz_bytes *part) {
    if (!rest->data)
        return false;
    const size_t gap = strlen(FUZZ_SEPARATOR);
    *part = *rest;
    *rest = (fuzz_bytes){0};
    const uint8_t *end = part->data + part->size;
    for (const uint8_t *at = part->data; (at = memchr(at, *FUZZ_SEPARATOR, (size_t)(end - at)));
         at++) {
        if ((size_t)(end - at) >= gap && memcmp(at, FUZZ_SEPARATOR, gap) == 0) {
            *rest = (fuzz_bytes){at + gap, (size_t)(end - at) - gap};
            part->size = (size_t)(at - part->data);
            break;
        }
    }
    return true;
}

void fuzz_write(const char *path, fuzz_bytes contents) {
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    FUZZ_REQUIRE(file >= 0 && write(file, contents.data, contents.size) == (ssize_t)contents.size);
    FUZZ_REQUIRE(close(file) == 0);
}

void fuzz_fail(const char *condition, const char *file, int line) {
    (void)fprintf(stderr, "%s:%d: fault: %s is false; the last error is: %s\n", file, line,
                  condition, clnet_last_error());
    abort();
}

clnet_status fuzz_checked(clnet_status status) {
    FUZZ_REQUIRE(status == CLNET_OK || (status == CLNET_ERROR_INPUT && *clnet_last_error()));
    return status;
}

clnet_status fuzz_plan(clnet_graph *graph) {
    clnet_status status = fuzz_checked(clnet_graph_status(graph));
    if (status == CLNET_OK)
        FUZZ_REQUIRE(cn_graph_verify(graph) == CLNET_OK);
    cn_plan *made = NULL;
    if (status == CLNET_OK && graph->nodes.count <= FUZZ_MOST_NODES) {
        status =
            cn_plan_create(graph, graph->nodes.count % 2 ? &gpu : &cpu, CLNET_SCHEDULE_AUTO, &made);
        if (status != CLNET_ERROR_DEVICE) // too large for it
            fuzz_checked(status);
    }
    if (made) {
        cn_program program;
        FUZZ_REQUIRE(cn_emit(made, &program) == CLNET_OK);
        cn_program_free(&program);
    }
    cn_plan_destroy(made);
    clnet_graph_destroy(graph);
    return status;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
clnet_status __real_cn_npz_open(const char *path, cn_npz **npz);
clnet_status __real_cn_evaluator_run(cn_evaluator *evaluator);

// With so little, any large allocation is one that a reader forgot to check.
double __wrap_cn_host_memory(void) {
    return FUZZ_HOST_BYTES;
}

// Measuring a neuron's rates takes up to 20,000 runs of the same code, so later ones are left out.
clnet_status __wrap_cn_evaluator_run(cn_evaluator *evaluator) {
    return (evaluator->runs + 1) * evaluator->elements > MOST_EVALUATED
               ? CLNET_OK
               : __real_cn_evaluator_run(evaluator);
}

// A network names the files of its arrays, and a mutated name must stay in the working folder.
clnet_status __wrap_cn_npz_open(const char *path, cn_npz **npz) {
    *npz = NULL;
    return strchr(path, '/') ? CN_FAIL(CLNET_ERROR_INPUT, "%s: it is in another folder", path)
                             : __real_cn_npz_open(path, npz);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
