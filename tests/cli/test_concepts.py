import functools
import shutil

import matplotlib.image
import numpy as np
import pytest
import soundfile
from PIL import Image

from tests.support.lessons import shapes
from xica.cli import main
from xica.datasets import spoken_digits

LESSON = shapes(("colour", "size"), 150, n_tests=2)


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("private"), ["image,audio"]
    for number, (image, wave, word) in enumerate(
        zip(LESSON.images, LESSON.utterances, LESSON.words, strict=True)
    ):
        (folder / word).mkdir(exist_ok=True)
        scale = 1 + number % 3
        Image.fromarray(image).resize((64 * scale, 48 * scale)).save(folder / f"{number}.jpg", quality=90)
        soundfile.write(folder / word / f"{number}.wav", wave, LESSON.sample_rate)
        rows.append(f"{number}.jpg,{word}/{number}.wav")
    (folder / "pairs.csv").write_text("\n".join(rows))
    main(["concepts", "learn", str(folder / "pairs.csv"), "-o", str(folder / "model.npz")])
    return folder


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_learn_reports_and_overwrites_nothing(collection, tmp_path, capsys):
    command = ["concepts", "learn", str(collection / "pairs.csv")]
    main(command)
    printed, model = capsys.readouterr().out, (tmp_path / "pairs_concepts.npz").read_bytes()
    assert "150 pairs of 150 images" in printed
    assert printed.count("Attribute") == 2
    assert "private".encode("utf-32-le") not in model
    with pytest.raises(SystemExit, match=r"exists.*--force"):
        main(command)
    with pytest.raises(SystemExit, match="is an input"):
        main([*command, "--force", "-o", str(collection / "0.jpg")])


def test_recall_names_and_writes_the_words(collection, tmp_path, capsys):
    names = ["new.png", "new.bmp"]
    for name, image in zip(names, LESSON.test_images, strict=True):
        Image.fromarray(image).save(name)
    main(command := ["concepts", "recall", str(collection / "model.npz"), *names, "-o", "said"])
    for number, line in enumerate(capsys.readouterr().out.splitlines()[:2]):
        files = line.removeprefix(f"{names[number]}: ").split(", ")
        assert {file.split("/")[0] for file in files} == set(LESSON.test_words[number])
        for k, file in enumerate(files):
            written = soundfile.read(f"said/{number + 1}-new-{k + 1}.wav")
            np.testing.assert_equal(written, soundfile.read(collection / file))
    with pytest.raises(SystemExit, match=r"exists.*--force"):
        main(command)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda image, word: image.write_text("text"), r"Cannot read .*7\.jpg as an image"),
        (lambda image, word: image.unlink(), r"line 9 names '7\.jpg'"),
        (lambda image, word: word.write_text("text"), r"Cannot read .*7\.wav as audio"),
        (lambda image, word: soundfile.write(word, np.zeros(8000), 44_100), r"7\.wav is silent"),
        (lambda image, word: soundfile.write(word, np.ones(0), 8000), r"7\.wav is too short"),
    ],
)
def test_bad_file_is_named_and_nothing_is_written(collection, tmp_path, spoil, message):
    folder = shutil.copytree(collection, tmp_path / "copy")
    spoil(folder / "7.jpg", folder / LESSON.words[7] / "7.wav")
    with pytest.raises(SystemExit, match=message):
        main(["concepts", "learn", "copy/pairs.csv"])
    assert list(tmp_path.iterdir()) == [folder]


@pytest.fixture
def printed_by(monkeypatch, capsys):
    def run(command):
        small = functools.partial(spoken_digits, n_train=5, n_test=1, size=(60, 80))
        monkeypatch.setattr(f"xica.cli.paper.{command}.spoken_digits", small)
        main(["paper", command])
        assert matplotlib.image.imread(f"{command}.png").std() > 0
        return capsys.readouterr().out.splitlines()

    return run


def test_correlations_stop_near_one_over_root_three(printed_by):
    largest = [float(value) for value in printed_by("correlations")[0].split()[2:]]
    assert largest[:3] == pytest.approx([3**-0.5] * 3, abs=0.08)


@pytest.mark.slow
def test_em_helps_and_the_default_helps_more(printed_by):
    rows = [line.split() for line in printed_by("accuracy")]
    before, after, default = (float(row[-1]) for row in rows if row[-5:-4] == ["1"])
    assert before + 10 < after < 95 <= default
