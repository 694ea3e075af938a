// Linked into the programs that test_oclgrind.py runs, this lists Oclgrind's device twice. It is
// not safe for threads, so a team's workers take turns, and change over where one waits for the
// other.
#include "runtime/device.h"
#include "runtime/team.h"

#include <pthread.h>

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool has_turn;

typedef struct {
    cn_work work;
    void *context;
} job;

static clnet_status work_in_turn(cn_worker *worker, void *context) {
    const job *wanted = context;
    pthread_mutex_lock(&turn);
    has_turn = true;
    // The check for uninitialised values works only on a thread that holds a context of its own.
    cl_device_id id = cn_device_id(worker->device);
    cl_int code = CL_SUCCESS;
    cl_context own = clCreateContext(NULL, 1, &id, NULL, NULL, &code);
    clnet_status status = cn_cl_check(code, "making a thread's context");
    if (status == CLNET_OK) {
        status = wanted->work(worker, wanted->context);
        (void)clReleaseContext(own);
    }
    has_turn = false;
    pthread_mutex_unlock(&turn);
    return status;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's own names
__typeof__(clGetDeviceIDs) __real_clGetDeviceIDs;
__typeof__(cn_team_run) __real_cn_team_run;
__typeof__(pthread_cond_wait) __real_pthread_cond_wait;

cl_int __wrap_clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room,
                             cl_device_id *ids, cl_uint *count) {
    cl_int code = __real_clGetDeviceIDs(platform, type, room, ids, count);
    if (code == CL_SUCCESS && count)
        *count = 2;
    if (code == CL_SUCCESS && room > 1)
        ids[1] = ids[0];
    return code;
}

clnet_status __wrap_cn_team_run(clnet_device *device, cn_work work, void *context,
                                clnet_report *report, clnet_usage *usage) {
    return __real_cn_team_run(device, work_in_turn, &(job){work, context}, report, usage);
}

int __wrap_pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *lock) {
    if (!has_turn)
        return __real_pthread_cond_wait(condition, lock);
    pthread_mutex_unlock(&turn);
    int code = __real_pthread_cond_wait(condition, lock);
    // Whoever has the turn may need the lock.
    pthread_mutex_unlock(lock);
    pthread_mutex_lock(&turn);
    pthread_mutex_lock(lock);
    return code;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
