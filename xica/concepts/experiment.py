"""The digit experiment of the slides, with each lesson's features computed once for all its fits."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._core.interfaces import Array
from ..correlation import cca
from ..datasets import Lesson
from .basis import choose_landmarks, kernel_rows
from .images import collect_images, describe_appearance, image_features
from .readout import Fit
from .slides import N_EM_STEPS, fit_slides
from .speech import speech_features
from .vocabulary import fit_vocabulary

SHARES = (1.0, 0.8, 0.6, 0.4)
METHODS = BEFORE_EM, AFTER_EM, DEFAULT = "Slides, before EM", f"Slides, {N_EM_STEPS} EM steps", "Default"
COLUMNS = ("Colour", "Shape", "Size", "All three")
N_ATTRIBUTES = 3


class Score(NamedTuple):
    method: str
    share: float
    accuracy: Array
    """The share of test images for each of `COLUMNS`."""
    n_attributes: int
    """The default method is not told it. Where it finds another number, or none, every answer is wrong."""


def slides_correlations(lesson: Lesson) -> tuple[Array, Array]:
    """The canonical correlations between HLAC and the mel-cepstra, and those that chance gives."""
    X, Y = image_features(lesson.images), _speech(lesson, average=False)
    return cca(X, Y).correlations, cca(X, np.random.default_rng(0).permutation(Y)).correlations


def score_methods(lesson: Lesson) -> Iterator[Score]:
    """Each method on DataSet(share) for all `SHARES`. `lesson` is DataSet(1)."""
    chroma, test_chroma = image_features(lesson.images), image_features(lesson.test_images)
    X = describe_appearance(collect_images(lesson.images), None)
    test_X = describe_appearance(collect_images(lesson.test_images), None)
    picked, averaged = _speech(lesson, average=False), _speech(lesson, average=True)
    for share in SHARES:
        n = round(share * len(X))
        distinct = np.unique(picked[:n], axis=0, return_index=True)[1]
        for method, n_steps in ((BEFORE_EM, 0), (AFTER_EM, N_EM_STEPS)):
            fit = fit_slides(chroma[:n], picked[:n], N_ATTRIBUTES, distinct, max_iter=n_steps)
            yield _score(lesson, method, share, fit, test_chroma)
        try:
            fit = fit_vocabulary(X[:n], landmarks := choose_landmarks(X[:n]), averaged[:n], None)
        except ValueError:
            yield Score(DEFAULT, share, np.zeros(len(COLUMNS)), 0)
        else:
            yield _score(lesson, DEFAULT, share, fit, np.hstack(kernel_rows(test_X, landmarks)))


def accuracies(scores: list[Score], method: str, share: float) -> Array:
    """(lessons, `COLUMNS`), in per cent."""
    return 100 * np.array([score.accuracy for score in scores if score[:2] == (method, share)])


def _speech(lesson: Lesson, average: bool) -> Array:
    return speech_features(lesson.utterances, lesson.sample_rate, average=average).astype(np.float64)


def _score(lesson: Lesson, method: str, share: float, fit: Fit, test_features: Array) -> Score:
    answers = fit.readout.answer(test_features)
    is_right = lesson.is_right(answers) & (answers.shape[1] == N_ATTRIBUTES)
    accuracy = np.append(is_right.mean(axis=0), is_right.all(axis=1).mean())
    return Score(method, share, accuracy, answers.shape[1])
