// The files of kernels_cl/, embedded at build time.
#ifndef CN_EMIT_KERNELS_H
#define CN_EMIT_KERNELS_H

extern const char cn_kernel_common[];
extern const char cn_kernel_cpu_columns[];
extern const char cn_kernel_cpu_crew[];
extern const char cn_kernel_cpu_crew_level[];
extern const char cn_kernel_cpu_listen[];
extern const char cn_kernel_cpu_map[];
extern const char cn_kernel_cpu_product[];
extern const char cn_kernel_cpu_rows[];
extern const char cn_kernel_cpu_transpose[];
extern const char cn_kernel_gpu_map[];
extern const char cn_kernel_gpu_product[];
extern const char cn_kernel_gpu_reduce[];
extern const char cn_kernel_known_answers[];
extern const char cn_kernel_lanes[];
extern const char cn_kernel_launch[];
extern const char cn_kernel_maths[];
extern const char cn_kernel_random[];
extern const char cn_kernel_speed[];
extern const char cn_kernel_strands[];
extern const char cn_kernel_table_groups[];
extern const char cn_kernel_table_serial[];
extern const char cn_kernel_table_shares[];
extern const char cn_kernel_vectors[];

#endif
