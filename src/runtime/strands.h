// A strand is one replica of one routine. In a graph that is `in_strands`, a work-group runs a
// strand from start to end, and strands of different routines share a launch. Those that are not
// listed cost nothing. It needs no OpenCL header.
#ifndef CN_RUNTIME_STRANDS_H
#define CN_RUNTIME_STRANDS_H

#include <clnet/session.h>

typedef struct {
    int routine;
    int64_t replica;
} cn_strand;

// No strand may write a state that another of its replica uses. List the costliest first.
typedef struct {
    const cn_strand *items;
    int count;
    int64_t first_step;
    int64_t steps;
} cn_strands;

// Runs as many of the steps as make a short launch, and takes them off `strands`. A graph that is
// not in strands must have one replica, and its routines then take turns.
clnet_status cn_session_advance_strands(clnet_session *session, cn_strands *strands);

#endif
