// Equations: text that becomes graph nodes as it is parsed. docs/equations.md has the language.
//
// Like any builder, these keep their first error in the graph. It starts with the line and column,
// and the caller adds the file and key with cn_graph_error_at.
#ifndef CN_FRONT_EQUATIONS_H
#define CN_FRONT_EQUATIONS_H

#include "graph/build.h"

typedef enum {
    CN_READ_ONLY,
    CN_WRITABLE, // what is assigned takes the type of the first value, and broadcasts to its shape
    CN_LOCAL,    // made by an assignment to a new name; takes any type and shape
} cn_access;

typedef struct {
    const char *name;
    clnet_value value; // the latest; CLNET_NO_VALUE for a local that only one branch has set
    cn_access access;
    bool read;     // whether any equation has used it
    bool assigned; // whether any statement has set it
} cn_variable;

typedef enum {
    CN_DRAW_EACH_STEP,
    CN_DRAW_ONCE,
    CN_DRAW_NEVER, // uniform() and normal() are errors
} cn_draws;

// The names that equations may use. Starts as {.graph = graph}, and lives in the graph's memory.
typedef struct {
    clnet_graph *graph;
    cn_shape draw_shape; // of uniform() and normal(); may be changed between calls, as may `draws`
    cn_draws draws;
    bool stacked; // values are stacks of vectors, so sum(x) and the like cover the last axis only
    CN_LIST(cn_variable) variables;
    cn_index places; // in `variables`, by name
} cn_scope;

// Copies the name. Fails if it is taken, is a keyword or is not spelt as a name.
void cn_scope_define(cn_scope *scope, const char *name, clnet_value value, cn_access access);

// NULL if there is none. Valid until the scope next gains a name.
cn_variable *cn_scope_find(const cn_scope *scope, const char *name);

// The latest value of a name, or CLNET_NO_VALUE.
clnet_value cn_scope_value(const cn_scope *scope, const char *name);

// Builds one expression.
clnet_value cn_expression(cn_scope *scope, const char *text);

// Builds statements, parted by line ends or semicolons. Their assignments change the scope.
void cn_statements(cn_scope *scope, const char *text);

typedef struct {
    const char *name;
    double value;
} cn_named_number;

// Works out an expression of named numbers in double precision. The result may not be finite.
clnet_status cn_constant_expression(const char *text, int count, const cn_named_number *numbers,
                                    double *result);

#endif
