// One nameless file holds every probe. It is a row of equal frames, each for a fixed number of
// steps and laid out as [probe][replica][sample][element]. So any sample's place follows from its
// number, without an index, and the file grows only as the run does.
#include "jobs/spool.h"

#include "io/file.h"
#include "io/npz.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FRAME_STEPS = 1 << 14, BUFFER_BYTES = 1 << 16 };

typedef struct {
    const cn_spool *spool;
    const char *name;
    const char *saved_name; // in a checkpoint
    cn_shape shape;         // of one sample
    int64_t period;
    int64_t sample_bytes;
    int64_t frame_samples;
    int64_t start; // within a frame
    int64_t count; // of samples so far
} track;

struct cn_spool {
    cn_arena arena;
    const char *path;
    int descriptor;
    int64_t replicas;
    int64_t frame_bytes;
    double dt;
    CN_LIST(track) tracks;
    char buffer[BUFFER_BYTES];
};

static clnet_status lay_out(cn_spool *spool, const clnet_graph *graph, int64_t steps) {
    const cn_routine *routine = &graph->routines.items[CN_STEP_ROUTINE];
    int64_t frame_steps = FRAME_STEPS;
    CN_EACH (probe, routine->probes)
        frame_steps = cn_max(frame_steps, probe->period);
    frame_steps = cn_min(frame_steps, steps);
    CN_EACH (probe, routine->probes) {
        const cn_shape *shape = &cn_node_at(graph, probe->value)->shape;
        track added = {.spool = spool,
                       .name = cn_arena_string(&spool->arena, probe->name),
                       .saved_name = cn_arena_format(&spool->arena, "probe/%s", probe->name),
                       .shape = *shape,
                       .period = probe->period,
                       .sample_bytes = cn_shape_elements(shape) * cn_type_size(CLNET_F32),
                       .frame_samples = cn_divide_up(frame_steps, probe->period),
                       .start = spool->frame_bytes};
        CN_TRY(added.name && added.saved_name ? CN_PUSH(&spool->arena, spool->tracks, added)
                                              : CLNET_ERROR_MEMORY);
        int64_t samples = cn_size_product(added.frame_samples, spool->replicas);
        spool->frame_bytes =
            cn_size_sum(spool->frame_bytes, cn_size_product(samples, added.sample_bytes));
    }
    if (cn_size_product(spool->frame_bytes, cn_divide_up(steps, frame_steps)) >= CN_TOO_LARGE)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "%s: no file could hold these probes; give them longer periods, or "
                       "simulate less time",
                       spool->path);
    return CLNET_OK;
}

clnet_status cn_spool_create(const char *path, const clnet_graph *graph, int64_t steps,
                             cn_spool **spool) {
    cn_spool *self = calloc(1, sizeof *self);
    *spool = self;
    if (!self)
        return CN_OUT_OF_MEMORY();
    self->path = path;
    self->descriptor = -1;
    self->replicas = graph->replicas;
    CN_TRY(lay_out(self, graph, steps));
    return cn_scratch_open(path, &self->descriptor);
}

void cn_spool_destroy(cn_spool *spool) {
    if (!spool)
        return;
    if (spool->descriptor >= 0)
        (void)close(spool->descriptor);
    cn_arena_free(&spool->arena);
    free(spool);
}

static int64_t place_of(const track *probe, int64_t replica, int64_t sample) {
    int64_t within = replica * probe->frame_samples + sample % probe->frame_samples;
    return sample / probe->frame_samples * probe->spool->frame_bytes + probe->start +
           within * probe->sample_bytes;
}

static int64_t left_in_frame(const track *probe, int64_t sample) {
    return probe->frame_samples - sample % probe->frame_samples;
}

static clnet_status add_replica(cn_spool *spool, const track *probe, const clnet_samples *samples,
                                int64_t replica) {
    int64_t size = probe->sample_bytes;
    for (int64_t done = 0; done < samples->count;) {
        const char *data = (const char *)samples->data + (done * spool->replicas + replica) * size;
        int64_t run = cn_min(samples->count - done, left_in_frame(probe, samples->first + done));
        // Replicas arrive interleaved, so small samples are gathered into one write.
        if (spool->replicas > 1)
            run = cn_min(run, cn_max(BUFFER_BYTES / size, 1));
        if (spool->replicas > 1 && run > 1) {
            for (int64_t i = 0; i < run; i++)
                memcpy(spool->buffer + i * size, data + i * spool->replicas * size, (size_t)size);
            data = spool->buffer;
        }
        CN_TRY(cn_file_write_at(spool->descriptor, place_of(probe, replica, samples->first + done),
                                data, (size_t)(run * size)));
        done += run;
    }
    return CLNET_OK;
}

clnet_status cn_spool_add(cn_spool *spool, const clnet_samples *samples) {
    track *probe = &spool->tracks.items[samples->probe];
    for (int64_t replica = 0; replica < spool->replicas; replica++)
        CN_TRY(cn_error_at(add_replica(spool, probe, samples, replica),
                           "%s: keeping the probe \"%s\"", spool->path, probe->name));
    probe->count = samples->first + samples->count;
    return CLNET_OK;
}

// ---- Packing

static clnet_status fill_samples(void *context, int64_t offset, void *buffer, size_t bytes) {
    const track *probe = context;
    for (int64_t done = 0; done < (int64_t)bytes;) {
        int64_t number = (offset + done) / probe->sample_bytes;
        int64_t skipped = (offset + done) % probe->sample_bytes;
        int64_t sample = number % probe->count;
        int64_t run = cn_min(left_in_frame(probe, sample), probe->count - sample);
        int64_t length = cn_min(run * probe->sample_bytes - skipped, (int64_t)bytes - done);
        CN_TRY(cn_file_read_at(probe->spool->descriptor,
                               place_of(probe, number / probe->count, sample) + skipped,
                               (char *)buffer + done, (size_t)length));
        done += length;
    }
    return CLNET_OK;
}

static clnet_status fill_times(void *context, int64_t offset, void *buffer, size_t bytes) {
    const track *probe = context;
    int64_t sample = offset / (int64_t)sizeof(double);
    for (size_t done = 0; done < bytes; done += sizeof(double)) {
        double time = (double)(++sample * probe->period) / (1 / probe->spool->dt);
        memcpy((char *)buffer + done, &time, sizeof time);
    }
    return CLNET_OK;
}

static cn_npz_entry times_entry(const char *name, track *probe) {
    return (cn_npz_entry){.name = name,
                          .type = CLNET_F64,
                          .shape = CN_SHAPE(probe->count),
                          .fill = fill_times,
                          .context = probe};
}

static cn_npz_entry samples_entry(track *probe, bool replica_axis) {
    cn_shape shape =
        replica_axis ? CN_SHAPE(probe->spool->replicas, probe->count) : CN_SHAPE(probe->count);
    for (int axis = 0; axis < probe->shape.rank; axis++)
        shape.dims[shape.rank++] = probe->shape.dims[axis];
    return (cn_npz_entry){.name = probe->name,
                          .type = CLNET_F32,
                          .shape = shape,
                          .fill = fill_samples,
                          .context = probe};
}

clnet_status cn_spool_pack(cn_spool *spool, int64_t steps, double dt, bool replica_axis) {
    cn_npz_entry *entries = CN_NEW(&spool->arena, cn_npz_entry, 2 * spool->tracks.count + 1);
    if (!entries)
        return CLNET_ERROR_MEMORY;
    spool->dt = dt;
    // A run that was stopped may have delivered more of one probe than of another.
    CN_EACH (probe, spool->tracks)
        steps = cn_min(steps, (probe->count + 1) * probe->period - 1);
    track every_step = {.spool = spool, .period = 1, .count = steps};
    int count = 0;
    entries[count++] = times_entry("t", &every_step);
    CN_EACH (probe, spool->tracks) {
        probe->count = steps / probe->period;
        entries[count++] = samples_entry(probe, replica_axis);
        if (probe->period == 1)
            continue;
        const char *name = cn_arena_format(&spool->arena, "t_%s", probe->name);
        if (!name)
            return CLNET_ERROR_MEMORY;
        entries[count++] = times_entry(name, probe);
    }
    return cn_npz_write(spool->path, count, entries);
}

// ---- Checkpoints

clnet_status cn_spool_save(cn_spool *spool, cn_checkpoint_writer *writer) {
    CN_EACH (probe, spool->tracks) {
        cn_npz_entry entry = samples_entry(probe, true);
        entry.name = probe->saved_name;
        CN_TRY(cn_checkpoint_add(writer, &entry));
    }
    return CLNET_OK;
}

// The file has one replica after another, and `data` gets them interleaved.
static clnet_status read_samples(cn_spool *spool, const track *probe, const cn_checkpoint *file,
                                 const clnet_samples *samples, char *data) {
    int64_t size = probe->sample_bytes;
    for (int64_t replica = 0; replica < spool->replicas; replica++) {
        char *into = samples->count > 1 ? spool->buffer : data + replica * size;
        CN_TRY(cn_checkpoint_read_part(file, probe->saved_name,
                                       (replica * probe->count + samples->first) * size, into,
                                       (size_t)(samples->count * size)));
        for (int64_t i = 0; samples->count > 1 && i < samples->count; i++)
            memcpy(data + (i * spool->replicas + replica) * size, into + i * size, (size_t)size);
    }
    return CLNET_OK;
}

static clnet_status replay_track(cn_spool *spool, int index, const cn_checkpoint *file,
                                 int64_t steps, clnet_samples_callback on_samples, void *context) {
    track saved = spool->tracks.items[index];
    saved.count = steps / saved.period;
    cn_npz_entry entry = samples_entry(&saved, true);
    CN_TRY(cn_checkpoint_expect(file, saved.saved_name, entry.type, &entry.shape));
    int64_t at_once = cn_max(BUFFER_BYTES / saved.sample_bytes, 1);
    char *data = calloc((size_t)spool->replicas, (size_t)(at_once * saved.sample_bytes));
    clnet_status status = data ? CLNET_OK : CN_OUT_OF_MEMORY();
    for (int64_t first = 0; status == CLNET_OK && first < saved.count; first += at_once) {
        clnet_samples samples = {.size = sizeof samples,
                                 .name = saved.name,
                                 .probe = index,
                                 .type = entry.type,
                                 .first = first,
                                 .count = cn_min(at_once, saved.count - first),
                                 .replicas = spool->replicas,
                                 .elements = cn_shape_elements(&saved.shape),
                                 .data = data};
        status = read_samples(spool, &saved, file, &samples, data);
        if (status == CLNET_OK)
            status = on_samples(context, &samples);
    }
    free(data);
    return status;
}

clnet_status cn_spool_replay(cn_spool *spool, const cn_checkpoint *checkpoint, int64_t steps,
                             clnet_samples_callback on_samples, void *context) {
    for (int i = 0; i < spool->tracks.count; i++)
        CN_TRY(replay_track(spool, i, checkpoint, steps, on_samples, context));
    return CLNET_OK;
}
