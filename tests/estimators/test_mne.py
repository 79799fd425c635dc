import numpy as np
import pytest

from tests.support.checks import mixture, worst_correlation
from xica.estimators import fit_mne

mne = pytest.importorskip("mne")
pytestmark = pytest.mark.filterwarnings("ignore:The data has not been high-pass filtered")
TRIAL = mixture(4, 6000, n_channels=6)


@pytest.fixture
def raw():
    """EEG in volts beside MEG in tesla."""
    info = mne.create_info(6, 100, ["eeg"] * 3 + ["mag"] * 3)
    return mne.io.RawArray(TRIAL.signals * np.repeat([1e-5, 1e-13], 3)[:, None], info)


def test_sources_apply_save_and_read(raw, tmp_path):
    ica = fit_mne(mne.preprocessing.ICA(4), raw)
    sources = ica.get_sources(raw).get_data()
    assert worst_correlation(sources, TRIAL.sources) > 0.995
    assert (ica.method, "_fit" in vars(ica)) == ("infomax", False)
    assert ica.fit_params["extended"]
    np.testing.assert_allclose(ica.apply(raw.copy()).get_data(), raw.get_data(), rtol=1e-6)

    ica.exclude = [int(np.argmax(abs(sources @ TRIAL.sources[0])))]
    ica.save(tmp_path / "test-ica.fif")
    cleaned = mne.preprocessing.read_ica(tmp_path / "test-ica.fif").apply(raw.copy()).get_data()
    assert abs(np.corrcoef(TRIAL.sources[0], cleaned)[0, 1:]).max() < 0.06


def test_bad_segments_stay_out_of_the_fit(raw):
    raw[:, 1000:1500] = (
        raw.get_data()[:, 1000:1500] * 100 * np.random.default_rng(0).standard_normal((6, 500))
    )
    raw.set_annotations(mne.Annotations(10, 5, "BAD"))
    ica = fit_mne(mne.preprocessing.ICA(4), raw, {"contrast": "logcosh"}, decim=2)
    assert ica.n_samples_ == 2750
    assert worst_correlation(ica.get_sources(raw).get_data()[:, 1500:], TRIAL.sources[:, 1500:]) > 0.99


def test_swapped_arguments_are_named(raw):
    with pytest.raises(TypeError, match=r"must be an mne\.preprocessing\.ICA, not RawArray"):
        fit_mne(raw, mne.preprocessing.ICA(4))


def test_epochs(raw):
    epochs = mne.make_fixed_length_epochs(raw, 2, preload=True)
    sources = fit_mne(mne.preprocessing.ICA(4), epochs).get_sources(epochs).get_data()
    assert worst_correlation(np.hstack(sources), TRIAL.sources) > 0.995


@pytest.mark.filterwarnings("ignore:Using n_components", "ignore::xica.RankWarning")
@pytest.mark.parametrize(("n_channels", "n_components", "rank"), [(16, 16, 15), (2, None, 1)])
def test_average_reference_loses_a_component_and_no_data(n_channels, n_components, rank):
    raw = mne.io.RawArray(mixture(n_channels, 5000).signals * 1e-5, mne.create_info(n_channels, 100, "eeg"))
    ica = fit_mne(mne.preprocessing.ICA(n_components), raw.set_eeg_reference())
    assert ica.n_components_ == len(ica.get_sources(raw).ch_names) == rank
    np.testing.assert_allclose(ica.apply(raw.copy()).get_data(), raw.get_data(), atol=1e-14)


def test_a_misspelt_option_leaves_the_ica_untouched(raw):
    ica = mne.preprocessing.ICA(4)
    with pytest.raises(TypeError, match="metod"):
        fit_mne(ica, raw, {"metod": "iss"})
    assert vars(ica) == vars(mne.preprocessing.ICA(4))


def test_glitches_stay_out_of_the_principal_components():
    trial = mixture(4, 6000)
    X = trial.signals * 1e-5
    X[1, 300:302] = 0.1
    ica = fit_mne(mne.preprocessing.ICA(), mne.io.RawArray(X, info := mne.create_info(4, 100, "eeg")))
    found = ica.get_sources(mne.io.RawArray(trial.signals * 1e-5, info)).get_data()
    assert worst_correlation(found, trial.sources) > 0.995
