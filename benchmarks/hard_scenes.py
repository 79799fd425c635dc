"""Hard, deterministic scenes for blind speech separation, at 16 kHz.

    scene = hard_scenes.make("diffuse5_4m2t", seed=0)

In a name, `4m2t` is four microphones and two talkers. "Office" is the measured line array (responses cut at
160 ms). "Room" is a 7 x 5.5 x 3 m shoebox by the image method, with a circular array of radius 5 cm on a
table and talkers 1 to 2 m away. Every scene has sensor noise 40 dB below the speech.
"""

import os
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyroomacoustics as pra
import soundfile
from fast_bss_eval.numpy import sdr_loss
from scipy import signal
from scipy.optimize import linear_sum_assignment

RATE = 16_000
DATA = Path(os.environ.get("XICA_DATA_DIR", ""))
TALKERS = ("female1", "male1", "female2", "male2")
OFFICE_POSITIONS = (1, 2, 3, 5, 6, 9)
ROOM, TABLE = np.array([7.0, 5.5, 3.0]), np.array([3.3, 2.6, 0.9])


@dataclass(frozen=True)
class Scene:
    mix: np.ndarray  # (microphones, samples)
    images: np.ndarray  # (talkers, samples): each alone at microphone 0
    early: np.ndarray  # the same, with the direct sound and the next 50 ms only
    active: np.ndarray  # (talkers, samples): whose turn it is


@cache
def speech(name):
    return soundfile.read(DATA / f"speech/sisec_{name}.flac")[0]


def pick_talkers(rng, n):
    return [speech(name) for name in rng.permutation(TALKERS)[:n]]


def power(x):
    return np.mean(x**2)


def convolve(dry, responses):
    return signal.oaconvolve(dry[None], responses, axes=1)[:, : len(dry)]


def early_part(response):
    onset = np.argmax(abs(response) > 0.5 * abs(response).max())
    return response[None, : onset + RATE // 20]


def office(rng, n_mics, n_sources):
    """Measured responses, (microphones, taps) for each source, and the microphones' places, 6 cm apart."""
    chosen = 8 - n_mics + 2 * np.arange(n_mics)
    files = [DATA / f"rooms/office_position{p}.wav" for p in rng.permutation(OFFICE_POSITIONS)[:n_sources]]
    return [soundfile.read(file)[0].T[chosen] for file in files], np.outer(0.03 * chosen, [1, 0, 0])


def circle(n_mics, centre=TABLE):
    angles = 2 * np.pi * np.arange(n_mics) / n_mics
    return centre + 0.05 * np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=1)


def seat(angle, distance):
    return TABLE + np.array([distance * np.cos(angle), distance * np.sin(angle), 0.35])


def seats(rng, n):
    angles = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.uniform(0.9, 1.7, n))
    return [seat(angle, rng.uniform(1, 2)) for angle in angles]


def shoebox(mics, places, rt60):
    """Simulated responses. rt60 0.3, 0.4, 0.6 and 0.9 measure 0.23, 0.33, 0.56 and 0.88 s (T30)."""
    absorption, order = pra.inverse_sabine(0.8 * rt60, ROOM)
    room = pra.ShoeBox(ROOM, RATE, materials=pra.Material(absorption), max_order=order)
    room.add_microphone_array(mics.T)
    for place in places:
        room.add_source(place)
    room.compute_rir()
    taps = int(rt60 * RATE)
    return [np.stack([np.pad(row[k], (0, taps))[:taps] for row in room.rir]) for k in range(len(places))]


def rumble(rng, shape):
    """Stationary noise, flat to 250 Hz and then falling by 6 dB an octave."""
    return signal.lfilter([1], [1, -0.9], rng.standard_normal(shape))


def diffuse(rng, mics, n_samples):
    """Rumble with the coherence of a spherically isotropic field."""
    stft = signal.ShortTimeFFT(signal.get_window("hann", 1024), 256, RATE)
    distances = np.linalg.norm(mics[:, None] - mics, axis=-1)
    values, vectors = np.linalg.eigh(np.sinc(2 * stft.f[:, None, None] * distances / 343))
    roots = vectors * np.sqrt(values.clip(0))[:, None] @ vectors.mT
    spectra = stft.stft(rumble(rng, (len(mics), n_samples)))
    return stft.istft((roots @ spectra.swapaxes(0, 1)).swapaxes(0, 1), k1=n_samples)


def assemble(rng, images, early, noise=None, snr=None, levels_db=0.0, active=None):
    """Set the talkers' levels while they talk, and add noise `snr` dB below their sum at microphone 0."""
    images, early = np.array(images), np.array(early)
    active = np.ones(early.shape, bool) if active is None else active
    gains = 10 ** (np.asarray(levels_db) / 20) / np.sqrt(
        [power(x[0, on]) for x, on in zip(images, active, strict=True)]
    )
    images, early = images * gains[:, None, None], early * gains[:, None]
    mix = images.sum(0)
    level = power(mix[0])
    mix += 0.01 * np.sqrt(level) * rng.standard_normal(mix.shape)
    if noise is not None:
        mix += noise * np.sqrt(level / power(noise[0]) / 10 ** (snr / 10))
    scale = 0.5 / abs(mix).max()
    return Scene(*((scale * x).astype("float32") for x in (mix, images[:, 0], early)), active)


def render(dry, responses):
    pairs = list(zip(dry, responses, strict=False))
    return [convolve(x, h) for x, h in pairs], [convolve(x, early_part(h[0]))[0] for x, h in pairs]


def render_moving(dry, responses, place):
    """Cross-fade between responses. `place` is a fractional index into them, for each sample."""
    images, early = render([dry * (1 - abs(place - k)).clip(0) for k in range(len(responses))], responses)
    return sum(images), sum(early)


def still(rng, n_mics, n_talkers, *, rt60=None, noise=None, snr=None, seconds=8):
    """Everyone talks all the time, in the office or, with rt60, the room. Noise is "diffuse" or "point"."""
    n = int(seconds * RATE)
    dry = [x[-n - RATE : -RATE] for x in pick_talkers(rng, n_talkers)]
    n_sources = n_talkers + (noise == "point")
    if rt60 is None:
        responses, mics = office(rng, n_mics, n_sources)
    else:
        mics = circle(n_mics)
        responses = shoebox(mics, seats(rng, n_sources), rt60)
    match noise:
        case "diffuse":
            noise = diffuse(rng, mics, n)
        case "point":
            noise = convolve(rumble(rng, n), responses[-1])
    return assemble(rng, *render(dry, responses), noise, snr)


def conversation(rng, mics, levels_db=(0, 0, -15), snr=30, seconds=60):
    """Turns of 3 to 6 s with about 15% overlap; rt60 0.4 s; diffuse noise.

    There are only 10 s of each talker, so a turn is a random excerpt, played up to 6% fast or slow.
    """
    n, n_talkers = seconds * RATE, len(levels_db)
    voices = pick_talkers(rng, n_talkers)
    dry, active = np.zeros((n_talkers, n)), np.zeros((n_talkers, n), bool)
    start, who = 0, 0
    while start < n - RATE:
        length = min(int(rng.uniform(3, 6) * RATE), n - start)
        voice = signal.resample_poly(voices[who], rng.integers(94, 107), 100)
        first = rng.integers(len(voice) - length)
        dry[who, start : start + length] += voice[first : first + length] * signal.windows.tukey(length, 0.02)
        active[who, start : start + length] = True
        start += int(length * rng.uniform(0.78, 0.95))
        who = (who + (1 if rng.random() < 0.7 else n_talkers - 1)) % n_talkers
    responses = shoebox(mics, seats(rng, n_talkers), 0.4)
    return assemble(rng, *render(dry, responses), diffuse(rng, mics, n), snr, levels_db, active)


def walking(rng, n_mics, seconds=8, steps=48):
    """One talker sits and one walks 2.4 m round the table, as responses 5 cm apart; rt60 0.3 s."""
    n = seconds * RATE
    sitter, walker = (x[:n] for x in pick_talkers(rng, 2))
    angle = rng.uniform(0, 2 * np.pi)
    path = [seat(angle + turn, 1.5) for turn in np.linspace(1.0, 2.6, steps)]
    fixed, *moving = shoebox(circle(n_mics), [seat(angle, 1.5), *path], 0.3)
    image, direct = render_moving(walker, moving, np.linspace(0, steps - 1, n))
    images, early = render([sitter], [fixed])
    return assemble(rng, [*images, image], [*early, direct])


def swaying(rng, n_mics, reach_m=0.05, seconds=8, steps=21):
    """Two seated talkers whose heads go `reach_m` to each side, once in 3 to 5 s; rt60 0.4 s."""
    n = seconds * RATE
    images, early = [], []
    for voice, centre in zip(pick_talkers(rng, 2), seats(rng, 2), strict=True):
        angle = rng.uniform(0, 2 * np.pi)
        path = centre + np.outer(np.linspace(-reach_m, reach_m, steps), [np.cos(angle), np.sin(angle), 0])
        place = (steps - 1) / 2 * (1 + np.sin(2 * np.pi * np.arange(n) / RATE / rng.uniform(3, 5)))
        image, direct = render_moving(voice[:n], shoebox(circle(n_mics), path, 0.4), place)
        images.append(image)
        early.append(direct)
    return assemble(rng, images, early)


def two_recorders():
    return np.concatenate([circle(2, TABLE + np.array([0, y, 0])) for y in (-0.5, 0.5)])


def skew(scene, offset_s=0.0, ppm=0.0):
    """Delay microphones 2 and 3, or put their clock off."""
    n = scene.mix.shape[1]
    fine = signal.resample_poly(scene.mix[2:], 16, 1, axis=1)
    times = 16 * (np.arange(n) * (1 + 1e-6 * ppm) - offset_s * RATE)
    second = [np.interp(times, np.arange(16 * n), x, left=0, right=0) for x in fine]
    return replace(scene, mix=np.concatenate([scene.mix[:2], second], dtype="float32"))


def recorders(rng, offset_s=0.0, ppm=0.0, seconds=8):
    """Two talkers and two stereo recorders 1 m apart; rt60 0.3 s."""
    dry = [x[: seconds * RATE] for x in pick_talkers(rng, 2)]
    return skew(assemble(rng, *render(dry, shoebox(two_recorders(), seats(rng, 2), 0.3))), offset_s, ppm)


SCENES = {
    "spare_4m1t": partial(still, n_mics=4, n_talkers=1, rt60=0.4, noise="diffuse", snr=25),
    "spare_4m2t": partial(still, n_mics=4, n_talkers=2, rt60=0.4, noise="diffuse", snr=25),
    "spare_6m2t": partial(still, n_mics=6, n_talkers=2),
    "spare_8m3t": partial(still, n_mics=8, n_talkers=3, rt60=0.4, noise="diffuse", snr=25),
    "diffuse15_4m2t": partial(still, n_mics=4, n_talkers=2, noise="diffuse", snr=15),
    "diffuse5_4m2t": partial(still, n_mics=4, n_talkers=2, noise="diffuse", snr=5),
    "point5_4m2t": partial(still, n_mics=4, n_talkers=2, noise="point", snr=5),
    "rt600_4m2t": partial(still, n_mics=4, n_talkers=2, rt60=0.6),
    "rt900_4m2t": partial(still, n_mics=4, n_talkers=2, rt60=0.9),
    "under_2m3t": partial(still, n_mics=2, n_talkers=3),
    "talk_4m3t": partial(conversation, mics=circle(4)),
    "talk_noisy_4m3t": partial(conversation, mics=circle(4), snr=15),
    "talk_drift_4m3t": lambda rng: skew(conversation(rng, two_recorders()), ppm=50),
    "short_2m2t": partial(still, n_mics=2, n_talkers=2, seconds=2.5),
    "short_4m2t": partial(still, n_mics=4, n_talkers=2, seconds=2.5),
    "enhance_4m1t": partial(still, n_mics=4, n_talkers=1, noise="diffuse", snr=5),
    "enhance_point_4m1t": partial(still, n_mics=4, n_talkers=1, noise="point", snr=0),
    "walk_4m2t": partial(walking, n_mics=4),
    "sway_4m2t": partial(swaying, n_mics=4),
    "sway0_4m2t": partial(swaying, n_mics=4, reach_m=0, steps=2),
    "synced_4m2t": recorders,
    "offset_4m2t": partial(recorders, offset_s=0.5),
    "drift_4m2t": partial(recorders, ppm=50),
}


def make(name, seed=0):
    return SCENES[name](np.random.default_rng(seed))


def gain(outputs, microphone, references):
    """Mean SDR gain in dB, each talker on an output of their own. A talker with no output gains nothing."""
    padded = np.vstack([microphone, *outputs, *[microphone] * max(len(references) - len(outputs), 0)])
    sdr = -sdr_loss(padded.astype(float), references.astype(float), filter_length=512, pairwise=True)
    gains = sdr[:, 1:] - sdr[:, :1]
    return float(gains[linear_sum_assignment(-gains)].mean())
