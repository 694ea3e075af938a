// What the planner knows of a device. It is plain data, so any device can be planned for anywhere.
#ifndef CN_PLAN_TARGET_H
#define CN_PLAN_TARGET_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    CN_CPU_SHAPE, // one work-item a group, explicit vectors and register tiles
    CN_GPU_SHAPE, // cooperating groups, local memory and coalesced loads
} cn_kernel_shape;

// The outputs of a product that one work-item holds. In the CPU shape its columns are vectors.
typedef struct {
    int rows;
    int columns;
} cn_product_tile;

typedef struct {
    cn_kernel_shape shape;
    int compute_units;
    int vector_width;       // floats in a vector of the CPU shape: 1, 2, 4, 8 or 16
    int group_size;         // work-items in a group of the GPU shape: a power of two
    int64_t local_bytes;    // for one group
    int64_t largest_buffer; // in bytes
    int64_t memory_bytes;
    bool has_doubles;
    bool can_crew;        // groups that run at once can share a word, each on a core of its own
    bool can_listen;      // and so can a running kernel and the host
    int64_t clblast_from; // multiplications in the least product that CLBlast gets; 0 for none
    // The multiplications that Winograd's method must save for each element that it transforms.
    // With 0 it is never used, and below 0 wherever it can be.
    double winograd_cost;

    // The cost model's constants.
    double launch_seconds;  // one queued launch
    double barrier_seconds; // one barrier within a launch
    double unit_rate;       // operations on single elements that one compute unit does a second

    cn_product_tile tile; // the largest; zeros for the usual one
    bool tuned;           // some of these were measured on the device
} cn_target;

// CPUs with 16 lanes have 32 vector registers, and the rest can be counted on for 16.
static inline int cn_vector_registers(const cn_target *target) {
    return target->vector_width >= 16 ? 32 : 16;
}

static inline cn_product_tile cn_largest_tile(const cn_target *target) {
    if (target->tile.rows > 0)
        return target->tile;
    // Three quarters of a CPU's registers hold sums, and the rest the operands.
    return target->shape == CN_CPU_SHAPE ? (cn_product_tile){6, cn_vector_registers(target) / 8}
                                         : (cn_product_tile){4, 4};
}

#endif
