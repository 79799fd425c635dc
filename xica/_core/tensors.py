"""PyTorch tensors as views of NumPy and CuPy arrays, and back, through DLPack."""

from contextlib import AbstractContextManager

import numpy as np

from .interfaces import Array, Namespace


def host_view(tensor: Array) -> Array:
    """A NumPy array, which shares the memory of a tensor on the CPU."""
    return np.from_dlpack(plain(tensor).cpu())


def gpu_view(tensor: Array, cupy: Namespace) -> Array:
    """A CuPy array that shares the memory of a CUDA tensor. DLPack orders the two libraries' streams."""
    import torch

    with torch.cuda.device(tensor.device), cupy.cuda.Device(tensor.device.index):
        return cupy.from_dlpack(plain(tensor))


def as_tensor(array: Array, device: object) -> Array:
    """A NumPy or CuPy array as a tensor, with no copy if it is on `device` already."""
    import torch

    # A tensor can be neither read-only nor reversed.
    is_read_only = isinstance(array, np.ndarray) and not array.flags.writeable
    needs_copy = is_read_only or min(array.strides, default=0) < 0
    return torch.from_dlpack(array.copy() if needs_copy else array).to(device)


def full_precision(tensor: Array) -> AbstractContextManager[object]:
    """Under autocast, matrix products would be rounded to 16 bits."""
    import torch

    return torch.autocast(tensor.device.type, enabled=False)


def plain(tensor: Array) -> Array:
    """A tensor that holds just what its memory does."""
    import torch

    if tensor.requires_grad and torch.is_grad_enabled():
        raise ValueError(
            "A tensor requires gradients, and xica's results carry none. "
            "Pass tensor.detach(), or call xica under torch.no_grad()."
        )
    # DLPack refuses a view that is lazily conjugated, and drops the sign of one that is lazily negated.
    return tensor.detach().resolve_conj().resolve_neg()
