// What every program starts with. In these files the emitter fills in each name that starts with a
// dollar sign.
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define GROUP $group
#define INLINE static inline __attribute__((always_inline))
#if GROUP == 1 && defined(__INTEL_LLVM_COMPILER)
// The hint stops Intel's compiler from vectorising across work-items, in which it can crash.
#define KERNEL kernel __attribute__((reqd_work_group_size(1, 1, 1), vec_type_hint(float4))) void
#else
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#endif

typedef $position position;

// Nothing can be `restrict` in a launch that trades data with the host or a crew as it runs.
#define EXCHANGED

// With `restrict` a compiler may keep a value across a barrier, though another work-item wrote it.
#if GROUP == 1
#define UNALIASED restrict
#else
#define UNALIASED
#endif

// A launch runs `steps` steps from `first_step`, of the table's entries from `first` to `end`. The
// ring's first samples are those of `ring_step` or after.
#define KERNEL_PARAMETERS(promise)                                                                 \
    global const uchar *restrict shared, global uchar *promise all_state,                          \
        global uchar *promise all_scratch, global uchar *promise ring,                             \
        global const long *restrict table, long first_seed, long first_step, int steps,            \
        long ring_step, int first, int end

// A body does the units of a stage from `unit` to `end_unit`.
#define BODY_PARAMETERS(scratch_space)                                                             \
    global const uchar *shared, global uchar *state, scratch_space uchar *scratch,                 \
        global uchar *ring, local ulong *local_memory, long seed, long step, long ring_step,       \
        long last_step, int phase, global const long *numbers, position unit, position end_unit
#define BODY_ARGUMENTS                                                                             \
    shared, state, scratch, ring, local_memory, seed, step, ring_step, last_step, phase

// PoCL takes a branch to go one way for the whole group, even when it does not, if it directly
// follows a barrier or ends a kernel that has one. A store that cannot be optimised away parts
// them.
#if GROUP > 1 && defined(POCL_DEVICE_ADDRESS_BITS)
#define KEEP_APART                                                                                 \
    do {                                                                                           \
        volatile int apart = 0;                                                                    \
    } while (0)
#else
#define KEEP_APART
#endif

#if GROUP == 1
#define BARRIER(fences)
#else
#define BARRIER(fences)                                                                            \
    do {                                                                                           \
        barrier(fences);                                                                           \
        KEEP_APART;                                                                                \
    } while (0)
#endif
#define ALL_MEMORY (CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

#if GROUP == 1 && defined(POCL_DEVICE_ADDRESS_BITS)
// PoCL 7 puts barriers of its own in loops that all work-items take, and a group of one then runs
// the code before such a loop twice. After this line, it cannot tell that all take them.
#define ENTER_KERNEL                                                                               \
    if (get_local_id(0) > 0)                                                                       \
    return
#else
#define ENTER_KERNEL
#endif

#define LEAST(a, b) ((a) < (b) ? (a) : (b))
#define DIVIDE_UP(a, b) (((a) + (b)-1) / (b))

// An index outside [0, size) reads element 0 instead, and leaves its node in the failure word.
INLINE position checked(long index, long size, global uchar *ring, int node) {
    if ((ulong)index < (ulong)size)
        return (position)index;
    atomic_max((volatile global int *)ring, node);
    return 0;
}
