import dataclasses
import doctest
import functools
import shutil

import numpy as np
import pytest
from sklearn.datasets import load_digits

import xica
from tests.support import lessons
from xica._core.backends import to_numpy
from xica.datasets import DIGIT_WORDS, Lesson, spoken_digits

needs_espeak = pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs the program espeak-ng")
COLOUR_AND_SHAPE = ("colour", "shape")
shapes = functools.cache(lessons.shapes)


def learn(lesson, **options):
    return xica.learn_concepts(lesson.images, lesson.utterances, lesson.sample_rate, **options)


def accuracy(lesson, **options):
    model = learn(lesson, **options)
    assert model.n_attributes == lesson.test_words.shape[1]
    return lesson.accuracy(model.recall(lesson.test_images))


def small_digits(share=1.0, **speech):
    return spoken_digits(share, n_train=5, n_test=1, size=(60, 80), seed=20, **speech)


def test_digits_with_recorded_speech(data_dir):
    takes = lessons.recorded_takes(data_dir / "digits")
    assert accuracy(small_digits(takes=takes, sample_rate=lessons.RECORDED_RATE)) >= 0.95


@needs_espeak
def test_thinned_digits_with_espeak():
    takes = lessons.espeak_takes(seed=20, n_takes=3)
    assert accuracy(small_digits(0.6, takes=takes, sample_rate=lessons.ESPEAK_RATE)) >= 0.95


@needs_espeak
def test_english_words_in_three_voices():
    speech = lessons.english_takes, lessons.ESPEAK_RATE
    assert accuracy(shapes(COLOUR_AND_SHAPE, 300, speech=speech)) >= 0.95


def test_real_handwriting_in_grey_with_recorded_speech(data_dir):
    takes, digits = lessons.recorded_takes(data_dir / "digits"), load_digits()
    images = np.pad(digits.images / 16, ((0, 0), (2, 2), (2, 2)))
    words = np.array(DIGIT_WORDS["shape"])[digits.target]
    utterances = [takes[word][number % 56] for number, word in enumerate(words[:1400])]
    lesson = Lesson(
        images[:1400], utterances, lessons.RECORDED_RATE, words, images[1400:], words[1400:, None]
    )
    assert accuracy(lesson) >= 0.85


@pytest.mark.parametrize(
    ("named", "n_pairs", "shares"),
    [
        (("shape",), 100, None),
        (("size", "place"), 150, None),
        pytest.param(("colour", "shape", "size"), 600, (0.6, 0.25, 0.15), marks=pytest.mark.slow),
        (("colour", "shape", "size", "place"), 800, None),
    ],
)
def test_attributes_are_counted_when_no_image_repeats(named, n_pairs, shares):
    assert accuracy(shapes(named, n_pairs, shares=shares)) >= 0.95


def test_each_word_is_found_once_in_its_own_attribute(convert):
    lesson = shapes(COLOUR_AND_SHAPE, 300)
    images, test_images = convert(np.stack(lesson.images)), convert(lesson.test_images)
    model = xica.learn_concepts(images, list(map(convert, lesson.utterances)), lesson.sample_rate)
    answers = model.recall(test_images)
    for array in (answers, model.attributes, model.correlations):
        assert (type(array), array.device) == (type(images), images.device)
    assert lesson.accuracy(answers) >= 0.97
    np.testing.assert_array_equal(model.recall(lesson.test_images, backend="numpy"), to_numpy(answers))
    said = [set(lesson.words[to_numpy(model.attributes) == k]) for k in range(model.n_attributes)]
    assert sorted(said, key=len) == [set(lessons.PROPERTIES[name]) for name in ("shape", "colour")]
    assert sorted(map(len, model.vocabulary)) == [4, 6]


def test_slides_method_learns_colour_and_size(convert):
    lesson = shapes(("colour", "size"), 900, size=(24, 32))
    images, test_images = convert(np.stack(lesson.images)), convert(lesson.test_images)
    model = xica.learn_concepts(images, lesson.utterances, lesson.sample_rate, n_attributes=2, method="paper")
    answers = model.recall(test_images)
    assert (type(answers), answers.device, answers.shape) == (type(images), images.device, (100, 2))
    assert lesson.accuracy(answers) >= 0.35  # Chance is 1 in 12.


def test_answers_are_the_stored_recordings():
    model = learn(lesson := shapes(COLOUR_AND_SHAPE, 300))
    [indices] = model.recall(lesson.test_images[0])
    for index, word in zip(indices, model.answer(lesson.test_images[0]), strict=True):
        np.testing.assert_array_equal(word.samples, lesson.utterances[index])
        assert not np.shares_memory(word.samples, lesson.utterances[index])
        assert word.sample_rate == lesson.sample_rate


@pytest.mark.parametrize("n_attributes", [2, 3])
def test_a_given_number_is_kept(n_attributes):
    lesson = shapes(COLOUR_AND_SHAPE, 300)
    assert learn(lesson, n_attributes=n_attributes).recall(lesson.test_images).shape == (100, n_attributes)


def test_too_small_a_number_is_reported():
    with pytest.warns(xica.ConceptWarning, match="explain only .* Check n_attributes"):
        learn(shapes(("colour", "shape", "size", "place"), 800, shares=None), n_attributes=1)


def test_wrong_pairs_and_noise_do_little_harm():
    lesson, generator = shapes(COLOUR_AND_SHAPE, 600), np.random.default_rng(0)
    images, utterances = list(lesson.images), list(lesson.utterances)
    images[:40], utterances[40:70] = images[-40:], generator.normal(size=(30, 4000))
    assert accuracy(dataclasses.replace(lesson, images=images, utterances=utterances)) >= 0.9


def test_a_word_that_names_nothing_is_left_out():
    lesson = shapes(COLOUR_AND_SHAPE, 300)
    filler = 12 * lessons.melody_takes("um")
    with pytest.warns(xica.ConceptWarning, match="24% of the utterances name nothing"):
        model = xica.learn_concepts(lesson.images + lesson.images[:96], lesson.utterances + filler, 11_025)
    assert (model.attributes[300:] == -1).all()
    assert lesson.accuracy(model.recall(lesson.test_images)) >= 0.95


def test_unrelated_pairs_are_reported():
    lesson = shapes(COLOUR_AND_SHAPE, 300)
    with pytest.raises(ValueError, match=r"Cannot tell the number.*no more than chance.*in order"):
        learn(dataclasses.replace(lesson, images=lesson.images[::-1]))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda x, y: (x, y[1:]), {}, "300 images and 299 utterances"),
        (lambda x, y: ([], []), {}, "images is empty"),
        (lambda x, y: (x[:5], y[:5]), {}, "5 pairs, and learning needs at least 12"),
        (lambda x, y: (x[:50], y[:50]), {}, "Cannot tell the number of attributes"),
        (lambda x, y: (x[:1] * 300, y), {}, "All images are alike"),
        (lambda x, y: (x, y[:1] * 300), {}, "All utterances are alike"),
        (lambda x, y: (x[:1] * 300_001, y[:1] * 300_001), {}, "the limit is 300,000"),
        (lambda x, y: (x, y), {"n_attributes": 6}, "only 10 words, and each attribute needs two"),
        (lambda x, y: (x, y), {"n_attributes": 0}, "n_attributes must be"),
        (lambda x, y: (x, y), {"method": "slides"}, "Unknown method"),
        (lambda x, y: (x, y), {"method": "paper"}, "cannot find the number of attributes"),
        (lambda x, y: (x[:200], y[:200]), {"method": "paper", "n_attributes": 2}, "more than 270 pairs"),
        (
            lambda x, y: ([*x[:7], x[7][..., 0], *x[8:]], y),
            {"method": "paper", "n_attributes": 2},
            r"images\[7\] is grey",
        ),
    ],
)
def test_mistakes_are_named(change, options, message):
    lesson = shapes(COLOUR_AND_SHAPE, 300)
    with pytest.raises(ValueError, match=message):
        xica.learn_concepts(*change(lesson.images, lesson.utterances), lesson.sample_rate, **options)


def test_docstring_example():
    assert doctest.testmod(xica.concepts.api) == (0, 4)
