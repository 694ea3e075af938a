// What a C fragment of the manual may use without declaring it.
#ifndef FRAGMENTS_H
#define FRAGMENTS_H

#include <clnet/clnet.h>

#include <stdio.h>

#define HANDLES                                                                                    \
    clnet_device *device, clnet_model *model, clnet_data *data, clnet_session *session,            \
        clnet_session *other

void run_fragments(HANDLES);

#endif
