"""Fit the weights in xica/audio/counting.py again, or judge the count on scenes that the fit has not seen."""

import argparse
import collections

import alignment_weights
import hard_scenes
import meetings
import numpy as np
import scenes
from sklearn.linear_model import LogisticRegression
from timing import print_header, print_row

import xica
from xica._kernels import Kernels
from xica.audio.probing import Prober, first_window
from xica.audio.recording import InMemory, Reader
from xica.audio.survey import survey

REAL_ARRAYS = [slice(8), [0, 2, 4, 6], [1, 3, 5, 7], slice(4), [0, 1, 2, 4, 5, 6], [0, 4], [1, 4, 7]]
COST_OF_MISSING = 1.7  # A talker who is missed is mixed with the others, and a spare output does little harm.


def fitting_scenes():
    """Each is the audio, its rate and the number of talkers."""
    drawn = *map(meetings.meeting, range(0, 400, 2)), *map(meetings.restless, range(0, 80, 2))
    for scene in (*drawn, *alignment_weights.draw_scenes(alignment_weights.FITTING_SEED, 36)):
        yield scene.audio, scene.sample_rate, len(scene.references)
    meeting = scenes.read("scenes/meeting1_mics8.flac")
    for microphones in REAL_ARRAYS:
        yield meeting[microphones], scenes.DRY_RATE, 1
    for name, seeds in (("sway_4m2t", range(2, 16)), ("walk_4m2t", range(2, 8))):
        for seed in seeds:
            yield hard_scenes.make(name, seed).mix, hard_scenes.RATE, 2


def examples(audio, rate, count):
    """For each output but the first, its cues at both windows, and whether it is a talker."""
    _, sample = survey(Reader(InMemory(audio, rate), None), slice(0, audio.shape[1]))
    with np.errstate(all="ignore"):
        found = Prober(sample, len(audio), Kernels("auto")).evidence(first_window(sample, None, False))
    return np.hstack([own.cues for own in found])[1:], np.arange(1, len(audio)) < count


def fitted_weights(found):
    cues, is_talker = map(np.concatenate, zip(*found, strict=True))
    centre, spread = cues.mean(axis=0), cues.std(axis=0) + 1e-9
    model = LogisticRegression(alpha=0.2, class_weight={True: COST_OF_MISSING, False: 1}, max_iter=1000)
    weights = model.fit((cues - centre) / spread, is_talker).coef_[0] / spread
    weights[-1] = model.intercept_[0] - centre @ weights  # The last cue is a constant 1.
    return weights.reshape(2, -1)


def fit():
    print(fitted_weights([examples(*scene) for scene in fitting_scenes()]).round(2).tolist())


def judge():
    errors = collections.defaultdict(list)
    for scene in (*map(meetings.meeting, range(1, 240, 2)), *map(meetings.restless, range(1, 40, 2))):
        error = len(xica.separate(scene.audio, scene.sample_rate).sources) - len(scene.references)
        errors[scene.name.split(",")[0]].append(error)
    print_header("Scenes", "Number", "Right", "Too few", "Too many")
    for kind, own in (errors | {"all": np.concatenate(list(errors.values()))}).items():
        print_row(kind, len(own), *(int(np.sum(np.sign(own) == sign)) for sign in (0, -1, 1)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("fit", "judge"))
    globals()[parser.parse_args().part]()
