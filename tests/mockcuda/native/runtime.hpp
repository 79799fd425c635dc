// What the kernels share with runtime.cpp.
struct dim3 { unsigned x, y, z; };
constexpr int warpSize = 32;
constexpr int MOCK_MOST_THREADS = 1024;

extern "C" {
extern dim3 threadIdx, blockIdx, blockDim, gridDim;
extern unsigned mock_thread;                       // The running thread's number in its block.
extern char mock_shuffled[MOCK_MOST_THREADS][16];  // What each thread offers to its warp.
void mock_sync_block();
void mock_sync_warp();
}
