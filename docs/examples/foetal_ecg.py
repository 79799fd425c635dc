"""Find the foetal heartbeat. Usage: python foetal_ecg.py foetal_ecg.npy FIGURE.png"""

import sys

import numpy as np
import scipy.signal

import xica

RATE = 250
X = np.load(sys.argv[1])
result = xica.auxica(X)

for number, source in enumerate(result.sources):
    beats, _ = scipy.signal.find_peaks(abs(source), height=0.5 * abs(source).max(), distance=RATE // 4)
    gaps = np.diff(beats) / RATE
    if gaps.std() < 0.1 * gaps.mean():
        print(f"Source {number}: {60 / gaps.mean():.0f} beats a minute")

figure = xica.plot.sources(np.vstack([X[:2], result.sources]), RATE, label="")
figure.axes[0].set_yticklabels(["Channel 0", "Channel 1", *(f"Source {k}" for k in range(8))])
figure.savefig(sys.argv[2], dpi=90)
