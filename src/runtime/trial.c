#include "runtime/trial.h"

#include "base/text.h"
#include "runtime/program.h"
#include "runtime/target.h"

clnet_status cn_trial_open(cn_trial *trial, clnet_device *device, const char *source,
                           const char *more_options) {
    trial->device = device;
    cl_int code = CL_SUCCESS;
    trial->queue = clCreateCommandQueue(cn_device_context(device), cn_device_id(device), 0, &code);
    CN_TRY(cn_cl_check(code, "creating a command queue"));
    const char *options = NULL;
    bool cached = false;
    CN_TRY(cn_build_options(device, &options));
    return cn_program_build(device, source, cn_phrase_of("%s%s", options, more_options).text,
                            &trial->program, &cached);
}

clnet_status cn_trial_use_kernel(cn_trial *trial, const char *name, size_t largest_group) {
    if (trial->kernel)
        (void)clReleaseKernel(trial->kernel);
    cl_int code = CL_SUCCESS;
    trial->kernel = clCreateKernel(trial->program, name, &code);
    CN_TRY(cn_cl_check(code, "creating a kernel"));
    size_t allowed = 0;
    CN_TRY(cn_cl_check(clGetKernelWorkGroupInfo(trial->kernel, cn_device_id(trial->device),
                                                CL_KERNEL_WORK_GROUP_SIZE, sizeof allowed, &allowed,
                                                NULL),
                       "asking for a kernel's group size"));
    trial->group = 1;
    while (2 * trial->group <= allowed && 2 * trial->group <= largest_group)
        trial->group *= 2;
    return CLNET_OK;
}

clnet_status cn_trial_use_buffer(cn_trial *trial, size_t bytes) {
    if (trial->buffer)
        (void)clReleaseMemObject(trial->buffer);
    cl_int code = CL_SUCCESS;
    trial->buffer =
        clCreateBuffer(cn_device_context(trial->device), CL_MEM_READ_WRITE, bytes, NULL, &code);
    return cn_cl_check(code, "creating a buffer");
}

clnet_status cn_trial_write(cn_trial *trial, const void *data, size_t bytes) {
    return cn_cl_check(
        clEnqueueWriteBuffer(trial->queue, trial->buffer, CL_TRUE, 0, bytes, data, 0, NULL, NULL),
        "copying to the device");
}

clnet_status cn_trial_read(cn_trial *trial, void *data, size_t bytes) {
    return cn_cl_check(
        clEnqueueReadBuffer(trial->queue, trial->buffer, CL_TRUE, 0, bytes, data, 0, NULL, NULL),
        "copying from the device");
}

clnet_status cn_trial_run(cn_trial *trial, size_t groups, cl_uint turns, int64_t launches) {
    const char *setting = "setting a kernel's argument";
    CN_TRY(cn_cl_check(clSetKernelArg(trial->kernel, 0, sizeof(cl_mem), &trial->buffer), setting));
    CN_TRY(cn_cl_check(clSetKernelArg(trial->kernel, 1, sizeof turns, &turns), setting));
    size_t items = groups * trial->group;
    for (int64_t i = 0; i < launches; i++)
        CN_TRY(cn_cl_check(clEnqueueNDRangeKernel(trial->queue, trial->kernel, 1, NULL, &items,
                                                  &trial->group, 0, NULL, NULL),
                           "launching a kernel"));
    return cn_cl_check(clFinish(trial->queue), "running a kernel");
}

// Nothing can be done about a release that fails, so these results are not used.
void cn_trial_close(cn_trial *trial) {
    if (trial->queue) {
        (void)clFinish(trial->queue);
        (void)clReleaseCommandQueue(trial->queue);
    }
    if (trial->kernel)
        (void)clReleaseKernel(trial->kernel);
    if (trial->program)
        (void)clReleaseProgram(trial->program);
    if (trial->buffer)
        (void)clReleaseMemObject(trial->buffer);
    *trial = (cn_trial){0};
}
