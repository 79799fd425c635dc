"""Random scenes in which the number of talkers is to be found: 2 to 8 microphones, 1 to 4 talkers.

Scenes below 1000 are for fitting constants, and the others for judging. Even and odd ones share no voice.
"""

import functools

import hard_scenes
import numpy as np
import scenes
from scipy import signal

RATE = scenes.DRY_RATE


@functools.cache
def voices(half):
    """Three readers and a speaker of digits."""
    speaker = ("jackson", "theo")[half]
    digits = [scenes.read(f"digits/{7 * n % 10}_{speaker}_{n}.wav") for n in range(28)]
    digits = signal.resample_poly(np.concatenate([np.pad(digit, (0, 500)) for digit in digits]), 2, 1)
    return [*scenes.talkers()[[[0, 2, 4], [1, 3, 5]][half]], digits]


def speech(rng, half, count, n_samples, takes_turns):
    """Each voice is played up to 15% fast or slow, from a random place."""
    dry = np.zeros((count, n_samples))
    chosen = [voices(half)[number] for number in rng.permutation(4)[:count]]
    speeds, start, turn = rng.integers(88, 113, count), 0, 0
    while start < n_samples - RATE and (takes_turns or turn < count):
        length = min(int(rng.uniform(2, 5) * RATE), n_samples - start) if takes_turns else n_samples
        voice = signal.resample_poly(chosen[turn % count], speeds[turn % count] + rng.integers(-3, 4), 100)
        excerpt = np.resize(np.roll(voice, rng.integers(len(voice))), length)
        dry[turn % count, start : start + length] += excerpt * signal.windows.tukey(length, 0.01)
        start, turn = start + takes_turns * int(length * rng.uniform(0.8, 1.1)), turn + 1
    return dry


def room(rng, n_microphones, n_sources, reverberation, moves=(0,)):
    """Responses for each source after each move, and the microphones: a circle 6 to 30 cm across."""
    import pyroomacoustics

    size = rng.uniform((5, 5, 2.5), (8, 6.5, 3.2))
    absorption, order = pyroomacoustics.inverse_sabine(max(reverberation, 0.15), size)
    order = min(order, 45) if reverberation > 0.1 else 1
    box = pyroomacoustics.ShoeBox(size, RATE, materials=pyroomacoustics.Material(absorption), max_order=order)
    centre = np.array([*size[:2] / 2 + rng.uniform(-0.3, 0.3, 2), 0.9])
    places = centre + hard_scenes.circle(n_microphones, 0) * rng.uniform(0.6, 3)
    box.add_microphone_array(places.T)
    for angle in rng.uniform(0, 7) + np.cumsum(rng.uniform(0.6, min(2.5, 5.7 / n_sources), n_sources)):
        seat = centre + rng.uniform(0.8, 2) * np.array([np.cos(angle), np.sin(angle), 0.25])
        for move in moves:
            box.add_source(seat + move)
    box.compute_rir()
    taps = min(len(response) for row in box.rir for response in row)
    return np.array([[response[:taps] for response in row] for row in box.rir]).swapaxes(0, 1), places


def meeting(number):
    rng = np.random.default_rng([15, number])
    kind = rng.choice(["talk", "turns", "music", "dry clip"], p=[0.55, 0.15, 0.15, 0.15])
    n_microphones = 6 if kind == "dry clip" else int(rng.choice([2, 3, 4, 4, 4, 6, 8]))
    count = int(rng.integers(1, min(n_microphones, 3 if kind == "dry clip" else 4) + 1))
    seconds = {"talk": rng.choice([3, 5, 8, 10]), "turns": 20, "music": 10, "dry clip": rng.uniform(2, 5)}[
        kind
    ]
    n_samples = 2 * int(seconds * RATE / 2)
    if kind == "music":
        dry = scenes.instruments(rng, count := max(count, 2))
    else:
        dry = speech(rng, number % 2, count, n_samples, kind == "turns")
    reverberation = rng.uniform(0.05, 0.25) if kind == "dry clip" else rng.uniform(0.15, 0.7)
    if kind != "dry clip" and rng.random() < 0.4:
        where, (responses, places) = "office", hard_scenes.office(rng, n_microphones, count + 1)
    else:
        where = f"room {reverberation:.2f} s"
        responses, places = room(rng, n_microphones, count + 1, reverberation)
    images, early = hard_scenes.render(dry, responses)
    is_noisy = kind in ("talk", "turns") and count < n_microphones and rng.random() < 0.6
    snr, noise = rng.uniform(5 if is_noisy else 25, 25 if is_noisy else 45), rng.random()
    if noise < 0.3:
        noise = hard_scenes.convolve(hard_scenes.rumble(rng, n_samples), responses[-1])
    elif noise < 0.8:
        noise = hard_scenes.diffuse(rng, places, n_samples)
    else:
        noise = rng.standard_normal((n_microphones, n_samples))
    levels = rng.uniform(-12 if kind == "turns" else -5, 0, count)
    made = hard_scenes.assemble(rng, images, early, noise, snr, levels)
    step = 2 if kind == "dry clip" or rng.random() < 0.15 else 1
    audio, references = (signal.resample_poly(x, 1, step, axis=1) for x in (made.mix, made.images))
    name = f"{kind}, {n_microphones}m{count}t, {seconds:.0f} s, {where}, {snr:.0f} dB"
    return scenes.Scene(name, audio, references, RATE // step)


def restless(number):
    """Real talkers never keep still. These move their heads by up to 1.5 cm to each side."""
    rng, n_samples = np.random.default_rng([16, number]), 8 * RATE
    n_microphones, count = int(rng.choice([4, 6, 8, 8])), int(rng.choice([1, 1, 2, 3]))
    reverberation, direction = rng.uniform(0.25, 0.7), rng.standard_normal(3)
    moves = np.outer([-1, 0, 1], rng.uniform(0.003, 0.015) * direction / np.linalg.norm(direction))
    responses, places = room(rng, n_microphones, count, reverberation, moves)
    images = []
    for voice, own in zip(
        speech(rng, number % 2, count, n_samples, False), np.split(responses, count), strict=True
    ):
        place = 1 + np.sin(2 * np.pi * np.arange(n_samples) / RATE / rng.uniform(2, 16) + rng.uniform(0, 7))
        images.append(hard_scenes.render_moving(voice, own, place))
    noise = hard_scenes.diffuse(rng, places, n_samples)
    made = hard_scenes.assemble(rng, *zip(*images, strict=True), noise, snr := rng.uniform(15, 35))
    name = f"restless, {n_microphones}m{count}t, room {reverberation:.2f} s, {snr:.0f} dB"
    return scenes.Scene(name, made.mix, made.images, RATE)
