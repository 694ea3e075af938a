// A session's life: planning, compiling and releasing.
#include "runtime/session.h"

#include "base/clock.h"
#include "base/sized.h"
#include "runtime/interrupts.h"
#include "runtime/known_answers.h"
#include "runtime/program.h"
#include "runtime/recent_programs.h"
#include "runtime/shared_memory.h"
#include "runtime/target.h"
#include "runtime/team.h"

#include <limits.h>
#include <stdlib.h>

static clnet_status plan_for(clnet_device *device, const clnet_graph *graph,
                             const clnet_session_options *given, clnet_session_options *options,
                             const cn_target *wanted, int group_limit, cn_plan **plan) {
    *plan = NULL;
    CN_TRY(clnet_graph_status(graph));
    if (!device)
        return CN_FAIL(CLNET_ERROR_INPUT, "the device is NULL");
    CN_TRY(cn_sized_read(options, sizeof *options, given, "clnet_session_options"));
    cn_target target;
    if (wanted)
        target = *wanted;
    else
        CN_TRY(cn_describe_target(device, &target));
    while (target.group_size > group_limit)
        target.group_size /= 2;
    clnet_status status = cn_plan_create(graph, &target, options->schedule, plan);
    return status == CLNET_ERROR_DEVICE ? cn_error_at(status, "%s", cn_device_name(device))
                                        : status;
}

clnet_status cn_session_check_fit(clnet_device *device, const clnet_graph *graph,
                                  const clnet_session_options *options) {
    clnet_session_options full;
    cn_plan *plan = NULL;
    clnet_status status = plan_for(device, graph, options, &full, NULL, INT_MAX, &plan);
    cn_plan_destroy(plan);
    return status;
}

int64_t cn_session_replicas_at_once(const clnet_session *session) {
    const cn_plan *plan = session->plan;
    return plan->routines[CN_STEP_ROUTINE].resident ? plan->target.compute_units : 1;
}

static clnet_status write_plan(const cn_plan *plan, clnet_plan_format format, cn_text *text) {
    if (format == CLNET_PLAN_DOT)
        return cn_plan_draw(plan, text);
    if (format == CLNET_PLAN_SUMMARY) {
        cn_plan_print(plan, text);
        return CLNET_OK;
    }
    cn_program program = {0};
    clnet_status status = cn_emit(plan, &program);
    if (status == CLNET_OK)
        cn_text_add(text, "%s", program.source);
    cn_program_free(&program);
    return status;
}

clnet_status clnet_graph_plan(clnet_device *device, const clnet_graph *graph,
                              const clnet_session_options *options, clnet_plan_format format,
                              char **text) {
    if (!text)
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_graph_plan: `text` is NULL");
    *text = NULL;
    if ((unsigned)format > CLNET_PLAN_DOT)
        return CN_FAIL(CLNET_ERROR_INPUT, "%d is not a clnet_plan_format", (int)format);
    clnet_session_options full;
    cn_plan *plan = NULL;
    CN_TRY(plan_for(device, graph, options, &full, NULL, INT_MAX, &plan));
    cn_text written = {0};
    clnet_status status = write_plan(plan, format, &written);
    if (status == CLNET_OK)
        status = cn_text_finish(&written, text);
    cn_text_free(&written);
    cn_plan_destroy(plan);
    return status;
}

static clnet_status create_queue(clnet_device *device, bool timed, cl_command_queue *queue) {
    cl_int code = CL_SUCCESS;
    *queue = clCreateCommandQueue(cn_device_context(device), cn_device_id(device),
                                  timed ? CL_QUEUE_PROFILING_ENABLE : 0, &code);
    return cn_cl_check(code, "creating a command queue");
}

static clnet_status compile(clnet_session *session, bool worth_storing) {
    if (session->program.kernel_count == 0)
        return CLNET_OK;
    const char *source = session->program.source;
    const char *options = NULL;
    CN_TRY(cn_check_first_use(session->device));
    CN_TRY(cn_build_options(session->device, &options));
    cl_context context = cn_device_context(session->device);
    cn_cache_key key = cn_cache_key_of("", options, source);
    session->binary = cn_recent_program_find(context, &key);
    bool cached = session->binary != NULL;
    if (!cached)
        CN_TRY(cn_program_build(session->device, source, options, &session->binary, &cached));
    for (int i = 0; i < session->program.kernel_count; i++) {
        cl_int code = CL_SUCCESS;
        session->kernels[i] = clCreateKernel(session->binary, cn_kernel_name(i).text, &code);
        CN_TRY(cn_cl_check(code, "creating a kernel"));
    }
    CN_TRY(cn_check_group_size(session));
    CN_TRY(cn_bind_kernels(session));
    CN_TRY(cn_warm_kernels(session));
    if (!cached && worth_storing)
        cn_program_store(session->device, source, options, session->binary);
    cn_recent_program_keep(context, &key, session->binary);
    return CLNET_OK;
}

static clnet_status start_timing(clnet_session *session, clnet_profile *profile) {
    clnet_device_info device = {.size = sizeof device};
    CN_TRY(clnet_device_describe(session->device, &device));
    return cn_timing_create(profile, session->plan, device.type == CLNET_DEVICE_CPU,
                            &session->report, &session->timing);
}

static clnet_status run_setup(clnet_session *session) {
    int64_t steps = session->report.steps;
    clnet_status status = cn_session_run_routine(session, CN_SETUP_ROUTINE, 1, NULL);
    session->report.steps = steps;
    return status;
}

static clnet_status start(clnet_session *session, const clnet_graph *graph,
                          const clnet_session_options *given, const cn_target *target) {
    double began = cn_clock_seconds();
    clnet_session_options options;
    CN_TRY(plan_for(session->device, graph, given, &options, target, session->group_limit,
                    &session->plan));
    session->seed = options.seed;
    session->routine_count = graph->routines.count;
    if (options.resettable)
        CN_TRY(cn_keep_first_state(session));
    CN_TRY(cn_emit(session->plan, &session->program));
    cn_arena *arena = &session->program.arena;
    session->progress = CN_NEW(arena, cn_progress, graph->routines.count);
    session->kernels = CN_NEW(arena, cl_kernel, session->program.kernel_count);
    if (!session->progress || !session->kernels)
        return CLNET_ERROR_MEMORY;
    for (int i = 0; i < graph->routines.count; i++)
        session->progress[i].batch_steps = session->plan->routines[i].batch_steps;
    CN_TRY(create_queue(session->device, options.profile, &session->queue));
    CN_TRY(create_queue(session->device, options.profile, &session->drain_queue));

    double planned = cn_clock_seconds();
    CN_TRY(cn_upload_model(session));
    session->report.run_seconds = cn_clock_seconds() - planned;
    sigset_t mask = cn_hold_interrupts();
    pthread_mutex_t *turn = cn_program_lock(session->program.source);
    clnet_status compiled = compile(session, !target);
    pthread_mutex_unlock(turn);
    cn_restore_interrupts(&mask);
    CN_TRY(compiled);
    session->report.compile_seconds = cn_clock_seconds() - began - session->report.run_seconds;
    CN_TRY(run_setup(session));
    return options.profile ? start_timing(session, options.profile) : CLNET_OK;
}

// Starts again with smaller groups if a compiled kernel allows fewer work-items than its device.
static clnet_status create(clnet_device *device, const clnet_graph *graph,
                           const clnet_session_options *options, const cn_target *target,
                           int group_limit, clnet_session **session) {
    clnet_session *made = calloc(1, sizeof *made);
    if (!made)
        return CN_OUT_OF_MEMORY();
    made->device = device;
    made->group_limit = group_limit;
    clnet_status status = start(made, graph, options, target);
    if (status == CLNET_OK) {
        *session = made;
        return CLNET_OK;
    }
    int allowed = made->group_limit;
    clnet_session_destroy(made);
    return allowed < group_limit ? create(device, graph, options, target, allowed, session)
                                 : status;
}

clnet_status clnet_session_create(clnet_device *device, const clnet_graph *graph,
                                  const clnet_session_options *options, clnet_session **session) {
    if (!session)
        return CN_FAIL(CLNET_ERROR_INPUT, "clnet_session_create: `session` is NULL");
    *session = NULL;
    CN_TRY(cn_team_refuse(device, "a session"));
    return create(device, graph, options, NULL, INT_MAX, session);
}

clnet_status cn_session_create_for(clnet_device *device, const clnet_graph *graph,
                                   const clnet_session_options *options, const cn_target *target,
                                   clnet_session **session) {
    *session = NULL;
    return create(device, graph, options, target, INT_MAX, session);
}

static clnet_status reset(clnet_session *session, uint64_t seed) {
    double began = cn_clock_seconds();
    cn_dismiss_listener(session);
    session->seed = seed;
    for (int i = 0; i < session->routine_count; i++)
        session->progress[i].steps = 0;
    CN_TRY(cn_bind_kernels(session));
    CN_TRY(cn_upload_first_state(session));
    session->report.run_seconds += cn_clock_seconds() - began;
    return run_setup(session);
}

clnet_status clnet_session_reset(clnet_session *session, uint64_t seed) {
    CN_TRY(cn_check_runnable(session, CN_STEP_ROUTINE, 0));
    if (!session->resettable)
        return CN_FAIL(CLNET_ERROR_INPUT,
                       "the session kept no first state; set `resettable` in its options");
    clnet_status status = reset(session, seed);
    // A setup routine that failed has left a state that is known, and another seed may do.
    session->broken |= status != CLNET_OK && status != CLNET_ERROR_RUN;
    return status;
}

// Nothing can be done about a release that fails, so these results are not used.
void clnet_session_destroy(clnet_session *session) {
    if (!session)
        return;
    cn_dismiss_listener(session);
    if (session->listener.launch)
        (void)clReleaseEvent(session->listener.launch);
    cn_timing_destroy(session->timing);
    if (session->drained)
        (void)clEnqueueUnmapMemObject(session->drain_queue, session->pinned, session->drained, 0,
                                      NULL, NULL);
    cl_command_queue queues[] = {session->queue, session->drain_queue};
    for (size_t i = 0; i < 2 && queues[i]; i++) {
        (void)clFinish(queues[i]);
        (void)clReleaseCommandQueue(queues[i]);
    }
    for (int i = 0; session->kernels && i < session->program.kernel_count; i++)
        if (session->kernels[i])
            (void)clReleaseKernel(session->kernels[i]);
    if (session->binary)
        (void)clReleaseProgram(session->binary);
    cl_mem buffers[] = {session->pools[CN_POOL_SHARED],
                        session->pools[CN_POOL_STATE],
                        session->pools[CN_POOL_SCRATCH],
                        session->rings[0],
                        session->rings[1],
                        session->table,
                        session->pinned,
                        session->clblast_scratch};
    for (size_t i = 0; i < sizeof buffers / sizeof(cl_mem); i++)
        if (buffers[i])
            (void)clReleaseMemObject(buffers[i]);
    cn_free_shared(session->device, session->shared_state);
    cn_free_shared(session->device, session->shared_ring);
    cn_program_free(&session->program);
    cn_plan_destroy(session->plan);
    free(session);
}

clnet_status clnet_session_report(const clnet_session *session, clnet_report *report) {
    if (!session)
        return CN_FAIL(CLNET_ERROR_INPUT, "the session is NULL");
    return cn_sized_write(report, &session->report, sizeof session->report, "clnet_report");
}
