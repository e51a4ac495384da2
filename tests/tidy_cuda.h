/* What nvcc gives a kernel, so that clang-tidy can read benchmarks/validator/kernels.cu as C++. */
#include <math.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#define __global__
#define __device__
#define __shared__ thread_local

void __syncthreads();
float __shfl_down_sync(unsigned mask, float value, unsigned distance);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

template <class T> T atomicAdd(T *address, T value);

struct gr_index {
    unsigned x;
};
extern const gr_index threadIdx, blockIdx;
