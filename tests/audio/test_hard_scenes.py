"""Real speech in the rooms of benchmarks/hard_scenes.py, with nothing told."""

import importlib

import numpy as np
import pytest

import xica
from tests.support.docs import ROOT

pytestmark = pytest.mark.slow
RATE = 16_000


@pytest.fixture
def scenes(data_dir, monkeypatch):
    pytest.importorskip("pyroomacoustics")
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("hard_scenes")


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("spare_4m1t", 0),
        ("spare_6m2t", 19.5),
        ("diffuse5_4m2t", 11),
        ("point5_4m2t", 15.5),
        ("short_4m2t", 10.5),
        ("enhance_point_4m1t", 15),
        ("walk_4m2t", 10),
        ("offset_4m2t", 22),
        ("drift_4m2t", 21),
    ],
)
def test_talkers_come_back_whole_told_or_not(scenes, name, least):
    scene = scenes.make(name, 1)
    found = xica.separate(scene.mix, RATE)
    assert scenes.gain(found.sources, scene.mix[0], scene.images) > least
    assert found.drift_ppm.any() == name.startswith("drift")
    np.testing.assert_array_equal(
        xica.separate(scene.mix, RATE, n_sources=len(scene.images)).sources, found.sources
    )


def test_a_conversation_on_two_recorders_comes_loudest_first(scenes):
    scene = scenes.make("talk_drift_4m3t", 1)
    sources = xica.separate(scene.mix, RATE).sources
    assert scenes.gain(sources, scene.mix[0], scene.images) > 22
    assert np.all(np.diff(sources.std(axis=1)) < 0)


def test_echo_is_removed(scenes):
    scene = scenes.make("rt600_4m2t", 1)
    assert (
        scenes.gain(xica.separate(scene.mix, RATE, dereverberate=True).sources, scene.mix[0], scene.early)
        > 16.5
    )


def test_a_stream_keeps_talkers_apart_through_their_turns(scenes):
    scene, last = scenes.make("talk_4m3t"), slice(-40 * RATE, None)
    separator = xica.StreamSeparator(4, RATE, 3)
    sources = np.hstack([separator.process(scene.mix), separator.flush()])
    assert scenes.gain(sources[:, last], scene.mix[0, last], scene.images[:, last]) > 14


@pytest.mark.parametrize(("seed", "n_microphones", "pause_s"), [(28, 2, 0), (3, 2, 12), (5, 4, 12)])
def test_a_still_talker_keeps_their_output_when_another_moves(scenes, seed, n_microphones, pause_s):
    """In the first layout, the one who moves ends up in nearly the other's direction."""
    office, rng, time = (
        importlib.import_module("scenes"),
        np.random.default_rng([7, seed]),
        np.arange(640_000) / 8000,
    )
    still, mover = (
        np.hstack([np.roll(x / x.std(), rng.integers(80_000)) for _ in range(8)])
        for x in rng.permutation(office.talkers())[:2, ::2]
    )
    taps = office.office(rng.permutation(scenes.OFFICE_POSITIONS)[:3], 4 + 2 * np.arange(n_microphones))[
        ..., ::2
    ]
    taps, moment = taps / np.linalg.norm(taps[:, :1], axis=-1, keepdims=True), rng.uniform(25, 55)
    images = np.array(
        scenes.render((still, mover * (time < moment - pause_s), mover * (time >= moment)), taps)[0]
    )
    audio = images.sum(axis=0)
    audio += 0.01 * audio.std() * rng.standard_normal(audio.shape)
    errors = (xica.separate(audio.astype("float32"), 8000, n_sources=2).sources - images[0, 0]) ** 2
    assert len(set(errors.reshape(2, 4, -1).sum(axis=2).argmin(axis=0))) == 1
