// Feeds a session's inputs chunk by chunk. While the device works on one chunk, a thread writes the
// next two into pinned memory and uploads them on a queue of its own. It needs no OpenCL header.
#ifndef CN_RUNTIME_STREAMING_H
#define CN_RUNTIME_STREAMING_H

#include <clnet/session.h>

enum { CN_STREAM_INPUTS = 2 };

typedef struct cn_stream cn_stream;

typedef struct {
    const char *const *inputs; // the names of CN_STREAM_INPUTS inputs, in a graph of one replica
    int64_t first_chunk;
    int64_t end_chunk;
    // Runs on the thread, and writes a row-major array for each input.
    void (*fill)(const void *context, int64_t chunk, void *const *arrays);
    const void *context;
} cn_stream_source;

// Destroy the stream, whether or not this succeeds, before its session.
clnet_status cn_stream_create(clnet_session *session, const cn_stream_source *source,
                              cn_stream **stream);
void cn_stream_destroy(cn_stream *stream);

// Puts the next chunk in the inputs, and adds the time that this kept the device waiting.
clnet_status cn_stream_advance(cn_stream *stream, double *waited_seconds);

// How many bytes of data may stay on the device, beside a model.
clnet_status cn_device_data_room(const clnet_device *device, int64_t *bytes);

#endif
