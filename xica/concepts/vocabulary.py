"""The default method: find the words, sort them into attributes, and regress each attribute's words."""

import math
import warnings

import numpy as np

from .._core.backends import move_like, namespace, to_numpy
from .._core.interfaces import Array
from .._core.linalg import identity
from ..correlation import cca
from .basis import RIDGE, Basis, centred, make_basis, principal_axes, ridge_inverse
from .cepstrum import N_FRAMES
from .lifts import Lifts, attributes_of, same_words
from .readout import Fit, Readout, squared_distances

FEWEST_PAIRS = 12
_PAIRS_PER_DIMENSION, _PAIRS_PER_RIDGE = 5, 10
_SPEECH_RIDGE, _ANSWER_RIDGE = 1, 0.3  # In pairs, as `RIDGE` is.
_BEYOND_CHANCE = 1.0  # In units of 1 / sqrt(pairs).
_MOST_LINKED = 1500  # Ward's linkage takes quadratic time.
_FEWEST_CLUSTERS = 30
_N_ROUNDS = 3
_CEPSTRAL_ROUNDING = 1e-6
_MOST_UNEXPLAINED, _LEAST_EXPLAINED = 0.1, 0.25


class ConceptWarning(UserWarning):
    """Part of the speech could not be related to the images."""


def fit_vocabulary(descriptors: Array, landmarks: Array, Y: Array, n_attributes: int | None) -> Fit:
    xp, n_pairs = namespace(Y), Y.shape[0]
    if n_pairs < FEWEST_PAIRS:
        raise ValueError(f"There are {n_pairs} pairs, and learning needs at least {FEWEST_PAIRS}.")
    basis = make_basis(descriptors, landmarks)
    speech = _standard_speech(Y)
    variates, correlations = _speech_variates(basis, speech, is_count_given=n_attributes is not None)
    n_clusters = max(5 * variates.shape[1] // 2, _FEWEST_CLUSTERS)
    words = _first_clusters(xp.concat([variates, speech], axis=1), n_clusters)
    for _ in range(_N_ROUNDS):
        words = words @ _one_hot(same_words(_lifts(basis, words), to_numpy(words.mT @ speech)), words)
        words = _nearest(_distances(speech, words))
    lifts = _lifts(basis, words)
    attributes = attributes_of(lifts, n_attributes)
    _warn_if_unexplained(lifts, attributes)
    typical = xp.argmin(xp.where(words > 0, _distances(speech, words), xp.inf), axis=0)
    of_pairs = xp.take(move_like(attributes, words), xp.argmax(words, axis=1))
    return Fit(_readout(basis, words, attributes, typical), of_pairs, correlations)


def _standard_speech(Y: Array) -> Array:
    """Centred, of total variance 1, and with half of each word's mean cepstrum, which holds the voice."""
    xp = namespace(Y)
    frames = xp.reshape(Y, (Y.shape[0], N_FRAMES, -1))
    speech = centred(xp.reshape(frames - xp.mean(frames, axis=1, keepdims=True) / 2, Y.shape))
    return speech / xp.sqrt(xp.sum(xp.var(speech, axis=0)) + _CEPSTRAL_ROUNDING)


def _speech_variates(basis: Basis, speech: Array, is_count_given: bool) -> tuple[Array, Array]:
    """The canonical variates of speech that follow the images, and all correlations.

    They depend on the word and hardly on the speaker. They are shrunk by the share of the first correlation
    that chance could explain.
    """
    xp, n_pairs = namespace(speech), speech.shape[0]
    Y = _white_components(speech, _SPEECH_RIDGE, "utterances")
    gains = basis.relevance(Y, xp.ones_like(speech[:, 0]))
    X = _white_components(basis.features * gains, RIDGE / 2, "images")
    analysis = cca(X, Y)
    p, q = X.shape[1] / n_pairs, Y.shape[1] / n_pairs
    # The edge of Wachter's law for unrelated tables.
    chance = math.sqrt(p * (1 - q)) + math.sqrt(q * (1 - p))
    correlations = to_numpy(analysis.correlations)
    if correlations[0] < (needed := chance + _BEYOND_CHANCE / math.sqrt(n_pairs)):
        text = (
            f"The {n_pairs} utterances follow their images no more than chance allows (correlation "
            f"{correlations[0]:.2f}, needed {needed:.2f}). Check that the pairs are in order, or add more."
        )
        if not is_count_given:
            raise ValueError(f"Cannot tell the number of attributes. {text}")
        warnings.warn(text, ConceptWarning, stacklevel=4)
    count = min(np.count_nonzero(correlations > chance) + 2, len(correlations))
    shrinkage = max(1 - chance / float(correlations[0]), 0.0)
    return shrinkage * analysis.transform_y(Y)[:, :count], analysis.correlations


def _white_components(table: Array, floor: float, name: str) -> Array:
    """As many principal components as the pairs can support."""
    xp, n_pairs = namespace(table), table.shape[0]
    powers, axes = principal_axes(table.mT @ table, floor, n_pairs // _PAIRS_PER_DIMENSION)
    if not powers[-1] > 1e-9 * n_pairs:
        raise ValueError(f"All {name} are alike, so there is nothing to learn.")
    return table @ (axes * xp.sqrt(n_pairs / powers))


def _first_clusters(points: Array, count: int) -> Array:
    """By Ward's linkage, more clusters than there are words, as (pairs, clusters) of 0 and 1."""
    from scipy.cluster import hierarchy

    xp, n_pairs = namespace(points), points.shape[0]
    picks = np.random.default_rng(0).permutation(n_pairs)[:_MOST_LINKED]
    sample = xp.take(points, move_like(picks, points), axis=0)
    tree = hierarchy.linkage(to_numpy(sample), "ward")
    members = _one_hot(hierarchy.fcluster(tree, min(count, n_pairs // 3), "maxclust") - 1, points)
    return _nearest(squared_distances(points, _means(sample, members)))


def _distances(speech: Array, words: Array) -> Array:
    """Minus twice the log-posterior of each word, with one covariance for all: linear discriminants."""
    xp, means = namespace(speech), _means(speech, words)
    precision = speech.shape[0] * ridge_inverse(speech - words @ means, _SPEECH_RIDGE)
    root = xp.linalg.cholesky((precision + precision.mT) / 2)
    return squared_distances(speech @ root, means @ root) - 2 * xp.log(xp.sum(words, axis=0))


def _lifts(basis: Basis, words: Array) -> Lifts:
    """With white image features, the lift of two words is the product of their images' means."""
    xp, n_pairs = namespace(words), words.shape[0]
    features = basis.features * basis.relevance(words, xp.ones_like(words[:, 0]))
    duals = features @ (n_pairs * ridge_inverse(features, min(RIDGE, n_pairs / _PAIRS_PER_RIDGE)))
    sums = to_numpy((words.mT @ duals) @ (features.mT @ words))
    # A pair's product with itself would bias the lift. Remove it, and its share in the centring.
    diagonal, counts = to_numpy(xp.vecdot(duals, features) @ words), to_numpy(xp.sum(words, axis=0))
    centring = np.eye(len(counts)) - counts / n_pairs
    return Lifts(sums - centring.T @ np.diag(diagonal) @ centring, counts)


def _readout(basis: Basis, words: Array, attributes: Array, typical: Array) -> Readout:
    """Each attribute predicts the probabilities of its own words."""
    xp, known = namespace(words), np.flatnonzero(attributes >= 0)
    is_allowed = move_like(attributes[known] == np.arange(attributes.max() + 1)[:, None], words)
    words, typical = (xp.take(array, move_like(known, words), axis=-1) for array in (words, typical))
    subsets = [words * xp.astype(subset, words.dtype) for subset in xp.unstack(is_allowed)]
    coef, intercept = map(xp.stack, zip(*(_regress(basis, subset) for subset in subsets), strict=True))
    return Readout(coef, intercept, identity(xp, words.mT), is_allowed, typical)


def _regress(basis: Basis, words: Array) -> tuple[Array, Array]:
    """Ridge regression from kernel rows to words, over the pairs that have one."""
    xp = namespace(words)
    weights = xp.sum(words, axis=1)
    gains = basis.relevance(words, weights)
    features = centred(basis.features, weights) * gains
    slopes = gains[:, None] * (ridge_inverse(features, _ANSWER_RIDGE) @ (features.mT @ words))
    intercept = weights @ (words - basis.features @ slopes) / xp.sum(weights)
    coef = basis.matrix @ slopes
    return coef, (intercept - basis.mean @ coef)[None, :]


def _warn_if_unexplained(lifts: Lifts, attributes: Array) -> None:
    if (share := lifts.counts[attributes < 0].sum() / lifts.counts.sum()) > _MOST_UNEXPLAINED:
        text = f"{share:.0%} of the utterances name nothing that was found in the images, and are left out."
        warnings.warn(text, ConceptWarning, stacklevel=4)
    if (explained := lifts.explained(attributes)) < _LEAST_EXPLAINED:
        text = (
            f"The images explain only {explained:.0%} of the words of one attribute, so expect wrong "
            "answers. Check n_attributes, add pairs, or use a plainer background."
        )
        warnings.warn(text, ConceptWarning, stacklevel=4)


def _means(points: Array, members: Array) -> Array:
    return members.mT @ points / namespace(points).sum(members, axis=0)[:, None]


def _nearest(distances: Array) -> Array:
    """Each row in its nearest column. Columns that get none are dropped."""
    labels = to_numpy(namespace(distances).argmin(distances, axis=1))
    return _one_hot(np.unique(labels, return_inverse=True)[1], distances)


def _one_hot(labels: Array, like: Array) -> Array:
    return move_like(np.eye(labels.max() + 1)[labels], like)
