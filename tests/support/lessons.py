"""Speech that xica's own synthesiser did not make, and images unlike its digits."""

import functools
import io
import itertools
import subprocess

import numpy as np
import pytest
from PIL import Image, ImageDraw

from xica.datasets import DIGIT_WORDS, Lesson

ESPEAK_RATE, RECORDED_RATE = 22_050, 8000
WORDS = list(itertools.chain(*DIGIT_WORDS.values()))
KANA = (
    "あか あお きいろ みどり ぜろ いち に さん よん ご ろく なな はち きゅう おおきい ちゅうくらい ちいさい"
)


def espeak(text, voices, n_takes, generator):
    """Takes at random speeds and pitches, with noise about 35 dB down."""
    soundfile = pytest.importorskip("soundfile")
    takes = []
    for voice in voices * n_takes:
        speed, pitch = generator.integers([130, 30], [200, 70])
        command = ["espeak-ng", "--stdout", "-v", voice, "-s", str(speed), "-p", str(pitch), text]
        wave, _ = soundfile.read(io.BytesIO(subprocess.check_output(command)), dtype="float32")
        takes.append(wave + 0.002 * generator.standard_normal(len(wave), np.float32))
    return takes


def espeak_takes(seed, n_takes=28):
    generator = np.random.default_rng(seed)
    voices = ["ja+m1", "ja+m3"]
    return {w: espeak(kana, voices, n_takes, generator) for w, kana in zip(WORDS, KANA.split(), strict=True)}


def recorded_takes(folder):
    """The Free Spoken Digit Dataset. Digits played backwards stand in for the colours and sizes."""
    soundfile = pytest.importorskip("soundfile")
    digits = [[soundfile.read(path)[0] for path in sorted(folder.glob(f"{d}_*.wav"))] for d in range(10)]
    backwards = ([take[::-1] for take in takes] for takes in digits)
    others = zip(DIGIT_WORDS["colour"] + DIGIT_WORDS["size"], backwards, strict=False)
    return dict(zip(DIGIT_WORDS["shape"], digits, strict=True)) | dict(others)


# Each shape is the distances of its corners from the centre.
PROPERTIES = {
    "colour": {
        "red": "#c22",
        "black": "#111",
        "blue": "#25d",
        "orange": "#e81",
        "green": "#292",
        "purple": "#82a",
    },
    "shape": {"circle": [0.8] * 40, "square": [1] * 4, "triangle": [1.15] * 3, "star": [1.15, 0.5] * 5},
    "size": {"small": 0.13, "large": 0.22},
    "place": {"left": 0.3, "right": 0.7},
}


def draw_shape(words, size, generator):
    """At any angle, on paper that is lit from one side."""
    colour, radii, radius, place = (PROPERTIES[name][words[name]] for name in PROPERTIES)
    height, width = size
    centre = (place + generator.uniform(-0.05, 0.05)) * width + 1j * generator.uniform(0.35, 0.65) * height
    turns = np.linspace(0, 1, len(radii), endpoint=False) + generator.random()
    radius *= min(size) * generator.uniform(0.9, 1.1)
    corners = 2 * (centre + radius * np.array(radii) * np.exp(2j * np.pi * turns))
    canvas = Image.new("RGB", (2 * width, 2 * height), "#dcd8c8")
    ImageDraw.Draw(canvas).polygon([(z.real, z.imag) for z in corners], colour)
    light = (
        generator.uniform(0.85, 1.05) + generator.uniform(-0.05, 0.05) * np.linspace(-1, 1, width)[:, None]
    )
    return (canvas.reduce(2) * light + generator.normal(0, 3, (*size, 3))).clip(0, 255).astype(np.uint8)


@functools.cache
def english_takes(word):
    return espeak(
        word, ["en-us+m2", "en+f3", "en-gb-scotland+m4"], 4, np.random.default_rng(list(word.encode()))
    )


def melody_takes(word, sample_rate=11_025):
    """Three hummed notes that only this word has. They need no program."""
    generator = np.random.default_rng(list(word.encode()))
    notes = generator.uniform(300, 3000, 3)
    takes = []
    for _ in range(8):
        hertz = np.repeat(notes * generator.uniform(0.97, 1.03, 3), generator.integers(700, 1100, 3))
        wave = np.pad(np.sin(2 * np.pi * np.cumsum(hertz) / sample_rate), generator.integers(0, 900, 2))
        takes.append(0.5 * wave + generator.normal(0, 0.005, len(wave)))
    return takes


def shapes(named, n_pairs, *, speech=(melody_takes, 11_025), size=(48, 64), shares=None, n_tests=100, seed=0):
    """No image repeats. Each has one word, about one of the properties that are `named`."""
    generator, (takes, sample_rate) = np.random.default_rng(seed), speech
    labels = [
        {name: generator.choice(list(words)) for name, words in PROPERTIES.items()}
        for _ in range(n_pairs + n_tests)
    ]
    images = [draw_shape(words, size, generator) for words in labels]
    said = [words[generator.choice(named, p=shares)] for words in labels[:n_pairs]]
    recordings = {word: takes(word) for word in set(said)}
    utterances = [recordings[word][generator.integers(len(recordings[word]))] for word in said]
    truth = np.array([[words[name] for name in named] for words in labels[n_pairs:]])
    return Lesson(
        images[:n_pairs], utterances, sample_rate, np.array(said), np.stack(images[n_pairs:]), truth
    )
