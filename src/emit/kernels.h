// The files of kernels_cl/, embedded at build time.
#ifndef CN_EMIT_KERNELS_H
#define CN_EMIT_KERNELS_H

extern const char cn_kernel_vectors[];

#endif
