// Runs a kernel's threads on one thread of the CPU, and lets CuPy call the mock after Python has gone.
#include "runtime.hpp"

#include <stdlib.h>
#include <sys/mman.h>
#include <xmmintrin.h>

enum Schedule {
  ONE_THREAD,  // The kernel is a grid-stride loop, so one thread can do it all.
  IN_TURN,     // Each thread runs to its end.
  AS_FIBERS,   // Each thread has a stack, and runs to its next barrier.
};
enum State : char { READY, AT_WARP_BARRIER, AT_BLOCK_BARRIER, DONE };

constexpr size_t PAGE = 4096;
constexpr size_t STACK_BYTES = 4 << 20;  // Unoptimised code keeps every value of a long formula there.
constexpr size_t STAGGER = 320;          // Keeps the tops of the stacks out of each other's cache sets.
constexpr int SAVED_REGISTERS = 6;
constexpr unsigned FLUSH_DENORMALS = 0x8040;  // CuPy always compiles with -ftz=true.

dim3 threadIdx, blockIdx, blockDim, gridDim;
unsigned mock_thread;
char mock_shuffled[MOCK_MOST_THREADS][16];

static void (*kernel)(void**);
static void** arguments;
static dim3 indices[MOCK_MOST_THREADS];
static State states[MOCK_MOST_THREADS];
static char* stacks[MOCK_MOST_THREADS];
static void* stack_pointers[MOCK_MOST_THREADS];
static void* scheduler;

// swapcontext would make a system call at every barrier.
extern "C" void switch_stack(void** from, void* to);
asm(R"(
  .text
switch_stack:
  push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx
  ret
)");

static void pause_as(State state) {
  states[mock_thread] = state;
  switch_stack(&stack_pointers[mock_thread], scheduler);
}

void mock_sync_block() { pause_as(AT_BLOCK_BARRIER); }
void mock_sync_warp() { pause_as(AT_WARP_BARRIER); }

static void run_fiber() {
  kernel(arguments);
  pause_as(DONE);
}

static char* new_stack() {
  void* memory = mmap(0, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED || mprotect(memory, PAGE, PROT_NONE)) abort();  // An overflow meets that page.
  return static_cast<char*>(memory);
}

static void start_fiber(unsigned thread) {
  if (!stacks[thread]) stacks[thread] = new_stack();
  void** top = reinterpret_cast<void**>(stacks[thread] + STACK_BYTES - thread * STAGGER);
  top[-2] = reinterpret_cast<void*>(run_fiber);  // switch_stack returns here, aligned as after a call.
  stack_pointers[thread] = top - 2 - SAVED_REGISTERS;
  states[thread] = READY;
}

// Until each of its threads has ended or waits for the block.
static void run_warp(unsigned first, unsigned end) {
  for (bool goes_on = true; goes_on;) {
    goes_on = false;
    for (mock_thread = first; mock_thread < end; ++mock_thread) {
      if (states[mock_thread] == DONE || states[mock_thread] == AT_BLOCK_BARRIER) continue;
      threadIdx = indices[mock_thread];
      switch_stack(&scheduler, stack_pointers[mock_thread]);
      goes_on |= states[mock_thread] == AT_WARP_BARRIER;
    }
  }
}

static void run_as_fibers(unsigned n_threads) {
  for (unsigned thread = 0; thread < n_threads; ++thread) start_fiber(thread);
  for (bool goes_on = true; goes_on;) {
    for (unsigned first = 0; first < n_threads; first += warpSize)
      run_warp(first, first + warpSize < n_threads ? first + warpSize : n_threads);
    goes_on = false;
    for (unsigned thread = 0; thread < n_threads; ++thread)
      if (states[thread] == AT_BLOCK_BARRIER) states[thread] = READY, goes_on = true;
  }
}

static void run_in_turn(unsigned n_threads) {
  for (mock_thread = 0; mock_thread < n_threads; ++mock_thread) {
    threadIdx = indices[mock_thread];
    kernel(arguments);
  }
}

extern "C" void mock_launch(void (*function)(void**), Schedule schedule, unsigned gx, unsigned gy, unsigned gz,
                            unsigned bx, unsigned by, unsigned bz, void** values) {
  if (schedule == ONE_THREAD) gx = gy = gz = bx = by = bz = 1;
  kernel = function, arguments = values, gridDim = {gx, gy, gz}, blockDim = {bx, by, bz};
  const unsigned n_threads = bx * by * bz, control = _mm_getcsr();
  for (unsigned t = 0; t < n_threads; ++t) indices[t] = {t % bx, t / bx % by, t / bx / by};
  _mm_setcsr(control | FLUSH_DENORMALS);
  for (blockIdx.z = 0; blockIdx.z < gz; ++blockIdx.z)
    for (blockIdx.y = 0; blockIdx.y < gy; ++blockIdx.y)
      for (blockIdx.x = 0; blockIdx.x < gx; ++blockIdx.x)
        schedule == AS_FIBERS ? run_as_fibers(n_threads) : run_in_turn(n_threads);
  _mm_setcsr(control);
}

// CuPy copies the addresses of CUDA's functions when it is imported. So it is given gates, each of which
// jumps to its entry of a table that can still be changed.
#define N_GATES 4096
#define GATE_BYTES 8
#define QUOTED(text) #text
#define TEXT(macro) QUOTED(macro)

extern "C" {
__attribute__((visibility("hidden"))) void* gate_targets[N_GATES];
__attribute__((visibility("hidden"))) extern char gates[];
}
asm(R"(
  .text
  .balign )" TEXT(GATE_BYTES) R"(
gates:
  .set gate, 0
  .rept )" TEXT(N_GATES) R"(
  jmp *gate_targets + 8 * gate(%rip)
  .balign )" TEXT(GATE_BYTES) R"(
  .set gate, gate + 1
  .endr
)");

static int n_gates;
static long succeed() { return 0; }

extern "C" void* mock_gate(void* target) {
  if (n_gates == N_GATES) abort();
  gate_targets[n_gates] = target;
  return gates + GATE_BYTES * n_gates++;
}

extern "C" void mock_close_gates() {
  for (void*& target : gate_targets) target = reinterpret_cast<void*>(succeed);
}
