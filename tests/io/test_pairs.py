import pytest

from xica.io.pairs import read_pairs

FILES = ["my cup.png", "bücher/#1.JPG", "#2.png", "white.wav", "a,b.flac", "clip.wma", "cup.xcf"]
PAIRS = [("my cup.png", "white.wav"), ("bücher/#1.JPG", "white.wav")]


@pytest.fixture
def read(tmp_path):
    (tmp_path / "bücher").mkdir()
    for name in FILES:
        (tmp_path / name).touch()

    def read(text, encoding="utf-8"):
        (tmp_path / "pairs.csv").write_bytes(text.encode(encoding))
        pairs = zip(*read_pairs(tmp_path / "pairs.csv"), strict=True)
        return [tuple(path.relative_to(tmp_path).as_posix() for path in pair) for pair in pairs]

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "my cup.png,white.wav\nbücher/#1.JPG,white.wav",
        "Image;Audio\r\nmy cup.png ; white.wav\r\n;\r\nbücher\\#1.JPG;white.wav;\r\n",
        "Pairs, 2024\n\nid\taudio\timage\n1\twhite.wav\tmy cup.png\n2\twhite.wav\tbücher/#1.JPG\nTotal\t2\n",
        '"my cup.png" white.wav\n# old.png white.wav\nbücher/#1.JPG white.wav\n',
    ],
)
def test_lists_as_people_save_them(read, text, encoding):
    assert read(text, encoding) == PAIRS


def test_accents_may_be_spelt_as_a_mac_does(read):
    assert read("my cup.png,white.wav\nbu\u0308cher/#1.JPG,white.wav") == PAIRS


def test_a_row_may_have_several_words_and_odd_names(read):
    assert read('#2.png,white.wav,"a,b.flac"') == [("#2.png", "white.wav"), ("#2.png", "a,b.flac")]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("my cup.png,", "line 2 needs one image"),
        (",white.wav", "line 2 needs one image"),
        ("my cup.png,#2.png,white.wav", "line 2 needs one image"),
        ("cup.xcf,clip.wma", "line 2 needs one image.*'cup.xcf'"),
        ("my cup.png,white.wav,clip.wma", "line 2 needs one image.*'clip.wma'"),
        ("my cup.png,black.wav", "line 2 names 'black.wav'.*not a file"),
    ],
)
def test_no_row_is_lost_silently(read, row, message):
    with pytest.raises(ValueError, match=message):
        read(f"my cup.png,white.wav\n{row}\nmy cup.png,white.wav")


@pytest.mark.parametrize("text", ["", "image,audio\n", "1,2\n3,4", 300 * "long "])
def test_list_without_pairs(read, text):
    with pytest.raises(ValueError, match="lists no pairs"):
        read(text)
