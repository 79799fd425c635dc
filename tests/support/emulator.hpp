// Just enough of CUDA to run a kernel's own source on the CPU: a thread for each thread, a block at a time.
#include <barrier>
#include <bit>
#include <cmath>
#include <deque>
#include <thread>
#include <utility>
#include <vector>

#define __device__
#define __global__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(...)
#define __shared__ static
using std::exp2, std::fabs, std::floor, std::logb, std::sqrt;

inline thread_local struct { unsigned x; } threadIdx, blockIdx, blockDim;
inline thread_local std::barrier<>*block_barrier, *warp_barrier;

inline float __int_as_float(int bits) { return std::bit_cast<float>(bits); }
inline void __syncthreads() { block_barrier->arrive_and_wait(); }

template <class T>
T __shfl_xor_sync(unsigned, T value, int mask) {
    static T offered[2][1024];
    thread_local int round = 0;  // Two buffers, so that one barrier a shuffle is enough.
    round ^= 1;
    offered[round][threadIdx.x] = value;
    warp_barrier->arrive_and_wait();
    return offered[round][threadIdx.x ^ mask];
}

// Each argument is read as the type that the kernel declares, as the driver does.
template <class... Parameters>
void launch(void (*kernel)(Parameters...), unsigned blocks, unsigned threads, void** arguments) {
    std::barrier<> whole_block(threads), between_blocks(threads);
    std::deque<std::barrier<>> warps;
    for (unsigned i = 0; i < threads; i += 32) warps.emplace_back(32);
    std::vector<std::jthread> pool;
    for (unsigned thread = 0; thread < threads; ++thread) {
        pool.emplace_back([&, thread] {
            threadIdx.x = thread, blockDim.x = threads;
            block_barrier = &whole_block, warp_barrier = &warps[thread / 32];
            for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
                [&]<std::size_t... i>(std::index_sequence<i...>) {
                    kernel(*static_cast<Parameters*>(arguments[i])...);
                }(std::index_sequence_for<Parameters...>{});
                between_blocks.arrive_and_wait();
            }
        });
    }
}
