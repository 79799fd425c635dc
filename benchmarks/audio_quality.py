"""The SDR improvement of `separate`, `ilrma` and the stream separator, beside an oracle and the peers."""

import argparse
import warnings

import hard_scenes
import meetings
import numpy as np
import peers
import scenes
from scipy.optimize import linear_sum_assignment
from timing import print_header, print_row

import xica

RECORDED = ("live2", "office2", "office3", "office4")
ECHOING = [("rt600_4m2t", "early"), ("rt900_4m2t", "early")]
RATE = hard_scenes.RATE
SEED = 2027  # No constant was chosen on the scenes of this seed.


def oracle(scene, window_ms, window):
    """ICA in each bin, put in order by the true talkers."""
    X, S = (xica.stft(x, scene.sample_rate, window_ms=window_ms, window=window) for x in scene[1:3])
    Y = xica.auxica(X, S.shape[1], contrast="laplace", center=False, max_iter=25, tol=0).project_back()
    order = np.stack([linear_sum_assignment(overlap, maximize=True)[1] for overlap in (S @ Y.conj().mT).real])
    Y = np.take_along_axis(Y, order[..., None], axis=1)
    return xica.istft(Y, scene.audio.shape[1], window=window)


def scores(scene):
    found = xica.separate(scene.audio, scene.sample_rate)
    outputs = [found.sources, oracle(scene, found.window_ms, "sine"), oracle(scene, 256, "hann")]
    if len(scene.audio) == len(scene.references):
        outputs.append(
            xica.istft(peers.ssspy_aligned(xica.stft(scene.audio, scene.sample_rate)), scene.audio.shape[1])
        )
    return [scene.improvement(sources) for sources in outputs]


def separation():
    print_header("Scenes", "xica", "Oracle, same window", "Oracle, 256 ms", "ssspy", "xica below ssspy in")
    for name in (*RECORDED, "office2_mics4"):
        print_row(name, *scores(scenes.recorded(name)))
    talkers = scenes.talkers()
    for kind, count in (("talkers", 12), ("instruments", 6)):
        for size in (2, 3, 4):
            rows = []
            for number in range(count):
                rng = np.random.default_rng([SEED, size, count, number])
                dry = (
                    rng.choice(talkers, size, replace=False)
                    if kind == "talkers"
                    else scenes.instruments(rng, size)
                )
                rows.append(scores(scenes.random_scene(rng, dry, is_measured=number % 2 == 0)))
            rows = np.array(rows)
            print_row(f"{count} with {size} {kind}", *rows.mean(axis=0), int(np.sum(rows[:, 0] < rows[:, 3])))


def hard(seeds=(0, 1)):
    print_header("Scene", "Gain", "With the true count", "Talkers found")
    for name, reference in [*((name, "images") for name in hard_scenes.SCENES), *ECHOING]:
        rows, options = [], {"dereverberate": reference == "early"}
        for scene in (hard_scenes.make(name, seed) for seed in seeds[: 2 if "talk" in name else None]):
            found = [
                xica.separate(scene.mix, RATE, n_sources=n, **options) for n in (None, len(scene.images))
            ]
            gains = (hard_scenes.gain(own.sources, scene.mix[0], getattr(scene, reference)) for own in found)
            rows.append([*gains, len(found[0].sources)])
        label = name + " without echo" * options["dereverberate"]
        print_row(label, *np.mean(rows, axis=0)[:2], [row[2] for row in rows])


def unseen():
    hard(seeds=range(100, 105))


def dry_clips():
    """Those with several talkers, of the scenes that no constant was fitted on."""
    clips = (scene for scene in map(meetings.meeting, range(1000, 1120)) if scene.name.startswith("dry"))
    rows = [
        hard_scenes.gain(xica.separate(clip.audio, clip.sample_rate).sources, clip.audio[0], clip.references)
        for clip in clips
        if len(clip.references) > 1
    ]
    print_header("Clips", "Gain")
    print_row(len(rows), np.mean(rows))


def ilrma(n_seeds=8, n_iter=50):
    print_header("Scene", "xica", "pyroomacoustics", "ssspy")
    for scene in map(scenes.recorded, RECORDED):
        X, rows = xica.stft(scene.audio, scene.sample_rate).astype(complex), []
        for seed in range(n_seeds):
            np.random.seed(seed)  # noqa: NPY002  pyroomacoustics draws from it.
            spectra = (
                xica.ilrma(X.astype("complex64"), seed=seed, max_iter=n_iter, tol=0).project_back(),
                peers.pyroomacoustics_ilrma(X, n_iter)().transpose(1, 2, 0),
                peers.ssspy_ilrma(X, n_iter, seed)().transpose(1, 0, 2),
            )
            rows.append([scene.improvement(xica.istft(Y, scene.audio.shape[1])) for Y in spectra])
        print_row(scene.name, *np.mean(rows, axis=0))


def streamed(*parts):
    audio = np.concatenate(parts, axis=1)
    separator = xica.StreamSeparator(len(audio), scenes.DRY_RATE)
    return np.concatenate([separator.process(audio), separator.flush()], axis=1)[:, separator.latency :]


def stream(n_moves=12):
    print_header("Scene looped to 30 s", "Last 10 s")
    for scene in map(scenes.recorded, RECORDED):
        print_row(scene.name, scene.improvement(streamed(*[scene.audio] * 3)[:, -scene.audio.shape[1] :]))
    print_header("Turns of talk_4m3t", "Last 40 s")
    for seed in (0, 1):
        scene, last = hard_scenes.make("talk_4m3t", seed), slice(-40 * RATE, None)
        print_row(
            seed, hard_scenes.gain(streamed(scene.mix)[:, last], scene.mix[0, last], scene.images[:, last])
        )
    print_header("Positions", "10 to 15 s after the move", "Still", "15 to 25 s after", "Still")
    talkers, half = scenes.talkers(), 5 * scenes.DRY_RATE
    for number in range(n_moves):
        rng = np.random.default_rng([SEED, number])
        dry, (stays, leaves, reaches) = rng.permutation(talkers)[:2], rng.permutation([1, 2, 3, 5, 6, 9])[:3]
        before, after = (
            scenes.mix("", dry, scenes.office((stays, place), [6, 8]), scenes.DRY_RATE, rng)
            for place in (leaves, reaches)
        )
        late = after._replace(audio=after.audio[:, half:], references=after.references[:, half:])
        moved = streamed(
            before.audio, before.audio, before.audio[:, :half], late.audio, after.audio, after.audio
        )
        runs = (moved, streamed(*[after.audio] * 5))
        early_scores = (late.improvement(y[:, 7 * half : 8 * half]) for y in runs)
        print_row(
            f"{stays}, and {leaves} to {reaches}",
            *early_scores,
            *(after.improvement(y[:, 8 * half :]) for y in runs),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="+", choices=("separation", "hard", "unseen", "dry_clips", "ilrma", "stream")
    )
    warnings.simplefilter("ignore", xica.RankWarning)
    for part in parser.parse_args().parts:
        globals()[part]()
