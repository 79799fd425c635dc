"""Where arrays live, and how they move between libraries."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, Literal

import array_api_compat
import numpy as np
from array_api_compat import is_jax_array, is_torch_array

from . import sizes, tensors
from .checks import check_choice
from .interfaces import Array, Namespace

type Backend = Literal["numpy", "cupy", "auto"] | None
BACKENDS = (None, "numpy", "cupy", "auto")
_DLPACK_CPU, _DLPACK_CUDA = 1, 2
_NUMPY_TYPES = (np.ndarray, np.generic)
is_cupy = array_api_compat.is_cupy_array


class BackendError(RuntimeError):
    """The backend that was asked for cannot run on this machine."""


def namespace(array: Array) -> Namespace:
    if isinstance(array, _NUMPY_TYPES):
        return np  # It needs no wrapper, and importing one would add 0.1 s to the first call.
    if array_api_compat.is_dask_array(array):
        raise TypeError("xica needs the values of a Dask array in memory. Call its compute() first.")
    return array_api_compat.array_namespace(array)


def on_host(array: Array) -> bool:
    return array.__dlpack_device__()[0] == _DLPACK_CPU


@functools.cache
def _probe_gpu() -> tuple[Namespace | None, str]:
    try:
        import cupy

        cupy.arange(1)  # The import succeeds without a driver, and on a card that NVRTC does not know.
    except Exception as error:  # CuPy's errors of compiling and of loading share no narrower class.
        return None, str(error).strip()
    return cupy, ""


def require_cupy() -> Namespace:
    cupy, reason = _probe_gpu()
    if cupy is None:
        raise BackendError(
            f'backend="cupy" needs CuPy and an NVIDIA GPU ({reason}). Install CuPy with '
            '`pip install "cupy-cuda13x[ctk]"` (cupy-cuda12x for CUDA 12), '
            'or pass backend="auto" to use the CPU where there is no GPU.'
        )
    return cupy


def resolve_backend(backend: str | None) -> str | None:
    """Settle "auto", and fail early if the GPU is asked for and missing."""
    check_choice("backend", backend, BACKENDS)
    if backend == "auto":
        return "numpy" if _probe_gpu()[0] is None else "cupy"
    if backend == "cupy":
        require_cupy()
    return backend


def to_numpy(array: Array) -> Array:
    if namespace(array) is np:
        return array
    if is_torch_array(array):
        return tensors.host_view(array)
    return array.get() if is_cupy(array) else np.from_dlpack(array, device="cpu")


def move_like(array: Array, template: Array) -> Array:
    """`array` in the library of `template`, on its device."""
    xp = namespace(template)
    if xp is np:
        return np.asarray(to_numpy(array))
    if is_torch_array(template):
        if namespace(array) is xp:
            return array.to(template.device)
        with working_on(array):
            shared = array if is_cupy(array) and template.is_cuda else np.asarray(to_numpy(array))
            return tensors.as_tensor(shared, template.device)
    if is_cupy(template) and is_torch_array(array):
        array = _stage_tensor(array, "cupy")
    with working_on(template):
        return xp.asarray(array if namespace(array) is xp else to_numpy(array), device=template.device)


def stage(array: Array, backend: str | None) -> Array:
    """The array that chunks are cut from: itself if `backend` can work in its library, else on the host."""
    if is_torch_array(array):
        return _stage_tensor(array, backend)
    if backend is None:
        return _without_jax(array)
    return array if backend == "cupy" and is_cupy(array) else to_numpy(array)


def _stage_tensor(tensor: Array, backend: str | None) -> Array:
    """A view that the fused kernels can take. Without CuPy, a CUDA tensor runs as plain array code."""
    is_cuda = tensor.__dlpack_device__()[0] == _DLPACK_CUDA
    if is_cuda and backend != "numpy" and (cupy := _probe_gpu()[0]):
        return tensors.gpu_view(tensor, cupy)
    return tensors.host_view(tensor) if backend or tensor.is_cpu else tensors.plain(tensor)


def load(chunk: Array, backend: str | None) -> Array:
    """A chunk of a staged array, where the work runs."""
    if not isinstance(chunk, np.ndarray):
        return chunk
    if backend == "cupy":
        return require_cupy().asarray(chunk, order="C")
    return np.ascontiguousarray(chunk) if chunk.nbytes <= 2 * sizes.HOST_CHUNK_BYTES else chunk


def store(array: Array, home: Array) -> None:
    """Copy a result from where the work ran into a contiguous array of the same shape and dtype."""
    if is_cupy(array) and isinstance(home, np.ndarray):
        array.get(out=home)
    else:
        home[...] = move_like(array, home)


def chunk_bytes(array: Array, backend: str | None) -> int:
    """How much of `array` to work on at once."""
    if backend == "cupy" or is_cupy(array):
        return _gpu_memory(require_cupy().cuda.runtime.getDevice()) // sizes.GPU_CHUNKS_IN_MEMORY
    return sizes.HOST_CHUNK_BYTES


@functools.cache
def _gpu_memory(device: int) -> int:
    return require_cupy().cuda.Device(device).mem_info[1]


def working_on(array: Array) -> contextlib.AbstractContextManager[object]:
    """Make the array's GPU current, and let a failing problem overflow quietly: its status reports it."""
    return np.errstate(all="ignore") if isinstance(array, np.ndarray) else _working_off_numpy(array)


@contextlib.contextmanager
def _working_off_numpy(array: Array) -> Iterator[None]:
    place = array.device if is_cupy(array) else contextlib.nullcontext()
    with tensors.full_precision(array) if is_torch_array(array) else place, np.errstate(all="ignore"):
        yield


def where_input_lives[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """For a public function or method: it works on its first array, or else on those that its object holds.

    JAX arrays go through NumPy, and the array that is returned comes back as one.
    """

    @functools.wraps(function)
    def wrapper(*args: Any, **options: Any) -> Any:
        held = getattr(args[0], "__dict__", {}).values() if args else ()
        arrays = filter(array_api_compat.is_array_api_obj, (*args, *options.values(), *held))
        with working_on(first := next(arrays, None)):
            if not (is_jax_array(first) and any(first is value for value in (*args, *options.values()))):
                return function(*args, **options)
            hosted = {name: _without_jax(value) for name, value in options.items()}
            return move_like(function(*map(_without_jax, args), **hosted), first)

    return wrapper


def _without_jax(array: Array) -> Array:
    """JAX cannot fill buffers, and by default has no double precision."""
    return to_numpy(array) if is_jax_array(array) else array
