// What the files that assemble a program share.
#ifndef CN_EMIT_EMITTER_H
#define CN_EMIT_EMITTER_H

#include "emit/code.h"
#include "emit/emit.h"

enum { CN_STAGE_ENTRY = 5, CN_ROUND_ENTRY = 3 }; // as kernels_cl/table_*.cl read them

typedef struct {
    cn_writer writer;
    const cn_plan *plan;
    cn_program *program;
    cn_text functions;

    // Of the routine being written.
    int index;
    const cn_routine_plan *routine;
    int stages_at; // in the table
    int rounds_at;
    int table_kernels[2]; // serial and wide, or -1
    int *product_kernels; // by body, plus one
} cn_emitter;

static inline const char *cn_say_body_name(cn_emitter *e, int body) {
    return cn_say(&e->writer, "routine%d_body%d", e->index, body);
}

static inline const char *cn_scratch_space(const cn_emitter *e) {
    return e->routine->local_scratch ? "local" : "global";
}

static inline void cn_add_to_table(cn_emitter *e, int64_t number) {
    cn_writer_keep(&e->writer, CN_PUSH(&e->program->arena, e->program->table, number));
}

static inline bool cn_has_crew(const cn_routine_plan *routine) {
    return routine->resident && routine->launches.items[0].groups > 1;
}

// Writes the kernel that a launch of the routine being written needs, unless that is there already.
cn_call cn_write_launch(cn_emitter *e, const cn_launch *launch);

#endif
