"""Which method takes which problem, and when.

Fused sweeps cost least while they make progress, which on easy problems is to the end. The quasi-Newton
method takes the problems that they leave unfinished, those with sub-Gaussian sources, and all unfused ones.
"""

import dataclasses
from typing import NamedTuple

from .._core.backends import namespace, on_host
from .._core.interfaces import Array, Formula, Kernels, Namespace
from .._core.linalg import with_bits
from .._core.loop import State, Step, advance, begin, iterate
from .._core.stacks import indices, merge, take
from .._core.whitening import WhiteData
from . import baselines, rules
from .contrasts import LAPLACE, Contrast
from .escape import escape
from .history import History
from .quasi_newton import QuasiNewton, Search, begin_search
from .statistics import CLEAR_EVIDENCE, Summary, summarise

_BASELINES: dict[str, Step] = {"fastica": baselines.fastica, "natural_gradient": baselines.natural_gradient}
_FIRST_SWEEPS, _EASY_SWEEPS = 8, 100
# On a CPU, sweeps whose K^2 T add up to this cost as much as a quasi-Newton search's work on matrices.
_SEARCH_COST = 2**24


@dataclasses.dataclass(frozen=True)
class Rule:
    """An update rule with its source model. It compares by value, so that its kernel is found again."""

    update: Formula
    contrast: Contrast

    def __call__(self, xp: Namespace, Z: Array, W: Array, *parameters: float) -> tuple[Array, Array]:
        if self.update in _BASELINES.values():
            return self.update(xp, Z, W, self.contrast, *parameters)
        return self.update(xp, Z, W, self.contrast._weigh)


class Minimum(NamedTuple):
    state: State
    is_subgaussian: Array
    summary: Summary


@dataclasses.dataclass(frozen=True)
class Strategy:
    method: str
    parameters: tuple[float, ...]
    contrast: Contrast
    is_adaptive: bool
    tol: float
    max_iter: int

    def minimise(
        self,
        kernels: Kernels,
        data: WhiteData,
        W: Array,
        known_subgaussian: Array | None,
        history: History | None,
    ) -> Minimum:
        """`known_subgaussian` is what an earlier result found. It stands until there is clear evidence."""
        xp = namespace(W)
        state = begin(W)
        is_subgaussian = xp.zeros_like(W[..., :1], dtype=xp.bool)
        doubt = 0.0
        if known_subgaussian is not None and self.is_adaptive:
            is_subgaussian, doubt = known_subgaussian, CLEAR_EVIDENCE
        if self.method == "auto" and kernels.name != "fused":
            search = begin_search(state, is_subgaussian, doubt)
            if kernels.name != "reference" and xp.finfo(W.dtype).bits == 64:
                search = self._search_roughly(kernels, data, search, history)
            return self._search(kernels, data.signals, search, None, history)

        Z = data.signals
        state, is_handed_on, summary = self._sweep(
            kernels, Z, state, xp.any(is_subgaussian, axis=(1, 2)), history
        )
        if not xp.any(is_handed_on):
            return Minimum(state, is_subgaussian, summary)
        chosen, others = indices(is_handed_on), indices(~is_handed_on)
        own_Z = xp.take(Z, chosen, axis=0) if others.shape[0] else Z  # One long problem must not be copied.
        own_models, n_iter, W = take([is_subgaussian, state.n_iter, state.estimate], chosen)
        search = begin_search(begin(W)._replace(n_iter=n_iter), own_models, doubt)
        found = self._search(kernels, own_Z, search, chosen, history)
        parts = [
            (others, take([*state, is_subgaussian, *summary], others)),
            (chosen, [*found.state, found.is_subgaussian, *found.summary]),
        ]
        merged = merge(parts)
        return Minimum(State(*merged[:4]), merged[4], Summary(*merged[5:]))

    def _sweep(
        self, kernels: Kernels, Z: Array, state: State, is_handed_on: Array, history: History | None
    ) -> tuple[State, Array, Summary]:
        """Sweep in two rounds, and after each set aside the problems that need the quasi-Newton method."""
        xp, update = namespace(Z), _BASELINES.get(self.method) or rules.rule_for(self.method, Z.shape[-2])
        # Across the corner of the Laplace contrast, curvature is a poor guide.
        hands_on_slow = self.method == "auto" and self.contrast is not LAPLACE
        # Gradient steps are so slow that sources may still be mixed, and look sub-Gaussian by chance.
        early_evidence = CLEAR_EVIDENCE if self.method == "natural_gradient" else 0
        watch = history.watcher(Z, None) if history else None
        if watch:
            watch(state)
        done, easy = 0, _patience(Z) if hands_on_slow else _EASY_SWEEPS
        for limit in (easy if hands_on_slow or self.is_adaptive else self.max_iter, self.max_iter):
            limit = min(limit, self.max_iter)
            state = iterate(
                kernels,
                advance,
                Z,
                state._replace(running=state.running & ~is_handed_on),
                self.tol,
                limit,
                *self.parameters,
                steps=limit - done + (self.tol > 0),
                watch=watch,
                step=Rule(update, self.contrast),
            )
            summary, done = summarise(kernels, Z, state.estimate, self.contrast), limit
            may_go_on = state.running & (limit < self.max_iter)
            if self.is_adaptive:
                lowest = xp.min(summary.evidence, axis=(1, 2))
                is_handed_on |= (state.converged & (lowest < 0)) | (may_go_on & (lowest < -early_evidence))
            if hands_on_slow:
                is_handed_on |= may_go_on
            if limit == self.max_iter or not xp.any(may_go_on & ~is_handed_on):
                break
        return state, is_handed_on, summary

    def _quasi_newton(self, kernels: Kernels, is_rough: bool = False) -> QuasiNewton:
        return QuasiNewton(kernels, self.contrast, self.is_adaptive, self.tol, self.max_iter, is_rough)

    def _search_roughly(
        self, kernels: Kernels, data: WhiteData, search: Search, history: History | None
    ) -> Search:
        """Go as far as single precision allows, at twice the speed."""
        xp = namespace(search.estimate)
        method = self._quasi_newton(kernels, is_rough=True)
        watch = history.watcher(data.signals, None) if history else None
        search = Search._make(with_bits(xp, array, 32) for array in search)
        search = method.minimise(data.in_single_precision(), search, watch)
        search = Search._make(with_bits(xp, array, 64) for array in search)
        return search._replace(running=xp.ones_like(search.running), converged=xp.zeros_like(search.running))

    def _search(
        self, kernels: Kernels, Z: Array, search: Search, problems: Array | None, history: History | None
    ) -> Minimum:
        method = self._quasi_newton(kernels)
        watch = history.watcher(Z, problems) if history else None
        search = method.minimise(Z, search, watch)
        summary = summarise(kernels, Z, search.estimate, self.contrast)
        if (escaped := escape(kernels, Z, search, summary)) is not None:
            search = method.minimise(Z, escaped, watch)
            summary = summarise(kernels, Z, search.estimate, self.contrast)
        return Minimum(State(*search[:4]), search.is_subgaussian, summary)


def _patience(Z: Array) -> int:
    """The sweeps before a problem is handed on. A long one is only brought near, which they do faster."""
    _, n_sources, n_samples = Z.shape
    if n_sources <= 2 or not on_host(Z):
        return _EASY_SWEEPS
    return min(max(_SEARCH_COST // (n_sources**2 * n_samples), _FIRST_SWEEPS), _EASY_SWEEPS)
