"""Extrapolation of EM steps: SQUAREM, with a cap that adapts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._core.interfaces import Array, Namespace
from .._core.runs import each

STEPS_IN_CYCLE = 3
LONGEST = 1e4  # In EM steps.
_WIDEST = 0.5  # In standard deviations of a component: no further than the basin that EM is in.


class Leap(NamedTuple):
    landing: list[Array]
    steps: Array
    """How many EM steps it stands for."""
    speed: Array
    """The length of one EM step."""
    distance: Array
    """The estimated length of all steps to come. On a plateau they are short, but shrink slowly."""

    def next_cap(self, xp: Namespace, cap: Array, is_gain: Array) -> Array:
        return xp.where(is_gain, xp.maximum(cap, 4 * self.steps), self.steps / 4)


def leap(
    xp: Namespace, iterates: Sequence[Sequence[Array]], length: Callable[..., Array], cap: Array
) -> Leap:
    """From three iterates in a row, each some arrays. ``length(*arrays)`` measures a change."""
    # With r and v the first and second differences, s steps lead to about x + 2 s r + s^2 v.
    first = [b - a for a, b, _ in zip(*iterates, strict=True)]
    second = [c - 2 * b + a for a, b, c in zip(*iterates, strict=True)]
    speed, curvature = length(*first), length(*second)
    steps_left = xp.maximum(xp.where(speed < LONGEST * curvature, speed / curvature, LONGEST), 1.0)
    steps = xp.maximum(xp.minimum(xp.minimum(steps_left, cap), _WIDEST / speed), 1.0)
    terms = zip(iterates[0], first, second, strict=True)
    landing = [a + each(steps, a) * (2 * r + each(steps, a) * v) for a, r, v in terms]
    return Leap(landing, steps, speed, speed * steps_left)
