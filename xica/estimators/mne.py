"""Fitting MNE's ICA object with xica."""

from collections.abc import Mapping
from typing import Any
from unittest import mock

import numpy as np

from .._core.interfaces import Array
from ..separation.ica import auxica


def fit_mne(ica: Any, inst: Any, options: Mapping[str, Any] | None = None, **fit_options: Any) -> Any:
    """Do what ``ica.fit(inst, **fit_options)`` does, with xica as the solver, and return `ica`.

    MNE still picks the channels, leaves out bad segments, reduces the data and sorts the components.

    Parameters
    ----------
    ica : mne.preprocessing.ICA
        Its `method`, `max_iter` and `fit_params` are not used.
    inst : mne.io.Raw or mne.Epochs
    options
        For `xica.auxica`.
    """
    if not hasattr(ica, "_fit"):
        raise TypeError(f"The first argument must be an mne.preprocessing.ICA, not {type(ica).__name__}.")
    prepare = ica._fit

    def fit(data: Array, fit_type: str) -> None:
        # Infomax with no iterations leaves an unmixing matrix that gives the whitened principal components.
        with mock.patch.multiple(ica, method="infomax", fit_params={"max_iter": 0}):
            prepare(data.copy(), fit_type)
        result = auxica(ica._transform(data), **(options or {}))
        if (n_found := len(result.demixing)) < ica.n_components_:
            raise ValueError(f"The data holds {n_found} sources. Give the ICA that n_components.")
        ica.unmixing_matrix_ = result.demixing @ ica.unmixing_matrix_
        ica.mixing_matrix_ = np.linalg.inv(ica.unmixing_matrix_)
        ica.n_iter_ = int(result.n_iter)

    # MNE has no hook for a solver, and only this method sees exactly the samples that it chose.
    with mock.patch.object(ica, "_fit", fit):
        return ica.fit(inst, **fit_options)
