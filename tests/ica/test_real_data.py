"""Real recordings, against Picard and published scores."""

import numpy as np
import pytest
import scipy.signal

import xica
from tests.conftest import PATHS
from tests.support.checks import RULES

FUSED = [path for path in PATHS if "fused" in path]
# Both recordings also hold plain noise: two components of the ECG, and the quietest bins.
pytestmark = pytest.mark.filterwarnings("ignore::xica.IdentifiabilityWarning")


@pytest.mark.parametrize("run", FUSED, indirect=True)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("method", ["auto", *RULES])
def test_foetal_ecg_reaches_picards_objective(run, data_dir, method, dtype):
    X = np.load(data_dir / "biosignals/foetal_ecg.npy").astype(dtype)
    assert run(X, method=method, contrast="logcosh").objective == pytest.approx(19.23696, abs=1e-4)


@pytest.mark.parametrize("run", FUSED, indirect=True)
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.filterwarnings("ignore::xica.ConvergenceWarning")
def test_live_recording_separates_bin_by_bin(run, data_dir, dtype):
    soundfile, bss_eval = pytest.importorskip("soundfile"), pytest.importorskip("fast_bss_eval.numpy")
    audio, truth = (soundfile.read(data_dir / f"scenes/live2{part}.flac")[0].T for part in ("", ".reference"))
    stft = scipy.signal.ShortTimeFFT.from_window("hann", 1, 4096, 3072)
    X, S = (stft.stft(signal).transpose(1, 0, 2) for signal in (audio, truth))
    assert len(X) == 2049

    Y = run(X.astype(dtype), contrast="laplace", center=False).project_back()
    is_swapped = np.sum(abs(Y[:, ::-1] - S) ** 2, axis=(1, 2)) < np.sum(abs(Y - S) ** 2, axis=(1, 2))
    Y = np.where(is_swapped[:, None, None], Y[:, ::-1], Y)
    separated = stft.istft(Y.transpose(1, 0, 2), k1=audio.shape[1])
    assert np.mean(bss_eval.sdr(truth, separated) - bss_eval.sdr(truth, audio[[0, 0]])) >= 15


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_rank_of_average_referenced_eeg_and_of_meg(data_dir, dtype):
    eeg, meg = (
        np.load(data_dir / f"biosignals/{name}.npy").astype(dtype) for name in ("eeglab32", "kit_meg157")
    )
    with pytest.warns(xica.RankWarning, match="rank 31"):
        xica.auxica(eeg - eeg.mean(axis=0), max_iter=0, tol=0)
    assert xica.auxica(meg, max_iter=0, tol=0).rank == 157


def test_fastica_agrees_with_scikit_learn(data_dir):
    decomposition = pytest.importorskip("sklearn.decomposition")
    X = np.load(data_dir / "biosignals/foetal_ecg.npy").astype(float)
    white = xica.fastica(X, max_iter=0, tol=0).sources
    theirs = decomposition.FastICA(whiten=False, w_init=np.eye(8), tol=1e-13, max_iter=5000).fit_transform(
        white.T
    )
    ours = xica.fastica(white, whiten=False, tol=1e-9, max_iter=5000)
    np.testing.assert_allclose(abs(ours.sources @ theirs / len(theirs)).max(axis=1), 1, atol=1e-6)
