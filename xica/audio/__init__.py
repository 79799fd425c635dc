"""From recordings to separated talkers."""

from .api import Separation, separate
from .echo import wpe
from .masking import CACGMMResult, cacgmm
from .streaming import StreamSeparator
from .transform import istft, stft

__all__ = ["CACGMMResult", "Separation", "StreamSeparator", "cacgmm", "istft", "separate", "stft", "wpe"]
