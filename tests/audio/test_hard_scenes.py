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
        ("point5_4m2t", 14),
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


@pytest.mark.parametrize(("n_microphones", "pause_s"), [(2, 0), (4, 12)])
def test_a_still_talker_keeps_their_output_when_another_moves(scenes, n_microphones, pause_s):
    rng, time = np.random.default_rng(0), np.arange(80 * RATE) / RATE
    still, mover = (
        np.hstack([np.roll(x, rng.integers(RATE * 10)) for _ in range(8)])
        for x in scenes.pick_talkers(rng, 2)
    )
    dry = still, mover * (time < 40 - pause_s), mover * (time >= 40)
    images = np.array(scenes.render(dry, scenes.office(rng, n_microphones, 3)[0])[0])
    scene = scenes.assemble(rng, [images[0], images[1:].sum(axis=0)], images[:2, 0])
    errors = (xica.separate(scene.mix, RATE, n_sources=2).sources - scene.images[0]) ** 2
    assert len(set(errors.reshape(2, 4, -1).sum(axis=2).argmin(axis=0))) == 1
