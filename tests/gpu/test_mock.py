"""The mock of CUDA counts what happens, and refuses what a GPU would."""

import numpy as np
import pytest

import xica
from tests import mockcuda

pytestmark = pytest.mark.skipif(not mockcuda.is_active(), reason="tests the mock of CUDA: run ci/kernels")


def test_operations_and_waits_are_counted(cupy):
    with mockcuda.counting() as tally:
        matrix = cupy.asarray(np.eye(3))
        assert float((matrix @ matrix).sum()) == 3
    assert (tally.operations, tally.waits) == (3, 1)


def test_counts_name_the_lines_of_xica(cupy):
    with mockcuda.counting() as tally:
        xica.datasets.random_mixing((2, 2), seed=0, backend="cupy")
    assert "xica/datasets/synthetic.py:" in tally.report()


@pytest.mark.parametrize("batch", [(), (3,)])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_factorisations_agree_with_numpy(cupy, batch, dtype):
    root = xica.datasets.random_mixing((*batch, 4, 9), dtype=dtype, seed=0)
    matrix = root @ root.conj().mT
    for name in ("cholesky", "inv", "eigvalsh"):
        found = getattr(cupy.linalg, name)(cupy.asarray(matrix)).get()
        np.testing.assert_allclose(found, getattr(np.linalg, name)(matrix), rtol=1e-4, atol=1e-5)
    solution = cupy.linalg.solve(cupy.asarray(matrix), cupy.asarray(root))
    np.testing.assert_allclose((cupy.asarray(matrix) @ solution).get(), root, atol=1e-4)


@pytest.mark.parametrize("batch", [(), (3,)])
def test_triangular_solve(cupy, batch):
    linalg = pytest.importorskip("cupyx.scipy.linalg")
    triangle, right = np.tril(np.random.default_rng(0).normal(size=(*batch, 4, 4))), np.ones((*batch, 4, 2))
    found = linalg.solve_triangular(cupy.asarray(triangle), cupy.asarray(right), lower=True)
    np.testing.assert_allclose(triangle @ found.get(), right)


REVERSE = """
__device__ __noinline__ int mirrored(int i) { return blockDim.x - 1 - i; }
extern "C" __global__ void reverse(float* values) {
    __shared__ float tile[64];
    tile[threadIdx.x] = __shfl_xor_sync(0xffffffff, values[threadIdx.x], 1);
    __syncthreads();
    values[threadIdx.x] = tile[mirrored(threadIdx.x)];
}
"""


def test_threads_meet_at_barriers(cupy):
    values = cupy.arange(64, dtype="float32")
    cupy.RawKernel(REVERSE, "reverse")((1,), (64,), (values,))
    np.testing.assert_array_equal(values.get(), np.arange(64)[::-1] ^ 1)


def test_an_array_on_another_device_is_refused(cupy):
    with cupy.cuda.Device(1):
        values = cupy.arange(64, dtype="float32")
    with pytest.raises(ValueError, match="device"):
        values + values


def test_a_fused_function_is_one_operation(cupy):
    fused = cupy.fuse(kernel_name="two_results")(lambda x: (cupy.sqrt(x) + 1, -x))
    values = cupy.asarray([4.0, 9.0])
    with mockcuda.counting() as tally:
        results = fused(values)
    assert (tally.operations, [result.tolist() for result in results]) == (1, [[3, 4], [-4, -9]])
