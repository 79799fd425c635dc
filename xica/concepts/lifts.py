"""Which clusters of recordings are one word, and which words are one attribute.

The lift of a and b is ``P(a and b hold) / (P(a) P(b)) - 1`` over images. It is positive for two takes of a
word, -1 for two words of an attribute, which never hold together, and 0 for words of different attributes.
These are small tables, and stay on the host.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._core.interfaces import Array

# Two clusters are one word if the cosines of their images and of their sounds are about this high.
_SAME_IMAGES, _SAME_SOUND = 0.8, 0.25
_SOUND_WEIGHT, _FEW_TAKES = 1.5, 8
_COSINE_FLOOR = 0.5  # In a cosine, a group's lift with itself counts as at least this.
# A group with less is said of all images alike, so it is a whole attribute or a meaningless word.
_LEAST_SELF_LIFT = 0.15
# Words whose `exclusion` (0 to 1) is above the threshold form an attribute. The number of attributes is
# trusted if the other thresholds give the same. Incomplete groups are merged down to the lowest.
_THRESHOLD, _OTHER_THRESHOLDS, _LOWEST_THRESHOLD = 0.4, (0.3, 0.55), 0.1
_FEWEST_SHARE, _INCOMPLETE_SHARE = 0.03, 0.08  # The share of pairs that keeps a whole or an incomplete group
_LEAST_EXPLAINED = 0.4  # Two attributes that were taken for one fall below this.


class Lifts(NamedTuple):
    sums: Array
    """The lift of each two groups, times both counts."""
    counts: Array

    @property
    def self_lift(self) -> Array:
        """Each group's lift with itself: 1 / P - 1 for a word, and 0 for a whole attribute."""
        return np.diag(self.sums) / self.counts**2

    @property
    def scale(self) -> Array:
        """What `sums` would be for two groups that are one word."""
        lengths = self.counts * np.sqrt(np.maximum(self.self_lift, _COSINE_FLOOR))
        return np.outer(lengths, lengths)

    @property
    def exclusion(self) -> Array:
        """How surely each two groups never hold together: minus their lift, shrunk for small groups.

        Noise shrinks all lifts. Where the groups' lifts with themselves are below 1, it is minus the cosine.
        """
        products, shrinkage = np.outer(self.counts, self.counts), np.add.outer(self.counts, self.counts)
        return _off_diagonal(-self.sums / (np.minimum(products, self.scale) + shrinkage))

    def explained(self, attributes: Array) -> float:
        """How much of the choice among an attribute's words the images explain, for the worst attribute."""
        members = _members(attributes)
        shares = self.counts[:, None] * members / (self.counts @ members)
        n_words = 1 / np.prod(shares**shares, axis=0)  # The perplexity, to which odd takes add little.
        return float(np.min(self.self_lift @ shares / np.maximum(n_words - 1, 1)))

    def pooled(self, labels: Array) -> "Lifts":
        """For unions of groups. Those labelled -1 are left out."""
        members = _members(labels)
        return Lifts(members.T @ self.sums @ members, self.counts @ members)


def same_words(lifts: Lifts, sounds: Array) -> Array:
    """A word for each cluster. `sounds` has a row for each: the sum of its centred speech features.

    Clusters that are said of the same images are one word. The smaller they are, the more their sound counts.
    """

    def merge_score(labels: Array) -> Array:
        pooled, sums = lifts.pooled(labels), _members(labels).T @ sounds
        directions = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(np.finfo(float).tiny)
        smallness = _FEW_TAKES / pooled.counts
        weight = _SOUND_WEIGHT / (1 + 1 / np.add.outer(smallness, smallness))
        return pooled.sums / pooled.scale - _SAME_IMAGES + weight * (directions @ directions.T - _SAME_SOUND)

    return _merge(np.arange(len(sounds)), merge_score, 1)


def attributes_of(lifts: Lifts, n_attributes: int | None) -> Array:
    """An attribute for each word, or -1 where the images do not show what it means."""
    is_visible = lifts.self_lift > _LEAST_SELF_LIFT
    if (n_words := is_visible.sum()) < 2 * (n_attributes or 1):
        raise ValueError(
            f"The images show the meaning of only {n_words} words, and each attribute needs two. "
            "Add pairs, or ask for fewer attributes."
        )
    words = _numbered(is_visible)
    attributes = _group_words(lifts, words, _THRESHOLD, n_attributes)
    if n_attributes is None and (reason := _why_uncertain(lifts, words, attributes)):
        raise ValueError(f"Cannot tell the number of attributes: {reason}. Add pairs, or give n_attributes.")
    return attributes


def _group_words(lifts: Lifts, words: Array, threshold: float, n_attributes: int | None = None) -> Array:
    def merge_score(labels: Array) -> Array:
        """Pairs above the threshold merge first. Then incomplete groups join their best match."""
        pooled = lifts.pooled(labels)
        if (exclusion := pooled.exclusion).max() > threshold:
            return exclusion
        return np.where(pooled.self_lift > _LEAST_SELF_LIFT, exclusion - _LOWEST_THRESHOLD, 0)

    fewest = n_attributes or 1
    groups = _merge(words, merge_score, fewest)
    pooled = lifts.pooled(groups)
    # Odd takes of words that are already known are left over in small groups.
    least_share = np.where(pooled.self_lift > _LEAST_SELF_LIFT, _INCOMPLETE_SHARE, _FEWEST_SHARE)
    is_kept = pooled.counts >= lifts.counts.sum() * least_share
    is_kept[np.argsort(pooled.counts)[-fewest:]] = True
    groups = np.append(_numbered(is_kept), -1)[groups]
    if n_attributes is None:
        return groups
    return _merge(groups, lambda labels: np.exp(lifts.pooled(labels).exclusion), fewest)


def _numbered(is_kept: Array) -> Array:
    """0, 1, 2 and so on for those that are kept, and -1 for the others."""
    return np.where(is_kept, np.cumsum(is_kept) - 1, -1)


def _why_uncertain(lifts: Lifts, words: Array, attributes: Array) -> str | None:
    """Why the pairs do not bear out this number of attributes, if they do not."""
    n_pairs, n_words, count = lifts.counts.sum(), words.max() + 1, attributes.max() + 1
    if n_pairs < (needed := n_words * (count + 1) ** 2):
        return f"it looks like {count}, of {n_words} words, but that takes {needed:.0f} pairs to be sure"
    if lifts.pooled(attributes).self_lift.max() > _COSINE_FLOOR:
        return "some words are said of certain images, and no alternative is said of the others"
    if (explained := lifts.explained(attributes)) < _LEAST_EXPLAINED:
        return f"it looks like {count}, but the images explain only {explained:.0%} of the words of one"
    counts = {count, *(_group_words(lifts, words, threshold).max() + 1 for threshold in _OTHER_THRESHOLDS)}
    return f"{' and '.join(map(str, sorted(counts)))} fit about equally well" if len(counts) > 1 else None


def _merge(labels: Array, merge_score: Callable[[Array], Array], fewest: int) -> Array:
    """Unite the two groups with the highest `merge_score`, for as long as that is positive."""
    while labels.max() >= fewest and (scores := _off_diagonal(merge_score(labels))).max() > 0:
        kept, gone = sorted(np.unravel_index(scores.argmax(), scores.shape))
        labels = np.where(labels == gone, kept, labels - (labels > gone))
    return labels


def _members(labels: Array) -> Array:
    return labels[:, None] == np.arange(labels.max() + 1)


def _off_diagonal(scores: Array) -> Array:
    return np.where(np.eye(len(scores)), -np.inf, scores)
