// CuPy includes this header of CUDA. cuda.hpp has what it needs.
