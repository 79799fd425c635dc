// The headers that CuPy's own kernels include, so that they are parsed once.
#include "cuda.hpp"

#include <cupy/complex.cuh>
#include <cupy/carray.cuh>
#include <cupy/atomics.cuh>
#include <cupy/math_constants.h>
