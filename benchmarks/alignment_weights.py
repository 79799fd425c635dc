"""Fit the numbers in xica/audio/alignment/cues.py again, by a coordinate search on the SDR improvement.

The search starts from the present values. Its result is judged on other scenes than those that it saw.
"""

import argparse
from unittest import mock

import numpy as np
import scenes
from timing import print_header, print_row

import xica
from xica.audio.alignment import cues

PRESENT = {name: value for name, value in vars(cues).items() if name.isupper() and name[0] != "_"}
FITTING_SEED, JUDGING_SEED = 1, 2
LEAST_GAIN_DB = 0.02  # A smaller one is taken for chance.


def draw_scenes(seed, count):
    """Two to four sources, of which a quarter are instruments, in measured and in simulated rooms."""
    talkers = scenes.talkers()
    for number in range(count):
        rng, size = np.random.default_rng([seed, number]), 2 + number % 3
        dry = scenes.instruments(rng, size) if number % 4 == 3 else rng.choice(talkers, size, replace=False)
        yield scenes.random_scene(rng, dry, is_measured=rng.random() < 0.5)


def improvements(values, chosen):
    with mock.patch.multiple(cues, **values):
        return np.array([s.improvement(xica.separate(s.audio, s.sample_rate).sources) for s in chosen])


def fitted(chosen, n_rounds):
    """Each round tries every number larger and smaller, by a factor that begins at 2 and shrinks."""
    values, best = PRESENT, improvements(PRESENT, chosen).mean()
    for factor in 2 ** (1 / np.arange(1, n_rounds + 1)):
        for name in PRESENT:
            for trial in [values | {name: float(values[name] * step)} for step in (factor, 1 / factor)]:
                if (score := improvements(trial, chosen).mean()) > best + LEAST_GAIN_DB:
                    values, best = trial, score
    return values


def main(n_scenes, n_rounds):
    seen, unseen = (list(draw_scenes(seed, n_scenes)) for seed in (FITTING_SEED, JUDGING_SEED))
    values = fitted(seen, n_rounds)
    print_header("Number", "Present", "Fitted")
    for name, value in values.items():
        print_row(name, f"{PRESENT[name]:.3g}", f"{value:.3g}")
    print_header("Scenes", "Present (dB)", "Fitted (dB)", "Standard error of the difference")
    for label, chosen in (("Seen", seen), ("Unseen", unseen)):
        before, after = improvements(PRESENT, chosen), improvements(values, chosen)
        error = np.std(after - before, ddof=1) / len(chosen) ** 0.5
        print_row(label, *(f"{x:.2f}" for x in (before.mean(), after.mean(), error)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=48, help="to fit on, and as many to judge by")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    main(options.scenes, options.rounds)
