"""The digit experiment of Akaho's slides: coloured digits, each paired with one spoken word about it."""

import dataclasses
import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._core.backends import to_numpy
from .._core.checks import check_count, check_positive
from .._core.interfaces import Array
from ._voice import SAMPLE_RATE, speak

_COLOURS = {"aka": (200, 40, 40), "ao": (40, 70, 200), "kiiro": (220, 200, 40), "midori": (40, 160, 70)}
_DIGITS = ("zero", "ichi", "ni", "san", "yon", "go", "roku", "nana", "hachi", "kyuu")
_SIZES = {"ookii": 0.7, "chuukurai": 0.55, "chiisai": 0.4}  # Of the font, as a share of the image's height.
DIGIT_WORDS = {"colour": tuple(_COLOURS), "shape": _DIGITS, "size": tuple(_SIZES)}

_SPEAKERS = ((110, 0.95), (140, 1.05))  # Pitch in hertz, and the scale of the formants.
_N_TAKES = 28
_BACKGROUND = 60
_TURN_DEGREES, _SHIFT, _GAIN, _NOISE = 10, 1 / 12, 0.05, 4


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Lesson:
    """Pairs to learn from, and unseen images to be tested on.

    Attributes
    ----------
    images, utterances : lists with an entry for each pair
        (height, width, 3) uint8 arrays and one-dimensional arrays. A repeat is the same array again.
    sample_rate
    words : (pairs,)
        What each utterance says. The learner is not told.
    test_images : (tests, height, width, 3)
    test_words : (tests, 3)
        The colour, shape and size of each.
    """

    images: list[Array]
    utterances: list[Array]
    sample_rate: int
    words: Array
    test_images: Array
    test_words: Array

    def is_right(self, answers: Array) -> Array:
        """(tests, 3): whether each word is among the `answers`, which are indices into `utterances`."""
        return (self.words[to_numpy(answers)][:, None, :] == self.test_words[..., None]).any(axis=-1)

    def accuracy(self, answers: Array) -> float:
        """The share of test images with all three words right."""
        return float(self.is_right(answers).all(axis=-1).mean())

    def __repr__(self) -> str:
        return f"Lesson(pairs={len(self.images)}, test_images={self.test_images.shape})"


def spoken_digits(
    share: float = 1.0,
    *,
    n_train: int = 10,
    n_test: int = 5,
    size: tuple[int, int] = (240, 320),
    takes: Mapping[str, Sequence[Array]] | None = None,
    sample_rate: int = SAMPLE_RATE,
    seed: Any = None,
) -> Lesson:
    """The slides' DataSet(`share`): the digits 0 to 9 in four colours and three sizes, and 17 Japanese words.

    Each training image is paired with a random take of each of its three words. Images turn by up to 10
    degrees, shift by up to a twelfth of their height, vary by 5% in brightness and carry noise.

    Parameters
    ----------
    share
        The share of the pairs to keep. They come in random order, so with one seed a smaller share is the
        beginning of a larger one.
    n_train, n_test
        Images of each of the 120 classes.
    size
        Height and width.
    takes, sample_rate
        Recordings of each word in `DIGIT_WORDS`. By default a formant synthesiser speaks them, in two voices
        with 28 takes each, at 16 kHz.
    seed
        A number or a NumPy generator.
    """
    if check_positive("share", share) > 1:
        raise ValueError(f"share must be at most 1, not {share!r}.")
    height, width = (check_count("size", side, 16) for side in size)
    for_images, for_speech, for_pairs = np.random.default_rng(seed).spawn(3)
    takes = _checked_takes(takes, sample_rate, for_speech)
    classes = np.array(list(itertools.product(*DIGIT_WORDS.values())))
    train_words = np.repeat(classes, check_count("n_train", n_train, 1), axis=0)
    test_words = np.repeat(classes, check_count("n_test", n_test, 1), axis=0)
    images, test_images = (_render(words, height, width, for_images) for words in (train_words, test_words))

    pairs = for_pairs.permutation(train_words.size)[: round(share * train_words.size)]
    words, views = train_words.ravel()[pairs], list(images)
    seen = [views[pair // 3] for pair in pairs]
    heard = [takes[word][int(for_pairs.integers(len(takes[word])))] for word in words]
    return Lesson(seen, heard, sample_rate, words, test_images, test_words)


def _checked_takes(
    takes: Mapping[str, Sequence[Array]] | None, sample_rate: int, generator: np.random.Generator
) -> Mapping[str, Sequence[Array]]:
    words = list(itertools.chain(*DIGIT_WORDS.values()))
    if takes is None:
        if sample_rate != SAMPLE_RATE:
            raise ValueError(
                f"The synthesiser speaks at {SAMPLE_RATE} Hz. sample_rate is for your own takes."
            )
        return {word: [speak(word, *voice, generator) for voice in _SPEAKERS * _N_TAKES] for word in words}
    if missing := [word for word in words if not len(takes.get(word, ()))]:
        raise ValueError(f"takes has no recording of {', '.join(missing)}.")
    return takes


def _render(labels: Array, height: int, width: int, generator: np.random.Generator) -> Array:
    from PIL import Image

    images = np.empty((len(labels), height, width, 3), np.uint8)
    # Fresh noise for each image would take most of the time, so each gets a random stretch of one supply.
    noise = generator.normal(0, _NOISE, 8 * images[0].size).round().astype(np.int16)
    for image, (colour, digit, size) in zip(images, labels, strict=True):
        turn, across, down, gain = generator.uniform(-1, 1, 4)
        glyph = _glyph(_DIGITS.index(digit), _SIZES[size] * height)
        glyph = glyph.rotate(_TURN_DEGREES * turn, Image.Resampling.BILINEAR)
        corner = np.subtract((width, height), glyph.size) / 2 + _SHIFT * height * np.array([across, down])
        colours = np.array([_COLOURS[colour], [_BACKGROUND] * 3]) * (1 + _GAIN * gain)
        paint, ground = map(tuple, colours.astype(int).tolist())
        canvas = Image.new("RGB", (width, height), ground)
        canvas.paste(paint, (round(corner[0]), round(corner[1])), glyph)
        grain = noise[generator.integers(len(noise) - image.size) :][: image.size]
        image[...] = (np.asarray(canvas) + grain.reshape(image.shape)).clip(0, 255)
    return images


@functools.lru_cache(maxsize=len(_DIGITS) * len(_SIZES))
def _glyph(digit: int, font_size: float) -> Any:
    """A bold digit in the font that Pillow carries, with room to turn."""
    from PIL import Image, ImageDraw, ImageFont

    glyph = Image.new("L", (round(font_size),) * 2)
    font, middle = ImageFont.load_default(font_size), (font_size / 2,) * 2
    ImageDraw.Draw(glyph).text(middle, str(digit), 255, font, "mm", stroke_width=font_size / 40)
    return glyph
