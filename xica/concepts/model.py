"""What has been learnt, and its file."""

import dataclasses
import os
from typing import Any, NamedTuple

import numpy as np

from .._core.archive import read_archive, write_archive
from .._core.backends import Backend, move_like, namespace, resolve_backend, to_numpy, working_on
from .._core.interfaces import Array
from .appearance import ASPECT
from .basis import kernel_rows
from .framing import reframed
from .images import check_objects, collect_images, describe_appearance, describe_chroma
from .items import Items
from .readout import Readout

FORMAT = ("ConceptModel", 1)
_SOUND = ("samples", "lengths", "rates", "names")  # The recordings in the file.


class Recording(NamedTuple):
    """A stored utterance. `name` is its file, or its place among the arrays that were given."""

    samples: Array
    sample_rate: int
    name: str


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class ConceptModel:
    """Words for K attributes of images. Arrays are of the training images' kind.

    Attributes
    ----------
    method : str
    attributes : (pairs,)
        The attribute that each training utterance names, or -1 if the images do not show what it means.
    correlations
        The canonical correlations between the images and the speech.
    recordings : dict
        A NumPy `Recording` for each index that `recall` can give. The default method keeps the most typical
        take of each word, and "paper" keeps all.
    """

    method: str
    attributes: Array
    correlations: Array
    recordings: dict[int, Recording]
    _readout: Readout
    _view: Array
    """What images are compared with: the landmarks, or for "paper" the height and width."""

    @property
    def n_attributes(self) -> int:
        """K."""
        return int(self._readout.coef.shape[0])

    @property
    def vocabulary(self) -> list[list[Recording]]:
        """For each attribute, the recordings that it can answer with."""
        utterances, is_allowed = to_numpy(self._readout.utterances), to_numpy(self._readout.is_allowed)
        return [[self.recordings[index] for index in utterances[row]] for row in is_allowed]

    def recall(self, images: Any, *, backend: Backend = None) -> Array:
        """A word for each attribute of each image, as (images, K) indices into the training utterances.

        `images` and `backend` are as in `xica.learn_concepts`. The size need not be that of training, and
        a frame or visible padding is cut off. An image that shows no object is an error, and so is one of
        another aspect ratio if its words depend on that.
        """
        items, resolved = collect_images(images), resolve_backend(backend)
        recall = self._recall_by_chroma if self.method == "paper" else self._recall_by_appearance
        return items.like(recall(items, resolved))

    def _recall_by_chroma(self, items: Items, backend: str | None) -> Array:
        height, width = to_numpy(self._view).tolist()
        chroma = describe_chroma(items, (height, width), backend, needs_object=True)
        with working_on(chroma):
            return self._words(chroma)

    def _recall_by_appearance(self, items: Items, backend: str | None) -> Array:
        aspects = to_numpy(self._view[:, ASPECT]) if self._view.shape[1] > ASPECT else None
        descriptors = describe_appearance(items, backend, aspects)
        with working_on(descriptors):
            xp, landmarks = namespace(descriptors), move_like(self._view, descriptors)
            check_objects(items, descriptors, landmarks)
            versions = [descriptors, *([] if aspects is None else reframed(descriptors, aspects))]
            words, *others = (self._words(xp.concat(kernel_rows(x, landmarks), axis=1)) for x in versions)
            for other in others:
                _check_agreement(items, to_numpy(xp.all(other == words, axis=1)), aspects)
        return words

    def _words(self, features: Array) -> Array:
        return Readout(*(move_like(array, features) for array in self._readout)).answer(features)

    def answer(self, image: Any) -> list[Recording]:
        """The stored recordings of one image's words."""
        return [self.recordings[index] for index in to_numpy(self.recall([image]))[0]]

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model and its recordings to an .npz file that `xica.load` reads."""
        arrays = {"attributes": self.attributes, "correlations": self.correlations, "view": self._view}
        arrays = {name: to_numpy(array) for name, array in (arrays | self._readout._asdict()).items()}
        waves, rates, names = zip(*(self.recordings[index] for index in arrays["utterances"]), strict=True)
        arrays |= zip(_SOUND, (np.concat(waves), list(map(len, waves)), rates, names), strict=True)
        write_archive(path, *FORMAT, {"method": self.method} | arrays, overwrite)

    def __repr__(self) -> str:
        sizes = f"n_attributes={self.n_attributes}, recordings={len(self.recordings)}"
        return f"ConceptModel({sizes}, pairs={self.attributes.shape[0]}, method={self.method!r})"


def _check_agreement(items: Items, agrees: Array, aspects: Array) -> None:
    if not agrees.all():
        usual = np.exp(np.sort(aspects)[len(aspects) // 2])
        raise ValueError(
            f"{items.label(items.order[agrees.argmin()])} has another aspect ratio than the training images, "
            f"and its words depend on whether it shows more than they do or less. Crop or pad it to their "
            f"framing, {usual:.2f} times as wide as high."
        )


def load_concepts(path: str | os.PathLike[str]) -> ConceptModel:
    """Read what `ConceptModel.save` or `xica concepts learn` wrote. Nothing in the file is executed."""
    names = ("method", "attributes", "correlations", "view")
    arrays = read_archive(path, *FORMAT, (*names, *_SOUND, *Readout._fields))
    method, attributes, correlations, reference = (arrays[name] for name in names)
    samples, lengths, rates, labels = (arrays[name] for name in _SOUND)
    readout = Readout(*(arrays[name] for name in Readout._fields))
    try:
        stored = zip(np.split(samples, np.cumsum(lengths)[:-1]), rates.tolist(), labels.tolist(), strict=True)
        recordings = dict(zip(readout.utterances.tolist(), map(Recording._make, stored), strict=True))
        readout.answer(np.zeros((1, readout.coef.shape[1])))
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: its arrays do not fit together.") from error
    return ConceptModel(str(method), attributes, correlations, recordings, readout, reference)
