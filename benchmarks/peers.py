"""Each peer's whole call on a (problems, channels, samples) stack, in the layout that it likes best."""

import sys
from unittest import mock

import numpy as np


def ssspy(X, n_iter):
    from ssspy.bss.fdica import AuxLaplaceFDICA

    spectrogram = np.ascontiguousarray(X.transpose(1, 0, 2))
    options = {"permutation_alignment": False, "scale_restoration": False, "record_loss": False}
    return lambda: AuxLaplaceFDICA(spatial_algorithm="IP", **options)(spectrogram, n_iter=n_iter)


def pyroomacoustics(X, n_iter):
    from pyroomacoustics.bss import auxiva

    spectrogram = np.ascontiguousarray(X.transpose(2, 0, 1))
    return lambda: auxiva(spectrogram, n_iter=n_iter, proj_back=False)


def _torchiva(rule, X, n_iter, device):
    # torchiva imports torchaudio for its neural models, which are not timed.
    for module in ("torchaudio", "torchaudio.transforms"):
        sys.modules.setdefault(module, mock.Mock())
    import torch
    import torchiva

    spectrogram = torch.asarray(np.ascontiguousarray(X.transpose(1, 0, 2)), device=device)
    separator = getattr(torchiva, rule)(n_iter=n_iter, n_src=X.shape[1], proj_back_mic=None).to(device)
    return torch.inference_mode()(lambda: separator(spectrogram))


def torchiva_ip(X, n_iter, device="cpu"):
    return _torchiva("AuxIVA_IP", X, n_iter, device)


def torchiva_iss(X, n_iter, device="cpu"):
    return _torchiva("T_ISS", X, n_iter, device)
