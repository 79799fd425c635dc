"""Fitting MNE's ICA object with xica."""

from collections.abc import Mapping
from typing import Any
from unittest import mock

import numpy as np

from .._core.interfaces import Array
from ..separation.ica import auxica
from ..separation.result import ICAResult


def fit_mne(ica: Any, inst: Any, options: Mapping[str, Any] | None = None, **fit_options: Any) -> Any:
    """Do what ``ica.fit(inst, **fit_options)`` does, with xica as the solver, and return `ica`.

    MNE still picks the channels, leaves out bad segments, reduces the data and sorts the components.

    Parameters
    ----------
    ica : mne.preprocessing.ICA
        It gets fewer components than it asks for if the data's rank is lower. Its `method` and `fit_params`
        become those of extended infomax, which is the nearest to xica's that MNE and ICLabel know.
    inst : mne.io.Raw or mne.Epochs
    options
        For `xica.auxica`.
    """
    if not hasattr(ica, "_fit"):
        raise TypeError(f"The first argument must be an mne.preprocessing.ICA, not {type(ica).__name__}.")
    draft = ica.copy()  # After an error, `ica` is as it was.
    prepare = draft._fit

    def separated(data: Array, fit_type: str, options: Mapping[str, Any]) -> ICAResult:
        # Infomax with no iterations does no more than find the principal components.
        with mock.patch.multiple(draft, method="infomax", fit_params={"max_iter": 0, "l_rate": 1}):
            prepare(data.copy(), fit_type)
        return auxica(draft._pre_whiten(data.copy()), **{"n_components": int(draft.n_components_), **options})

    def fit(data: Array, fit_type: str) -> None:
        result = separated(data, fit_type, own := dict(options or {}))
        if result.rejected.any():  # MNE's principal components must not hold the artefacts either.
            result = separated(data[:, ~result.rejected], fit_type, own | {"reject": False})
        draft.n_components_, draft.n_iter_ = len(result.demixing), int(result.n_iter)
        draft.unmixing_matrix_ = result.demixing @ draft.pca_components_[: draft.n_components_].T
        draft.mixing_matrix_ = np.linalg.inv(draft.unmixing_matrix_)
        draft._update_ica_names()

    if "sample_weight" in (options or {}):
        raise ValueError('MNE chooses the samples, so there is no sample_weight. Annotate segments as "BAD".')
    draft.method, draft.fit_params = "infomax", {"extended": True}
    # MNE has no hook for a solver, and only this method sees exactly the samples that it chose.
    with mock.patch.object(draft, "_fit", fit):
        draft.fit(inst, **fit_options)
    vars(ica).clear()
    vars(ica).update(vars(draft))
    return ica
