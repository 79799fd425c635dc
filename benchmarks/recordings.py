"""The real biosignals, from XICA_DATA_DIR."""

import functools
import os
from pathlib import Path

import numpy as np


def _path(name):
    return Path(os.environ["XICA_DATA_DIR"], "biosignals", name)


def foetal_ecg():
    return np.load(_path("foetal_ecg.npy")).astype(float)


@functools.cache
def high_passed_eeg(name):
    """At 1 Hz. The last 80 samples of motor64 are padding."""
    import mne

    if name == "motor64":
        signals, rate = (
            mne.io.read_raw_edf(_path("motor64.edf"), verbose=False).get_data()[:, :-80] * 1e6,
            160,
        )
    else:
        signals, rate = np.load(_path(f"{name}.npy")).astype(float), 128
    return mne.filter.filter_data(signals, rate, 1, None, verbose=False)
