"""Each peer's whole call on a (problems, channels, samples) stack, in the layout that it likes best."""

import sys
from unittest import mock

import numpy as np


def ssspy(X, n_iter, name="AuxLaplaceFDICA", **options):
    from ssspy.bss import fdica

    spectrogram = np.ascontiguousarray(X.transpose(1, 0, 2))
    options |= {"permutation_alignment": False, "scale_restoration": False, "record_loss": False}
    return lambda: getattr(fdica, name)(**options)(spectrogram, n_iter=n_iter)


def ssspy_ip2(X, n_iter):
    return ssspy(X, n_iter, "AuxLaplaceFDICA", spatial_algorithm="IP2")


def ssspy_iva(X, n_iter, rule):
    from ssspy.bss.iva import AuxLaplaceIVA

    spectrogram = np.ascontiguousarray(X.transpose(1, 0, 2))
    options = {"spatial_algorithm": rule, "scale_restoration": False, "record_loss": False}
    return lambda: AuxLaplaceIVA(**options)(spectrogram, n_iter=n_iter)


def ssspy_ipa(X, n_iter):
    """Its ICA in each bin has no IPA."""
    return ssspy_iva(X, n_iter, "IPA")


def ssspy_gradient(X, n_iter):
    return ssspy(X, n_iter, "NaturalGradLaplaceFDICA")


def pyroomacoustics(X, n_iter):
    from pyroomacoustics.bss import auxiva

    spectrogram = np.ascontiguousarray(X.transpose(2, 0, 1))
    return lambda: auxiva(spectrogram, n_iter=n_iter, proj_back=False)


def ssspy_aligned(X):
    """AuxFDICA, projection back and the score aligner: from spectra to the talkers' spectra."""
    from ssspy.algorithm.permutation_alignment import score_based_permutation_solver
    from ssspy.bss.fdica import AuxLaplaceFDICA

    separator = AuxLaplaceFDICA(spatial_algorithm="IP", permutation_alignment=False, record_loss=False)
    Y = separator(np.ascontiguousarray(X.transpose(1, 0, 2), complex), n_iter=50).transpose(1, 0, 2)
    return score_based_permutation_solver(
        abs(Y) ** 2 / (abs(Y) ** 2).sum(1, keepdims=True), Y, global_iter=10
    )[1]


def ssspy_ilrma(X, n_iter, seed=0):
    from ssspy.bss.ilrma import GaussILRMA

    spectrogram = np.ascontiguousarray(X.transpose(1, 0, 2))
    return lambda: GaussILRMA(2, record_loss=False, rng=np.random.default_rng(seed))(
        spectrogram, n_iter=n_iter
    )


def pyroomacoustics_ilrma(X, n_iter):
    from pyroomacoustics.bss import ilrma

    spectrogram = np.ascontiguousarray(X.transpose(2, 0, 1))
    return lambda: ilrma(spectrogram, n_iter=n_iter)


def _torchiva(rule, X, n_iter, device, is_low_rank=False):
    # torchiva imports torchaudio for its neural models, which are not timed.
    for module in ("torchaudio", "torchaudio.transforms"):
        sys.modules.setdefault(module, mock.Mock())
    import torch
    import torchiva

    spectrogram = torch.asarray(np.ascontiguousarray(X.transpose(1, 0, 2)), device=device)
    model = torchiva.models.NMFModel() if is_low_rank else None
    separator = getattr(torchiva, rule)(n_iter=n_iter, n_src=X.shape[1], model=model, proj_back_mic=None).to(
        device
    )
    return torch.inference_mode()(lambda: separator(spectrogram))


def torchiva_ip(X, n_iter, device="cpu", is_low_rank=False):
    return _torchiva("AuxIVA_IP", X, n_iter, device, is_low_rank)


def torchiva_iss(X, n_iter, device="cpu", is_low_rank=False):
    return _torchiva("T_ISS", X, n_iter, device, is_low_rank)
