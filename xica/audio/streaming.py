"""Online AuxIVA: separation of a stream, with covariances that forget the past."""

from collections.abc import Iterator

import numpy as np

from .._core.backends import Backend, load, move_like, namespace, resolve_backend, stage, working_on
from .._core.checks import check_choice, check_count, check_positive
from .._core.inputs import as_floating, check_finite
from .._core.interfaces import Array
from .._core.linalg import is_complex
from .._core.sizes import MOST_STREAM_FRAMES
from .._core.stacks import join, pad, spans
from .._kernels import KERNELS, KernelChoice
from .frames import OVERLAP, WINDOW, Adder, Framer, analyse, constant_frame, synthesise, window_size
from .online import OnlineIVA

_MOST_MICROPHONES = 8


class StreamSeparator:
    """Separates a stream as it arrives, and follows talkers who move.

    Parameters
    ----------
    n_microphones
        From 2 to 8.
    sample_rate
        In hertz.
    n_sources
        The number of outputs, which go to the loudest talkers. By default, one for each microphone.
    window_ms
        The window is also the latency. Shorter ones separate less well in a room with echo.
    memory_s
        The time constant with which the past is forgotten. Shorter follows faster, and separates less well.
    reference
        The microphone at which the talkers are heard. An output for each microphone adds up to it,
        delayed.
    backend, kernels
        As in `auxica`.

    Attributes
    ----------
    latency
        The delay of the output, in samples.

    Examples
    --------
    >>> import numpy as np
    >>> separator = StreamSeparator(2, 16000)
    >>> separator.latency, separator.process(np.zeros((2, 480))).shape
    (4096, (2, 480))
    """

    def __init__(
        self,
        n_microphones: int,
        sample_rate: float,
        n_sources: int | None = None,
        *,
        window_ms: float = 256,
        memory_s: float = 4,
        reference: int = 0,
        backend: Backend = None,
        kernels: KernelChoice = "auto",
    ) -> None:
        self.n_microphones = check_count("n_microphones", n_microphones, 2, _MOST_MICROPHONES)
        self.latency = window_size(sample_rate, window_ms)
        self._hop = self.latency // OVERLAP
        n_remembered = check_positive("memory_s", memory_s) * sample_rate / self._hop
        if n_remembered < OVERLAP * n_microphones:
            raise ValueError(
                f"memory_s={memory_s:g} is too short: {n_microphones} microphones need as many windows, "
                f"{n_microphones * self.latency / sample_rate:.3g} s."
            )
        check_choice("kernels", kernels, KERNELS)
        self._reference = check_count("reference", reference, 0, n_microphones - 1)
        self.n_sources = check_count(
            "n_sources", n_microphones if n_sources is None else n_sources, 1, n_microphones
        )
        self._learner = OnlineIVA(
            self.n_sources, n_remembered, sample_rate / self.latency, self._reference, kernels
        )
        self._backend = resolve_backend(backend)
        self._framer, self._adder = Framer(self.latency), Adder()
        self._ready: Array = None
        self._template: Array = np.empty(0)

    def process(self, block: Array) -> Array:
        """As many separated samples as `block` has, `latency` late: (sources, samples).

        How the stream is cut into blocks does not change the output. A refused block changes nothing.
        """
        given = self._checked(block)
        samples = load(stage(given, self._backend), self._backend)
        with working_on(samples if self._ready is None else self._ready):
            if self._ready is None:
                self._ready = pad(samples[: self.n_sources, :0], self._hop, -1)
            xp, length = namespace(self._ready), samples.shape[-1]
            samples = xp.astype(move_like(samples, self._ready), self._ready.dtype, copy=False)
            ready = join([self._ready, *self._separated(samples)], -1)
            self._learner.work_ahead(length / self._hop)
            self._ready, self._template = xp.asarray(ready[:, length:], copy=True), given[:, :0]
            return move_like(ready[:, :length], given)

    def flush(self) -> Array:
        """The last `latency` samples, at the end of a stream. It is the same as that much silence."""
        return self.process(move_like(np.zeros((self.n_microphones, self.latency)), self._template))

    def _separated(self, samples: Array) -> Iterator[Array]:
        for span in spans(samples.shape[-1], MOST_STREAM_FRAMES * self._hop):
            frames = self._framer.push(samples[:, span])
            if frames.shape[1]:
                yield self._adder.push(self._separated_frames(frames))

    def _separated_frames(self, frames: Array) -> Array:
        # An offset belongs to no talker, and would waver as the filters change. It is shared out instead.
        offsets = namespace(frames).mean(frames, axis=-1, keepdims=True)
        Y = self._learner.separate(analyse(frames - offsets, WINDOW))
        share = offsets[self._reference, ...] / self.n_sources
        return synthesise(Y, WINDOW) + share * constant_frame(WINDOW, self.latency, frames)

    def _checked(self, block: Array) -> Array:
        block = as_floating(block, "block")
        if block.ndim != 2 or block.shape[0] != self.n_microphones or is_complex(namespace(block), block):
            raise ValueError(
                f"A block must be real, of shape ({self.n_microphones} microphones, samples). This is "
                f"{block.dtype} of shape {tuple(block.shape)}. If it is transposed, pass block.T."
            )
        check_finite(block, "block")
        return block
