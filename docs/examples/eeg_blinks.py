"""Remove blinks through MNE. Usage: python eeg_blinks.py eeglab32.npy FIGURE.png"""

import sys

import matplotlib.pyplot as plt
import mne
import numpy as np

import xica

raw = mne.io.RawArray(1e-6 * np.load(sys.argv[1]), mne.create_info(32, 128, "eeg"))
raw.filter(1, None)

ica = xica.estimators.fit_mne(mne.preprocessing.ICA(n_components=32), raw)
_, scores = ica.find_bads_eog(raw, ch_name="0")  # The first channel is on the forehead.
ica.exclude = [int(np.argmax(abs(scores)))]
clean = ica.apply(raw.copy())

span = {"tmin": 160, "tmax": 190}
before, after = (recording.get_data("0", units="uV", **span)[0] for recording in (raw, clean))
[blinks] = ica.get_sources(raw).get_data(ica.exclude, **span)
times = span["tmin"] + np.arange(len(blinks)) / 128
figure, (top, bottom) = plt.subplots(
    2, sharex=True, figsize=(10, 4), height_ratios=(2, 1), layout="constrained"
)
top.plot(times, np.c_[before, after], linewidth=0.7, label=["Before", "After"])
top.set(ylabel="Forehead (µV)")
top.legend()
bottom.plot(times, blinks, "k", linewidth=0.7)
bottom.set(xlabel="Time (s)", ylabel="Removed source")
figure.savefig(sys.argv[2], dpi=90)
