import matplotlib.image
import pytest

from xica.cli import main


def test_prints_the_table_and_keeps_an_earlier_figure(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "figure1.png").write_text("mine")
    main(["paper", "--trials", "5"])
    [row] = [line for line in capsys.readouterr().out.splitlines() if line.split()[:2] == ["sparse", "6"]]
    assert float(row.split()[6]) == pytest.approx(34, abs=4)
    assert (tmp_path / "figure1.png").read_text() == "mine"
    assert matplotlib.image.imread(tmp_path / "figure1-2.png").std() > 0
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "mine.png"], "exists.*--force"),
        (["-o", "missing/figure.png"], "folder is missing"),
        (["-o", "figure.doc"], "Unknown figure format"),
        (["--trials", "0"], "--trials must be"),
    ],
)
def test_mistakes_are_refused(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.png").write_text("mine")
    with pytest.raises(SystemExit, match=message):
        main(["paper", *arguments])
