"""The natural gradient, a baseline of the paper: ``W = W + mu (I - E[phi(r) y y^H]) W``."""

from ..._core.interfaces import Array, Namespace
from .bound import Bound


def natural_gradient(xp: Namespace, bound: Bound, step_size: float) -> tuple[Array, Array]:
    gradient = bound.gradient_alone()
    return bound.W - step_size * (gradient @ bound.W), gradient
