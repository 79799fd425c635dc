import functools

import numpy as np
import pytest
from PIL import Image, ImageOps

import xica
from tests.support.lessons import shapes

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


@pytest.mark.parametrize(("size", "colour"), [((800, 800), "black"), ((1280, 720), "white")])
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
