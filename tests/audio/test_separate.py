import numpy as np
import pytest
import scipy.signal

import xica
from tests.support.audio import RATE, improvement, recorded, scene, total, worst_snr
from xica._core.backends import to_numpy


@pytest.mark.parametrize(
    ("name", "least"),
    [("live2", 19), ("office2", 21.6), ("office3", 17.5), ("office4", 14.7), ("office2_mics4", 24.5)],
)
def test_real_scenes(data_dir, name, least):
    audio, references = recorded(data_dir, name)
    sources = xica.separate(data_dir / f"scenes/{name}.flac").sources
    assert improvement(sources, references, audio[0]) > least


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_on_every_kind_of_array(run, count, dtype):
    audio, images = scene(count)
    given = run.convert(audio.astype(dtype))
    result = xica.separate(given, RATE, window_ms=128, kernels=run.kernels)
    for array in (result.sources, result.residual, result.offset_s, result.drift_ppm):
        assert (type(array), array.device, array.dtype) == (type(given), given.device, given.dtype)
    assert worst_snr(to_numpy(result.sources), images[:, 0]) > 14
    np.testing.assert_allclose(total(result), audio[0], atol=1e-6 if dtype == "float32" else 1e-12)


def test_host_audio_on_the_gpu(cupy):
    audio, images = scene()
    assert worst_snr(xica.separate(audio, RATE, backend="cupy").sources, images[:, 0]) > 14


@pytest.mark.parametrize("method", ["auxiva", "ilrma"])
def test_joint_methods(method):
    audio, images = scene()
    assert worst_snr(xica.separate(audio, RATE, method=method).sources, images[:, 0]) > 12


def test_images_at_all_microphones():
    audio, images = scene(3)
    everywhere = xica.separate(audio, RATE, reference="all")
    np.testing.assert_allclose(total(everywhere), audio, atol=1e-6)
    assert worst_snr(everywhere.sources.reshape(3, -1), images.reshape(3, -1)) > 12
    last = xica.separate(audio, RATE, reference=2).sources
    assert worst_snr(last, images[:, 2]) > 12


@pytest.mark.parametrize(
    ("count", "n_microphones"), [(1, 2), (2, 4), pytest.param(2, 12, marks=pytest.mark.slow), (6, 6)]
)
def test_other_counts(count, n_microphones):
    audio, images = scene(count, 12, n_microphones)
    sources = xica.separate(audio, RATE, n_sources=count, window_ms=96, kernels="reference").sources
    assert worst_snr(sources, images[:, 0]) > 10


def test_loudest_comes_first():
    images = scene().images
    for gains in ([1, 3], [3, 1]):
        sources = xica.separate(np.tensordot(gains, images, 1), RATE).sources
        assert sources[0].std() > 2 * sources[1].std()


@pytest.mark.parametrize(("dtype", "level"), [("f4", 1e-25), ("f4", 1e25), ("f8", 1e-200), ("f8", 1e200)])
def test_any_level(dtype, level):
    audio = scene().audio.astype(dtype)
    assert (
        worst_snr(xica.separate(audio * level, RATE).sources / level, xica.separate(audio, RATE).sources) > 40
    )


def test_integers_and_lists():
    audio, images = scene()
    samples = (audio * 20_000).astype("int16")
    for given in (samples, samples.tolist()):
        assert worst_snr(xica.separate(given, RATE).sources / 20_000, images[:, 0]) > 14


@pytest.mark.parametrize("method", ["auto", "auxiva", "ilrma"])
@pytest.mark.parametrize("extra", ["dead", "copy"])
def test_a_microphone_that_adds_nothing(method, extra):
    audio, images = scene()
    audio = np.vstack([0 * audio[0], *audio] if extra == "dead" else [*audio, 0.7 * audio[0]])
    with pytest.warns(xica.RankWarning, match="Only 2 of the 3"):
        result = xica.separate(audio, RATE, method=method)
    assert result.reference == (int(extra == "dead"),) * 2
    assert worst_snr(result.sources, images[:, 0]) > 12


def test_a_microphone_that_gives_only_hiss():
    audio, images = scene()
    hiss = 1e-5 * np.random.default_rng(0).standard_normal(audio.shape[1])
    with pytest.warns(xica.RankWarning, match="Only 2 of the 3"):
        assert worst_snr(xica.separate(np.vstack([hiss, *audio]), RATE).sources, images[:, 0]) > 14


def test_a_talker_whom_the_first_microphone_hardly_hears_is_not_lost():
    images = scene().images * np.array([[1, 0.01], [0.01, 1]])[..., None]
    result = xica.separate(images.sum(axis=0), RATE)
    assert sorted(result.reference) == [0, 1]
    assert worst_snr(result.sources, images[[0, 1], [0, 1]]) > 14
    everywhere = xica.separate(images.sum(axis=0), RATE, reference="all")
    np.testing.assert_allclose(result.residual, everywhere.residual[result.reference[0]], atol=1e-6)


@pytest.mark.parametrize("offset", [0.003, 0.3])
def test_an_offset_goes_to_the_residual(convert, offset):
    audio, images = scene()
    audio += np.float32([[offset], [-offset / 3]])
    result = xica.separate(convert(audio), RATE, reference="all")
    np.testing.assert_allclose(total(result), audio, atol=1e-6)
    assert worst_snr(to_numpy(result.sources)[:, 0], images[:, 0]) > 14


def test_dual_mono_comes_back_as_it_is():
    audio = scene().audio[[0, 0]]
    with pytest.warns(xica.RankWarning, match="dual mono"):
        sources = xica.separate(audio, RATE, n_sources=2).sources
    np.testing.assert_allclose(sources, [audio[0], 0 * audio[0]], atol=1e-3)


def test_band_limited_audio():
    audio, images = (scipy.signal.resample(x.astype(float), 6 * x.shape[-1], axis=-1) for x in scene())
    assert worst_snr(xica.separate(audio, 6 * RATE).sources, images[:, 0]) > 14


def test_digital_silence_stays_silent():
    audio, images = (np.insert(x, [24_000] * 80_000, 0, axis=-1) for x in scene())
    sources = xica.separate(audio, RATE).sources
    assert worst_snr(sources, images[:, 0]) > 12
    assert not sources[:, 30_000:98_000].any()


def test_a_file_for_each_microphone(tmp_path):
    soundfile = pytest.importorskip("soundfile")
    audio = scene().audio
    paths = [tmp_path / "left.wav", tmp_path / "right.aiff"]
    for path, channel in zip(paths, audio, strict=True):
        soundfile.write(path, channel, RATE, "FLOAT")
    np.testing.assert_array_equal(xica.separate(paths).sources, xica.separate(audio, RATE).sources)
    with pytest.raises(ValueError, match="8000 Hz, not 16000"):
        xica.separate(paths, 16000)


def with_nan(audio):
    audio = np.tile(audio, 10)
    audio[1, 400_000] = np.nan
    return audio


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda x: x[0], {}, "mono"),
        (lambda x: x[:1], {}, "mono"),
        (lambda x: x[:1].T, {}, r"audio\.T"),
        (lambda x: x.T, {}, r"audio\.T"),
        (lambda x: x[None], {}, "one recording"),
        (lambda x: x[:, :800], {}, "too short"),
        (lambda x: x, {"window_ms": 4000}, "too short.*window of 4000 ms"),
        (lambda x: 0 * x, {}, "no sound"),
        (lambda x: 0 * x + 0.25, {}, "no sound"),
        (lambda x: x * (np.arange(x.shape[1]) == 5000), {}, "too little sound"),
        (with_nan, {}, "NaN at channel 1, sample 400000"),
        (lambda x: np.tile(x, (40, 1)), {"n_sources": 2}, "limit is 64"),
        (lambda x: x * [[0], [1]], {"reference": 0}, "Microphone 0 of audio is silent"),
        (lambda x: x, {"n_sources": 17}, "from 1 to 16"),
        (lambda x: x, {"synchronise": "no"}, "Unknown synchronise"),
        (lambda x: x, {"dereverberate": "no"}, "Unknown dereverberate"),
        (lambda x: x, {"n_sources": 0}, "number of sources"),
        (lambda x: x, {"reference": 2}, "reference must be"),
        (lambda x: x, {"method": "nmf"}, "Unknown method"),
        (lambda x: x, {"sample_rate": None}, "sample rate"),
        (lambda x: x, {"sample_rate": -1}, "sample_rate must be"),
    ],
)
def test_mistakes_are_named(change, options, message):
    with pytest.raises(ValueError, match=message):
        xica.separate(change(scene().audio), **{"sample_rate": RATE} | options)
