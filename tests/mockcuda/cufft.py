"""Takes the place of `cupy.cuda.cufft`, which links against NVIDIA's library. It has one-axis transforms."""

import cupy
import numpy as np

from .api import view
from .tally import record

CUFFT_FORWARD, CUFFT_INVERSE = -1, 1
CUFFT_R2C, CUFFT_C2R, CUFFT_C2C, CUFFT_D2Z, CUFFT_Z2D, CUFFT_Z2Z = 0x2A, 0x2C, 0x29, 0x6A, 0x6C, 0x69


def get_current_plan():
    return None


class Plan1d:
    def __init__(self, key):
        self.length, kind = key[:2]
        self.from_real, self.to_real = kind in (CUFFT_R2C, CUFFT_D2Z), kind in (CUFFT_C2R, CUFFT_Z2D)

    def get_output_array(self, array):
        length = self.length // 2 + 1 if self.from_real else self.length
        dtype = array.real.dtype if self.to_real else np.result_type(array.dtype, "complex64")
        return cupy.empty((*array.shape[:-1], length), dtype)

    def fft(self, array, out, direction):
        record("library", "fft")
        array, out = (view(a.data.ptr, a.shape, a.dtype) for a in (array, out))
        if direction == CUFFT_FORWARD:
            out[...] = (np.fft.rfft if self.from_real else np.fft.fft)(array)
        else:  # cuFFT scales in neither direction.
            out[...] = (np.fft.irfft if self.to_real else np.fft.ifft)(array, self.length, norm="forward")
