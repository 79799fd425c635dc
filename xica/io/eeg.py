"""EEG and MEG recordings through MNE, and a separation as MNE's ICA."""

import re
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._core.backends import working_on
from .._core.interfaces import Array
from .._core.whitening import whiten
from .._kernels import Kernels
from .channels import Selection
from .notes import left_out

SUFFIXES = (".edf", ".bdf", ".fif", ".fif.gz", ".vhdr", ".set")
COMPANIONS = {".eeg": ".vhdr", ".vmrk": ".vhdr", ".fdt": ".set"}
HIGH_PASS_HZ = 1.0
_TYPES = ("eeg", "mag", "grad")
# Most formats give no channel a type, and MNE then takes all for EEG.
_OTHER_SENSOR = re.compile(
    r"(?<![a-z])([hvlr]?eog|e[ck]g|emg|gsr|eda|resp|temp|pleth|ppg|s[ap]o2|acc|gyro|trig|marker|event|status)",
    re.IGNORECASE,
)


class Recording(NamedTuple):
    signals: Array
    """(channels, samples) after the high-pass filter, in volts and teslas."""
    info: Any
    is_good: Array
    """Which samples lie outside the segments that are marked as bad."""
    left_out: list[str]


def read_eeg(path: Path, selection: Selection) -> Recording:
    try:
        import mne
    except ImportError as error:
        raise ValueError(
            f'{path} needs MNE. In xica\'s folder, run pip install ".[eeg]", or just pip install mne.'
        ) from error
    with mne.use_log_level("warning"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This filename .* does not conform")
        try:
            raw = mne.io.read_raw(path, preload=True)
        except Exception as error:  # A damaged file can raise anything.
            raise ValueError(f"Cannot read {path} as a continuous EEG or MEG recording: {error!r}") from error
        reasons = _reasons(raw, selection)
        if len(picks := np.flatnonzero(reasons == "")) < 2:
            raise ValueError(f"{path} has fewer than two good EEG or MEG channels.")
        notes, raw = left_out(raw.ch_names, reasons), raw.pick(picks)
        if not np.isfinite(raw.get_data()).all():
            raw.set_annotations(raw.annotations + mne.preprocessing.annotate_nan(raw))
        raw.apply_function(_without_rounding_noise, "all", channel_wise=False)
        raw.filter(HIGH_PASS_HZ, None, "all", skip_by_annotation=("edge", "bad_acq_skip", "bad_nan"))
        is_good = np.isfinite(raw.get_data([0], reject_by_annotation="NaN")[0])
        return Recording(raw.get_data(), raw.info, is_good, notes)


def _without_rounding_noise(signals: Array) -> Array:
    """Empty the directions that hold only the file's rounding, as an average reference leaves one.

    They are known by the grid that the values lie on, which is gone after a filter.
    """
    if not (is_finite := np.isfinite(signals).all(axis=0)).any():
        return signals
    with working_on(stack := signals[None, :, is_finite]):
        (mean, matrix, inverse, _), [rank] = whiten(Kernels("reference"), stack, True, may_be_rounded=True)
    if rank == len(signals):
        return signals
    return mean[0] + inverse[0, :, :rank] @ matrix[0, :rank] @ (signals - mean[0])


def _reasons(raw: Any, selection: Selection) -> Array:
    reasons = selection.reasons(raw.ch_names)
    for number, (name, kind) in enumerate(zip(raw.ch_names, raw.get_channel_types(), strict=True)):
        if name in raw.info["bads"]:
            reasons[number] = "marked as bad"
        elif kind not in _TYPES or (_OTHER_SENSOR.search(name) and not selection.kept):
            reasons[number] = "not EEG or MEG"
    return reasons


def type_scales(signals: Array, info: Any, is_good: Array) -> Array:
    """A column with the amplitude of each channel's type, which makes volts and teslas comparable."""
    kinds, powers = np.array(info.get_channel_types()), signals.var(axis=1, where=is_good)
    return np.array([[np.sqrt(powers[kinds == kind].mean()) or 1.0] for kind in kinds])


def write_mne_ica(path: Path, result: Any, signals: Array, info: Any, is_good: Array) -> None:
    """An `ICAResult` as a file for `mne.preprocessing.read_ica`."""
    import mne

    scales, count = type_scales(signals, info, is_good), len(result.demixing)
    axes = np.linalg.svd(result.mixing / scales)[0].T  # The first span the sources.
    with mne.use_log_level("error"):
        # MNE accepts only the names of its own methods, of which this is the nearest.
        ica = mne.preprocessing.ICA(max(count, 2), method="infomax", fit_params={"extended": True})
        ica.info, ica.ch_names, ica.current_fit = info.copy(), info["ch_names"], "raw"
        ica.info["projs"].clear()  # Those that were active are in the data, and must not be applied again.
        ica.pre_whitener_, ica.pca_mean_, ica.pca_components_ = scales, (result.mean / scales)[:, 0], axes
        ica.pca_explained_variance_ = np.diag(axes @ np.cov(signals[:, is_good] / scales) @ axes.T)
        ica.unmixing_matrix_ = (result.demixing * scales.T) @ axes[:count].T
        ica.n_components_, ica.n_samples_, ica.n_iter_ = count, is_good.sum(), int(result.n_iter)
        ica.reject_ = None
        ica.save(path)
