// CUDA's keywords and built-in functions, for g++.
#include <assert.h>
#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <type_traits>
#include <utility>

#include "runtime.hpp"

#define __device__
#define __host__
#define __global__
#define __constant__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(...)
#define __align__(n) alignas(n)
#define __shared__ static  // One block runs at a time.
#define CUDART_NAN NAN
#define CUDART_NAN_F NAN
#define CUDART_INF INFINITY
#define CUDART_INF_F INFINITY

struct float2 { float x, y; };
struct double2 { double x, y; };

namespace mock {

template <class... Parameters, size_t... i>
void call(void (*kernel)(Parameters...), void** arguments, std::index_sequence<i...>) {
  kernel(*static_cast<std::remove_cv_t<Parameters>*>(arguments[i])...);
}

template <class... Parameters>
void call(void (*kernel)(Parameters...), void** arguments) {
  call(kernel, arguments, std::index_sequence_for<Parameters...>{});
}

inline int lane() { return mock_thread % warpSize; }

template <class T>
T shuffle(T value, int from) {
  memcpy(mock_shuffled[mock_thread], &value, sizeof value);
  mock_sync_warp();
  if (0 <= from && from < warpSize) memcpy(&value, mock_shuffled[mock_thread - lane() + from], sizeof value);
  mock_sync_warp();
  return value;
}

template <class T>
concept Number = std::is_arithmetic_v<T>;

}  // namespace mock

inline void __syncthreads() { mock_sync_block(); }
inline void __syncwarp(unsigned = 0) { mock_sync_warp(); }

template <class T> T __shfl_sync(unsigned, T value, int lane, int = warpSize) {
  return mock::shuffle(value, lane);
}
template <class T> T __shfl_xor_sync(unsigned, T value, int mask, int = warpSize) {
  return mock::shuffle(value, mock::lane() ^ mask);
}
template <class T> T __shfl_up_sync(unsigned, T value, int distance, int = warpSize) {
  return mock::shuffle(value, mock::lane() - distance);
}
template <class T> T __shfl_down_sync(unsigned, T value, int distance, int = warpSize) {
  return mock::shuffle(value, mock::lane() + distance);
}

inline int __clz(unsigned x) { return x ? __builtin_clz(x) : 32; }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline float rsqrt(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }

// CUDA's take mixed types, and ignore a NaN.
template <mock::Number A, mock::Number B, class C = std::common_type_t<A, B>>
C min(A a, B b) { return C(a) < C(b) || b != b ? C(a) : C(b); }
template <mock::Number A, mock::Number B, class C = std::common_type_t<A, B>>
C max(A a, B b) { return C(a) > C(b) || b != b ? C(a) : C(b); }

// One thread runs at a time, so plain code is atomic.
template <class T, class U>
T atomicAdd(T* address, U value) { return std::exchange(*address, *address + value); }
template <class T, class U, class V>
T atomicCAS(T* address, U expected, V value) {
  return *address == T(expected) ? std::exchange(*address, value) : *address;
}
