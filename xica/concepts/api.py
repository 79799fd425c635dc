"""The public function: documentation and checks."""

import os
from pathlib import Path
from typing import Any, Literal

import numpy as np

from .._core.backends import Backend, move_like, namespace, resolve_backend, to_numpy, working_on
from .._core.checks import check_choice, check_count
from .._core.linalg import to_double
from .._core.records import mapped
from .._core.threads import serial_blas
from .basis import choose_landmarks
from .images import check_coloured, collect_images, describe_appearance, describe_chroma, first_size
from .items import collect
from .model import ConceptModel, Recording
from .slides import fit_slides
from .speech import Speech, describe_speech, read_speech
from .vocabulary import fit_vocabulary

METHODS = ("auto", "paper")
MAX_PAIRS = 300_000


def learn_concepts(
    images: Any,
    utterances: Any,
    sample_rate: int | None = None,
    *,
    n_attributes: int | None = None,
    method: Literal["auto", "paper"] = "auto",
    backend: Backend = None,
) -> ConceptModel:
    """Learn words for all attributes of an image, from pairs of an image and one spoken word about it.

    A word names one attribute, such as colour or shape, and the learner is not told which (Akaho).

    Parameters
    ----------
    images : (pairs, height, width, 3), or a list of arrays, paths or Pillow images
        One object on a plain background. Sizes may differ. Grey or colour, with or without alpha; uint8,
        uint16, or floats from 0 to 1. An image may repeat, with another word.
    utterances : list of one-dimensional arrays or paths
        One word each, from 50 ms to 30 s with the silence around it.
    sample_rate
        Of the arrays. Files have their own, and these may differ.
    n_attributes
        K. The default method finds it, or raises an error that says why it cannot.
    method
        "paper" is the slides' pipeline as written: HLAC, CCA and a mixture of regressions. It needs K.
        "auto" clusters the speech into words after the CCA, and takes words that exclude each other for an
        attribute.
    backend
        As in `xica.auxica`.

    Returns
    -------
    ConceptModel

    Warns
    -----
    ConceptWarning
        If the images explain much of the speech poorly or not at all.

    Examples
    --------
    >>> import xica
    >>> lesson = xica.datasets.spoken_digits(n_train=3, n_test=1, size=(60, 80), seed=0)
    >>> model = xica.learn_concepts(lesson.images, lesson.utterances, lesson.sample_rate)
    >>> sorted(lesson.words[model.recall(lesson.test_images[:1])[0]].tolist())
    ['aka', 'ookii', 'zero']
    """
    check_choice("method", method, METHODS)
    if n_attributes is not None:
        n_attributes = check_count("n_attributes", n_attributes, 1)
    elif method == "paper":
        raise ValueError('method="paper" cannot find the number of attributes. Give it, or use the default.')
    resolved = resolve_backend(backend)
    pictures, words = collect_images(images), collect(utterances, "utterances")
    _check_pairs(len(pictures.order), len(words.order))
    speech = read_speech(words, sample_rate)
    Y = describe_speech(speech, method == "auto", resolved)
    if method == "paper":
        check_coloured(pictures, X := describe_chroma(pictures, size := first_size(pictures), resolved))
    else:
        X = describe_appearance(pictures, resolved)
    with working_on(X):
        Y = to_double(namespace(X), move_like(Y, X))
        if method == "paper" and n_attributes:
            reference, fit = np.array(size), fit_slides(X, Y, n_attributes, words.places)
        else:
            with serial_blas:  # The matrices are small: on a busy machine, threads would slow them.
                fit = fit_vocabulary(X, reference := choose_landmarks(X), Y, n_attributes)
    recordings = _recordings(speech, to_numpy(fit.readout.utterances).tolist())
    (readout, attributes, correlations), reference = mapped(pictures.like, (fit, reference))
    return ConceptModel(method, attributes, correlations, recordings, readout, reference)


def _check_pairs(n_images: int, n_utterances: int) -> None:
    if n_images != n_utterances:
        raise ValueError(
            f"There are {n_images} images and {n_utterances} utterances, but each pair needs one of both. "
            "Repeat an image for each word that is said about it."
        )
    if n_images > MAX_PAIRS:
        raise ValueError(f"There are {n_images:,} pairs, and the limit is {MAX_PAIRS:,}. Select fewer.")


def _recordings(speech: Speech, indices: list[int]) -> dict[int, Recording]:
    """Files are named from the folder that they share, so that a saved model does not reveal the rest."""
    numbers = speech.items.order[indices]
    paths = [Path(speech.items.label(number)).absolute() for number in numbers]
    shared = os.path.commonpath([path.parent for path in paths])
    names = (path.relative_to(shared).as_posix() for path in paths)
    return {
        index: Recording(to_numpy(speech.waves[n]).copy(), speech.rates[n], name)
        for index, n, name in zip(indices, numbers, names, strict=True)
    }
