"""Fit the weights in xica/audio/counting.py again, or judge the count on scenes that the fit has not seen."""

import argparse
import collections
import itertools

import alignment_weights
import hard_scenes
import meetings
import numpy as np
import scenes
import soxr
from sklearn.linear_model import LogisticRegression
from timing import print_header, print_row

import xica
from xica._kernels import Kernels
from xica.audio.probing import Prober, first_window
from xica.audio.recording import InMemory, Reader
from xica.audio.survey import survey

REAL_ARRAYS = [slice(8), [0, 2, 4, 6], [1, 3, 5, 7], slice(4), [0, 1, 2, 4, 5, 6], [1, 4, 7]]
FITTING_SEEDS = {
    "talk_4m3t": range(2, 7),
    "talk_noisy_4m3t": range(2, 12),
    **dict.fromkeys(["diffuse5_4m2t", "point5_4m2t", "enhance_4m1t", "enhance_point_4m1t"], range(2, 7)),
    **dict.fromkeys(["short_2m2t", "short_4m2t"], range(2, 12)),
}
MOVING_SEEDS = dict.fromkeys(["sway_4m2t", "walk_4m2t"], range(2, 16))
RATE = 8000
COST_OF_MISSING = 1.3  # A talker who is missed is mixed with the others, and a spare output does little harm.
WEIGHT_OF_RARE = 4  # For real scenes and for talkers who move, of which there are few.


def simulated_scenes():
    """Each is the audio, its rate and the number of talkers."""
    numbers = *range(240), *range(240, 400, 2)
    for scene in (*map(meetings.meeting, numbers), *map(meetings.restless, (*range(40), *range(40, 80, 2)))):
        yield scene.audio, scene.sample_rate, len(scene.references)
    yield from named_scenes(FITTING_SEEDS)
    for scene in alignment_weights.draw_scenes(alignment_weights.FITTING_SEED, 48):
        yield scene.audio, scene.sample_rate, len(scene.references)


def named_scenes(chosen):
    for name, seeds in chosen.items():
        for scene in (hard_scenes.make(name, seed) for seed in seeds):
            yield scene.mix, hard_scenes.RATE, len(scene.images)


def real_scenes():
    """The one real talker, and copies who speak later and sit elsewhere round the circular array."""
    meeting = scenes.read("scenes/meeting1_mics8.flac")
    for count, microphones in itertools.product((1, 2, 3), REAL_ARRAYS):
        places = [(3 * k + count, k * meeting.shape[1] // 3) for k in range(count)]
        yield sum(np.roll(meeting, place, (0, 1)) for place in places)[microphones], scenes.DRY_RATE, count


def with_clips(drawn):
    """All at 8 kHz, since the cues lie below 4 kHz. Most also give a short clip from fewer microphones."""
    for number, (audio, rate, count) in enumerate(drawn):
        audio, rng = soxr.resample(audio.T.copy(), rate, RATE).T, np.random.default_rng(number)
        yield audio, count
        if 5 * RATE <= audio.shape[1] <= 10 * RATE:
            start, kept = rng.integers(audio.shape[1] - 5 * RATE + 1), rng.permutation(len(audio))
            kept = np.sort(kept[: rng.integers(max(count, 2, len(audio) - 3), len(audio) + 1)])
            yield audio[kept, start : start + int(rng.uniform(2.5, 5) * RATE)], count


def examples(audio, count):
    """For each output but the first, its cues at both windows, and whether it is a talker."""
    _, sample = survey(Reader(InMemory(audio, RATE), None), slice(0, audio.shape[1]))
    with np.errstate(all="ignore"):
        found = Prober(sample, len(audio), Kernels("auto")).evidence(first_window(sample, None, False))
    return np.hstack([own.cues for own in found])[1:], np.arange(1, len(audio)) < count


def fitted_weights(usual, rare):
    cues, is_talker = map(np.concatenate, zip(*usual, *rare * WEIGHT_OF_RARE, strict=True))
    centre, spread = cues.mean(axis=0), cues.std(axis=0) + 1e-9
    model = LogisticRegression(alpha=0.2, class_weight={True: COST_OF_MISSING, False: 1}, max_iter=1000)
    weights = model.fit((cues - centre) / spread, is_talker).coef_[0] / spread
    weights[-1] = model.intercept_[0] - centre @ weights  # The last cue is a constant 1.
    return weights.reshape(2, -1)


def fit():
    groups = simulated_scenes(), itertools.chain(real_scenes(), named_scenes(MOVING_SEEDS))
    found = ([examples(*scene) for scene in with_clips(drawn)] for drawn in groups)
    print(fitted_weights(*found).round(2).tolist())


def judge():
    errors = collections.defaultdict(list)
    for scene in (*map(meetings.meeting, range(1000, 1120)), *map(meetings.restless, range(1000, 1020))):
        error = len(xica.separate(scene.audio, scene.sample_rate).sources) - len(scene.references)
        errors[scene.name.split(",")[0]].append(error)
    print_header("Scenes", "Number", "Right", "Too few", "Too many")
    for kind, own in (errors | {"all": np.concatenate(list(errors.values()))}).items():
        print_row(kind, len(own), *(int(np.sum(np.sign(own) == sign)) for sign in (0, -1, 1)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("fit", "judge"))
    globals()[parser.parse_args().part]()
