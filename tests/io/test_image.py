import numpy as np
import pytest
from PIL import Image, ImageOps

from xica.io.image import from_pillow, read_image

PIXELS = np.random.default_rng(0).integers(0, 256, (8, 12, 3), np.uint8)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_images_are_turned_upright(tmp_path, suffix, orientation):
    (tags := Image.Exif())[0x112] = orientation
    Image.fromarray(PIXELS).save(path := tmp_path / f"x.{suffix}", exif=tags)
    with Image.open(path) as file:
        np.testing.assert_array_equal(read_image(path), ImageOps.exif_transpose(file))


def test_a_tag_of_the_wrong_type_does_no_harm(tmp_path):
    tags = Image.Exif()
    tags[0x112], tags[0x10F] = 6, "Maker"
    mistyped = tags.tobytes().replace(b"\x01\x0f\x00\x02", b"\x01\x1a\x00\x02")  # A resolution, as text
    assert mistyped != tags.tobytes()
    Image.fromarray(PIXELS).save(tmp_path / "x.jpg", exif=mistyped)
    assert read_image(tmp_path / "x.jpg").shape == (12, 8, 3)


@pytest.mark.parametrize(("dtype", "white"), [("i4", 255), ("i4", 65535), ("u2", 65535)])
def test_grey_of_any_depth(dtype, white):
    image = Image.fromarray(PIXELS[..., 0].astype(dtype) * (white // 255))
    np.testing.assert_allclose(from_pillow(image), PIXELS[..., 0] / 255, atol=1e-6)
