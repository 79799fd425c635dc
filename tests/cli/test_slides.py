import re

import matplotlib.image
import pytest

from xica.cli import main


@pytest.mark.parametrize("options", [["--centers", "6"], pytest.param([], marks=pytest.mark.slow)])
def test_bifurcation(tmp_path, monkeypatch, capsys, options):
    monkeypatch.chdir(tmp_path)
    main(["paper", "bifurcation", *options])
    text = capsys.readouterr().out
    critical, first = re.search(r"beta_c = (\S+)\n  splits at ([\d.]+)", text).groups()
    assert float(first) == pytest.approx(float(critical), abs=2e-4)
    laws = re.findall(r"deviation ([\d.]+); the law gives ([\d.]+)", text)
    assert [float(found) / float(law) for found, law in laws] == pytest.approx([1, 1], abs=0.02)
    assert matplotlib.image.imread("bifurcation.png").std() > 0


def test_nic(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    main(["paper", "nic", "--trials", "200"])
    text = capsys.readouterr().out
    rows = [[float(cell) for cell in line.split()] for line in re.findall(r"^ +2\.00 .*", text, re.MULTILINE)]
    assert [row[1] for row in rows] == [0.459, 1.073, 2.34]
    assert all(abs(bias - expected) < 3 * error for _, expected, bias, error in rows)
    assert text.count("undefined") == 3
    assert matplotlib.image.imread("nic.png").std() > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bifurcation", "-o", "mine.png"], "exists.*--force"),
        (["nic", "-o", "mine.png"], "exists.*--force"),
        (["bifurcation", "--centers", "1"], "--centers must be"),
        (["nic", "--samples", "0"], "--samples must be"),
    ],
)
def test_mistakes_are_refused(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.png").write_text("mine")
    with pytest.raises(SystemExit, match=message):
        main(["paper", *arguments])
