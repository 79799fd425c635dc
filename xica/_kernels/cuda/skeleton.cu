// Indexing, loops and reductions. The mathematics is traced from Python, and printed around this file:
// before it the types `real` and `stored` and the constants in capitals, after it one struct a stage.
//
// The table has a row of ROW_LENGTH slots for each problem.

constexpr int WARP = 32;

// One sample of one channel. Aligned so that a complex one is a single load.
template <int N>
struct alignas(N * sizeof(stored)) Parts {
    stored part[N];
};
using Sample = Parts<PARTS>;
using Written = Parts<WRITTEN_PARTS>;

// A warp copies one problem's argument to its slots. Strides are in bytes. With no array, it is a number.
template <class Part, int N_PARTS>
__device__ void copy(real* slots, int n_slots, const char* array, long long problem_stride,
                     long long entry_stride, double number) {
    for (int i = threadIdx.x; i < n_slots; i += WARP) {
        const long long offset = blockIdx.x * problem_stride + i / N_PARTS * entry_stride;
        slots[i] = array ? (real)((const Part*)(array + offset))[i % N_PARTS] : (real)number;
    }
}

// A thread for each problem.
template <class Stage>
__device__ void update(real* table, long long n_problems) {
    const long long problem = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (problem >= n_problems) return;
    real* row = table + problem * ROW_LENGTH;
    if (IS_GATED && row[0] == 0) return;
    Stage::run(row);
}

// Adds 2 * HALF sums over the warp with one shuffle a sum: in each round a lane hands half of its sums to a
// partner and takes the partner's other half. Lane i ends with the total of sum i.
template <int HALF>
__device__ __forceinline__ real fold(real* sums, int lane) {
    const bool is_upper = lane & HALF;
#pragma unroll
    for (int i = 0; i < HALF; ++i) {
        const real low = sums[i], high = sums[i + HALF];
        sums[i] = (is_upper ? high : low) + __shfl_xor_sync(0xffffffff, is_upper ? low : high, HALF);
    }
    if constexpr (HALF == 1) return sums[0];
    else return fold<HALF / 2>(sums, lane);
}

// A block for each segment of each problem, and in it a warp for each of the stage's loops. Several loops
// share a tile of the values that they all need. The block's part of each mean goes to its row of `means`.
template <class Stage>
__device__ void pass(const real* table, const Sample* __restrict__ signals, const stored* __restrict__ given,
                     Written* __restrict__ out, real* means, long long means_stride, long long n_samples,
                     long long n_segments, long long n_sharing, long long given_stride) {
    const long long problem = blockIdx.x / n_segments, first = blockIdx.x % n_segments * SEGMENT;
    const int length = n_samples - first < SEGMENT ? n_samples - first : SEGMENT;
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const real* row = table + problem * ROW_LENGTH;
    if (IS_GATED && row[0] == 0) return;
    signals += problem * N_CHANNELS * n_samples + first;
    // Unsigned, since a 64-bit division is a long subroutine.
    given += (unsigned)problem / (unsigned)n_sharing * given_stride + first;

    __shared__ real parameters[Stage::N_PARAMETERS + 1];
    for (int i = threadIdx.x; i < Stage::N_PARAMETERS; i += WARP * Stage::N_LOOPS) {
        parameters[i] = row[Stage::parameter_slot(i)];
    }
    __syncthreads();

    real sums[(Stage::MOST_SUMS / WARP + 1) * WARP] = {};
    if constexpr (Stage::N_LOOPS == 1) {
        if (Stage::N_WRITTEN) out += problem * Stage::N_WRITTEN * n_samples + first;
#pragma unroll Stage::UNROLL
        for (int t = lane; t < length; t += WARP) {
            // Many parameters would spill if the compiler held them in registers from one sample to the next.
            if (Stage::N_PARAMETERS * sizeof(real) > 256) asm volatile("" ::: "memory");
            Stage::loop(0, parameters, signals + t, given + t, Stage::N_WRITTEN ? out + t : out, n_samples,
                        nullptr, sums);
        }
    } else {
        __shared__ real tile[(Stage::N_STAGED + 1) * Stage::TILE];
        for (int start = 0; start < length; start += Stage::TILE) {
            const int count = length - start < Stage::TILE ? length - start : Stage::TILE;
            if ((int)threadIdx.x < count) {
                const int t = start + threadIdx.x;
                Stage::share(parameters, signals + t, given + t, n_samples, tile + threadIdx.x);
            }
            __syncthreads();
#pragma unroll 1
            for (int t = lane; t < count; t += WARP) {
                Stage::loop(warp, parameters, signals + start + t, given + start + t, out, n_samples, tile + t, sums);
            }
            __syncthreads();
        }
    }

    const int first_sum = Stage::first_sum(warp), n_sums = Stage::first_sum(warp + 1) - first_sum;
#pragma unroll
    for (int i = 0; i < Stage::MOST_SUMS; i += WARP) {
        const real total = fold<WARP / 2>(sums + i, lane);
        if (i + lane < n_sums) means[blockIdx.x * means_stride + first_sum + i + lane] = total / (real)n_samples;
    }
}
