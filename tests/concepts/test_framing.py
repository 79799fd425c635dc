import functools

import numpy as np
import pytest
from PIL import Image, ImageColor, ImageOps

import xica
from tests.support.lessons import PROPERTIES, shapes
from xica._core.backends import to_numpy
from xica.concepts.appearance import appearance
from xica.concepts.borders import without_frame

SIZE_AND_PLACE = ("size", "place")


@functools.cache
def learnt(named, n_pairs=300, **options):
    lesson = shapes(named, n_pairs)
    return lesson, xica.learn_concepts(lesson.images, lesson.utterances, lesson.sample_rate, **options)


def padded(images, rows, columns, mode="constant"):
    return np.pad(images, ((0, 0), (rows, rows), (columns, columns), (0, 0)), mode)


@pytest.mark.parametrize("mode", ["constant", "edge"])
@pytest.mark.parametrize(("rows", "columns"), [(0, 11), (0, 40), (8, 0), (19, 0)])
def test_padding_changes_no_word(convert, rows, columns, mode):
    lesson, model = learnt(SIZE_AND_PLACE)
    assert lesson.accuracy(model.recall(convert(padded(lesson.test_images, rows, columns, mode)))) >= 0.97


def test_slides_method_sees_through_padding():
    lesson, model = learnt(("colour", "size"), 900, method="paper", n_attributes=2)
    plain, barred = (lesson.accuracy(model.recall(padded(lesson.test_images, rows, 0))) for rows in (0, 16))
    assert barred >= plain - 0.05 > 0.3


@pytest.mark.parametrize(
    ("size", "colour"), [((1280, 720), "white"), pytest.param((800, 800), "black", marks=pytest.mark.slow)]
)
def test_letterboxed_jpeg_files(tmp_path, size, colour):
    lesson, model = learnt(("colour", "size"))
    paths = [tmp_path / f"{number}.jpg" for number in range(20)]
    for path, image in zip(paths, lesson.test_images, strict=False):
        ImageOps.pad(Image.fromarray(image), size, color=colour).save(path)
    np.testing.assert_array_equal(model.recall(paths), model.recall(lesson.test_images[:20]))


def test_a_turned_camera_changes_no_size():
    lesson, model = learnt(("colour", "size"))
    assert lesson.accuracy(model.recall(np.rot90(lesson.test_images, axes=(1, 2)))) >= 0.97


def test_a_wider_view_is_refused_only_where_the_words_hang_on_it(convert):
    def wider(lesson):
        return convert(padded(lesson.test_images, 0, 48, "edge")[:, :, 28:-4])

    lesson, model = learnt(("colour", "shape"))
    assert lesson.accuracy(model.recall(wider(lesson))) >= 0.9
    lesson, model = learnt(SIZE_AND_PLACE)
    with pytest.raises(ValueError, match=r"images\[\d+\] has another aspect ratio.*1\.33 times as wide"):
        model.recall(wider(lesson))


def framed(images, width, colour, is_added):
    if is_added:
        return np.stack([ImageOps.expand(Image.fromarray(image), width, colour) for image in images])
    return framed(
        [np.array(ImageOps.crop(Image.fromarray(image), width)) for image in images], width, colour, True
    )


@pytest.mark.parametrize("is_added", [True, False])
@pytest.mark.parametrize(
    ("width", "colour"),
    [
        (2, "black"),
        *(
            pytest.param(*own, marks=pytest.mark.slow)
            for own in [(1, "white"), (3, "red"), ((2, 0, 0, 0), "black")]
        ),
    ],
)
def test_a_frame_changes_no_word(convert, width, colour, is_added):
    for named in (SIZE_AND_PLACE, ("colour", "size")):
        lesson, model = learnt(named)
        images = [*framed(lesson.test_images[:50], width, colour, is_added), *lesson.test_images[50:]]
        answers = to_numpy(model.recall([convert(image) for image in images]))
        np.testing.assert_array_equal(answers, model.recall(lesson.test_images))


def test_framed_jpeg_files_and_the_slides_method(tmp_path):
    lesson, model = learnt(("colour", "size"))
    paths = [tmp_path / f"{number}.jpg" for number in range(20)]
    for path, image in zip(paths, lesson.test_images, strict=False):
        ImageOps.expand(Image.fromarray(image).resize((640, 480)), 7).save(path)
    np.testing.assert_array_equal(model.recall(paths), model.recall(lesson.test_images[:20]))
    lesson, model = learnt(("colour", "size"), 900, method="paper", n_attributes=2)
    plain, black = (lesson.accuracy(model.recall(padded(lesson.test_images, n, n))) for n in (0, 2))
    assert black >= plain - 0.05


def test_framed_training_images_teach_as_much():
    lesson = shapes(("colour", "size"), 300)
    model = xica.learn_concepts(padded(lesson.images, 2, 2), lesson.utterances, lesson.sample_rate)
    assert lesson.accuracy(model.recall(lesson.test_images)) >= 0.97


@pytest.mark.parametrize("box", [np.s_[3:-3, 4:-4], np.s_[3:12, 6:-6]])
def test_a_large_or_long_object_is_no_frame(box):
    image = np.full((1, 48, 64, 3), 200, np.uint8)
    image[0][box] = 200, 0, 0
    np.testing.assert_array_equal(without_frame(appearance, None)(image), appearance(image))


def pictures_of_nothing():
    rng, paper = np.random.default_rng(0), np.full((48, 64, 3), [220.0, 216, 200])
    shade = np.add.outer(np.linspace(0.2, 0.5, 48), np.linspace(0, 0.5, 64))[..., None]
    noises = [rng.uniform(0, 255, paper.shape), paper + rng.normal(0, 5, paper.shape)]
    return np.uint8(
        [paper, paper * [1, 0, 0], paper * shade, *noises, paper * (rng.random((48, 64, 1)) < 0.01)]
    )


@pytest.mark.parametrize("options", [{}, {"n_pairs": 900, "method": "paper", "n_attributes": 2}])
def test_a_picture_of_nothing_has_no_words(convert, options):
    lesson, model = learnt(("colour", "size"), **options)
    for image in [*pictures_of_nothing(), *padded(pictures_of_nothing(), 2, 2)]:
        with pytest.raises(ValueError, match=r"images\[1\] shows no object"):
            model.recall([convert(lesson.test_images[0]), convert(image)])


def test_plain_swatches_have_words_if_they_were_learnt():
    lesson = shapes(("colour",), 120)
    colours = [ImageColor.getrgb(PROPERTIES["colour"][word]) for word in lesson.words]
    swatches = np.uint8(colours)[:, None, None, :] + np.zeros((24, 32, 1), np.uint8)
    model = xica.learn_concepts(swatches, lesson.utterances, lesson.sample_rate, n_attributes=1)
    assert lesson.words[model.recall(swatches)[:, 0]].tolist() == lesson.words.tolist()
