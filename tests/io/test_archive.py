import warnings

import numpy as np

from xica._core.archive import read_archive, write_archive


def test_a_flipped_bit_is_reported_or_harmless(tmp_path):
    """Every bit of the large array's header, which is read before the checksum, and some of all the rest."""
    arrays = {"large": np.arange(3000.0).reshape(3, -1), "small": np.arange(3)}
    write_archive(path := tmp_path / "saved.npz", "Kind", 1, arrays, overwrite=False)
    whole = path.read_bytes()
    header = whole.index(b"\x93NUMPY", whole.index(b"large.npy"))
    bits = [*range(8 * header, 8 * (header + 80)), *range(0, 8 * header, 13), *range(-8 * 500, 0, 5)]
    messages = []
    for bit in bits:
        content = bytearray(whole)
        content[bit // 8] ^= 1 << bit % 8
        with path.open("r+b") as file:  # Truncating a file is slow.
            file.write(content)
        try:
            with warnings.catch_warnings(action="ignore"):
                np.testing.assert_equal(read_archive(path, "Kind", 1, arrays), arrays)
        except ValueError as error:
            messages.append(str(error))
    assert len(messages) > 8 * 80
    assert all("is damaged" in message for message in messages)
