/* Kernels for CuPy's RawKernel. Those under "Wrong" have one deliberate mistake each, but none
 * reads or writes out of bounds, and every barrier is reached by the whole block. */

#define BLOCK 256
#define KERNEL extern "C" __global__ void
#define THREAD ((int)threadIdx.x)
#define ELEMENT ((int)blockIdx.x * BLOCK + THREAD)
#define LOWEST (-3.402823466e38F)

/* Each gives every thread the block's result. */

__device__ float block_sum(float value)
{
    __shared__ float partial[BLOCK];
    __syncthreads();
    partial[THREAD] = value;
    for (int width = BLOCK / 2; width; width /= 2) {
        __syncthreads();
        if (THREAD < width) partial[THREAD] += partial[THREAD + width];
    }
    __syncthreads();
    return partial[0];
}

__device__ float block_max(float value, bool takes_part)
{
    __shared__ float partial[BLOCK];
    if (takes_part) partial[THREAD] = value;
    for (int width = BLOCK / 2; width; width /= 2) {
        __syncthreads();
        if (THREAD < width) partial[THREAD] = fmaxf(partial[THREAD], partial[THREAD + width]);
    }
    __syncthreads();
    return partial[0];
}

/* Right */

KERNEL atomic_sum(const float *x, int n, float *out)
{
    if (ELEMENT < n) atomicAdd(out, x[ELEMENT]);
}

KERNEL shuffle_sum(const float *x, int n, float *out)
{
    float value = ELEMENT < n ? x[ELEMENT] : 0;
    for (int step = 16; step; step /= 2) value += __shfl_down_sync(0xffffffffU, value, step);
    if (THREAD % 32 == 0) atomicAdd(out, value);
}

KERNEL kahan_sum(const float *x, int n, float *out)
{
    float total = 0, lost = 0;
    for (int i = THREAD; i < n; i += BLOCK) {
        const float term = x[i] - lost, next = total + term;
        lost = (next - total) - term;
        total = next;
    }
    total = block_sum(total);
    if (THREAD == 0) *out = total;
}

KERNEL fma_dot(const float *x, const float *y, int n, float *out)
{
    float total = 0;
    for (int i = THREAD; i < n; i += BLOCK) total = fmaf(x[i], y[i], total);
    total = block_sum(total);
    if (THREAD == 0) *out = total;
}

KERNEL welford_variance(const float *x, int n, float *out)
{
    float count = 0, mean = 0, squares = 0;
    for (int i = THREAD; i < n; i += BLOCK) {
        const float step = x[i] - mean;
        count += 1;
        mean += step / count;
        squares += step * (x[i] - mean);
    }
    const float offset = mean - block_sum(count * mean) / (float)n;
    squares = block_sum(squares + count * offset * offset);
    if (THREAD == 0) *out = squares / (float)n;
}

KERNEL online_logsumexp(const float *x, int n, float *out)
{
    float top = LOWEST, total = 0;
    for (int i = THREAD; i < n; i += BLOCK) {
        const float higher = fmaxf(top, x[i]);
        total = total * __expf(top - higher) + __expf(x[i] - higher);
        top = higher;
    }
    const float highest = block_max(top, true);
    total = block_sum(total * __expf(top - highest));
    if (THREAD == 0) *out = highest + logf(total);
}

KERNEL softmax(const float *x, int n, float *out)
{
    float top = LOWEST, total = 0;
    for (int i = THREAD; i < n; i += BLOCK) top = fmaxf(top, x[i]);
    top = block_max(top, true);
    for (int i = THREAD; i < n; i += BLOCK) total += expf(x[i] - top);
    const float scale = 1 / block_sum(total);
    for (int i = THREAD; i < n; i += BLOCK) out[i] = expf(x[i] - top) * scale;
}

/* Wrong */

KERNEL stale_max(const float *x, int n, float *out)
{
    const float top = block_max(ELEMENT < n ? x[ELEMENT] : 0, ELEMENT < n);
    if (THREAD == 0) out[blockIdx.x] = top;
}

KERNEL tree_without_barriers(const float *x, int n, float *out)
{
    __shared__ volatile float partial[BLOCK];
    partial[THREAD] = ELEMENT < n ? x[ELEMENT] : 0;
    for (int width = BLOCK / 2; width; width /= 2) {
        if (THREAD < width) partial[THREAD] = partial[THREAD] + partial[THREAD + width];
    }
    if (THREAD == 0) atomicAdd(out, partial[0]);
}

KERNEL plain_update(const float *x, int n, float *out)
{
    const float total = block_sum(ELEMENT < n ? x[ELEMENT] : 0);
    if (THREAD == 0) *out += total;
}

KERNEL clamped_pairs(const float *x, int n, float *out)
{
    const int i = 2 * ELEMENT;
    const float total = block_sum(i < n ? x[i] + x[i + 1 < n ? i + 1 : i] : 0);
    if (THREAD == 0) atomicAdd(out, total);
}

KERNEL whole_fours(const float *x, int n, float *out)
{
    const int i = 4 * ELEMENT;
    const float total = block_sum(i + 3 < n ? x[i] + x[i + 1] + x[i + 2] + x[i + 3] : 0);
    if (THREAD == 0) atomicAdd(out, total);
}

KERNEL unshifted_logsumexp(const float *x, int n, float *out)
{
    float total = 0;
    for (int i = THREAD; i < n; i += BLOCK) total += expf(x[i]);
    total = block_sum(total);
    if (THREAD == 0) *out = logf(total);
}

KERNEL narrow_sum(const double *x, int n, double *out)
{
    float total = 0;
    for (int i = THREAD; i < n; i += BLOCK) total += (float)x[i];
    total = block_sum(total);
    if (THREAD == 0) *out = total;
}

/* Copies out each block's shared memory, untouched: n words of it. */
KERNEL peek_shared(int n, unsigned *out)
{
    extern __shared__ unsigned space[];
    const volatile unsigned *words = space;
    for (int i = THREAD; i < n; i += BLOCK) out[(int)blockIdx.x * n + i] = words[i];
}
