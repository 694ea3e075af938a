// The oracle: runs any graph on the host, one element at a time, in double precision.
//
// f32 values are never rounded, and integers wrap as their type does. Arrays go in as their own
// type, as for a session, and come out as doubles, [replica][element]. Mistakes of the calling
// test, such as an unknown name or a failed graph, fail that test at once.
#ifndef TESTS_SUPPORT_INTERPRETER_H
#define TESTS_SUPPORT_INTERPRETER_H

#include "graph/graph.h"

typedef struct interpreter interpreter;

// Runs the setup routine. The graph must outlive the interpreter and gain no more nodes.
interpreter *interpreter_create(const clnet_graph *graph, uint64_t seed);
void interpreter_destroy(interpreter *self);

// Runs more steps of CN_STEP_ROUTINE. A gather out of range gives CLNET_ERROR_RUN.
clnet_status interpreter_run(interpreter *self, int64_t steps);

// The same for any routine, each of which counts its own steps.
clnet_status interpreter_run_routine(interpreter *self, int routine, int64_t steps);

// One step that several devices share, whose graphs have the same ids for their summed states.
clnet_status interpreter_run_team(interpreter *const *team, int count, int routine);

// As clnet_session_write: `bytes` is one replica's size, which sets them all alike, or that of all.
void interpreter_write(interpreter *self, const char *name, const void *data, size_t bytes);

// An input or state as it is now. Valid until the next call that takes this interpreter.
const double *interpreter_read(interpreter *self, const char *name);

// Any value, as the next step of CN_STEP_ROUTINE would compute it. Valid as for interpreter_read.
// NULL if a gather is out of range.
const double *interpreter_value(interpreter *self, clnet_value value);

// The same for a value of an integer type, exact beyond 2^53.
const int64_t *interpreter_integers(interpreter *self, clnet_value value);

typedef struct {
    int64_t count; // samples since the interpreter was created
    int64_t replicas;
    int64_t elements;        // in one sample of one replica
    const double *data;      // [count][replicas][elements]; valid until the next run
    const int64_t *integers; // the same, exactly, for a probe of an integer type; else NULL
} interpreter_samples;

// What the probe of that name has recorded, in the first routine that has one.
interpreter_samples interpreter_probe(const interpreter *self, const char *name);

#endif
