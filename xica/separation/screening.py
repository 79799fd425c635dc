"""A chunk of problems of ICA, fitted again where artefacts are found in it."""

import dataclasses
from typing import NamedTuple

from .._core.backends import move_like, namespace, to_numpy
from .._core.interfaces import Array, Fields
from .._core.linalg import is_complex
from .._core.stacks import replaced, subset
from .artefacts import find_artefacts, find_outlier
from .engine import Selection, fit_sources
from .ica_fit import ICAFit
from .start import Start

_MOST_REJECTIONS = 3  # Large artefacts hide smaller ones.
_ROUGH_ITERATIONS = 16


class Job(NamedTuple):
    start: Start
    weight: Array | None
    n_sources: Array | None


@dataclasses.dataclass(frozen=True)
class Screening:
    fit: ICAFit
    center: bool | None
    rejects: bool

    def __call__(self, X: Array, job: Job, sources: Array) -> Fields:
        """Where nothing is rejected, one sample of "rejected" stands for all."""
        xp, fields = namespace(X), self._fitted(self.fit, X, job, sources)
        fields |= {"sources": sources, "rejected": xp.zeros_like(fields["converged"][:, None])}
        is_open = xp.any(fields["spikiness"] > 0, axis=1) if self.rejects else None
        for _ in range(_MOST_REJECTIONS * self.rejects):
            if (found := self._artefacts(X, job, fields, is_open)) is None:
                break
            is_open = xp.any(found, axis=(1, 2))
            job = job._replace(weight=xp.where(found, 0.0, _weight(X, job)))
            clean = self._with_sources(self.fit, subset(X, is_open), subset(job, is_open))
            clean["rejected"] = subset(fields["rejected"] | found[:, 0, :], is_open)
            fields = {name: replaced(array, is_open, clean[name]) for name, array in fields.items()}
            sources[...] = fields["sources"]
        fields["outlier"] = xp.full_like(fields["rank"], -1)
        if (has_peaks := to_numpy(fields["spikiness"]).max(axis=1) > 1).any():
            is_open = move_like(has_peaks, X)
            own, own_job = subset((sources, job), is_open)
            fields["outlier"] = replaced(fields["outlier"], is_open, find_outlier(own, _weight(own, own_job)))
        return {name: array for name, array in fields.items() if name not in ("sources", "spikiness")}

    def _artefacts(self, X: Array, job: Job, fields: Fields, is_open: Array) -> Array | None:
        if not namespace(X).any(is_open):
            return None

        def refit(is_chosen: Array, weight: Array, order: Array) -> Fields:
            values = subset((X, job, fields["_minimiser"]), is_open)
            own, (start, _, n_sources), rows = subset(values, is_chosen)
            rows = namespace(X).astype(order.mT, rows.dtype) @ rows
            plan = self.fit.plan._replace(tol=0.0, max_iter=_ROUGH_ITERATIONS, is_resumed=False)
            rough = dataclasses.replace(self.fit, plan=plan, keep_order=True, history=False)
            return self._with_sources(rough, own, Job(start._replace(demixing=rows), weight, n_sources))

        weight = _weight(X, job)
        sources, demixing, rank = subset((fields["sources"], fields["demixing"], fields["rank"]), is_open)
        found = find_artefacts(sources, demixing, rank, subset(weight, is_open), refit)
        return None if found is None else replaced(weight < 0, is_open, found)

    def _with_sources(self, fit: ICAFit, X: Array, job: Job) -> Fields:
        sources = namespace(X).empty((X.shape[0], fit.n_sources, X.shape[-1]), dtype=X.dtype, device=X.device)
        return self._fitted(fit, X, job, sources) | {"sources": sources}

    def _fitted(self, fit: ICAFit, X: Array, job: Job, sources: Array) -> Fields:
        selection = Selection(job.weight, job.n_sources, may_be_rounded=not is_complex(namespace(X), X))
        return fit_sources(fit.kernels, self.center, fit, X, job.start, sources, selection)


def _weight(X: Array, job: Job) -> Array:
    xp = namespace(X)
    return xp.ones_like(xp.real(X[:, :1, :])) if job.weight is None else job.weight
