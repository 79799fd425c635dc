import sys

import matplotlib.image
import pytest

import xica.cli.paper
from xica.cli import main


@pytest.mark.slow
def test_prints_the_table_and_keeps_an_earlier_figure(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "figure1.png").write_text("mine")
    main(["paper", "--trials", "5", "--backend", "numpy", "--folder", "scores"])
    [row] = [line for line in capsys.readouterr().out.splitlines() if line.split()[:2] == ["sparse", "6"]]
    assert float(row.split()[6]) == pytest.approx(34, abs=4)
    assert (tmp_path / "figure1.png").read_text() == "mine"
    assert matplotlib.image.imread(tmp_path / "figure1-2.png").std() > 0
    assert len(list(tmp_path.iterdir())) == 3
    assert len(xica.trials.read_trials("scores")) == 5 * 6 * 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "mine.png"], "exists.*--force"),
        (["-o", "missing/figure.png"], "folder is missing"),
        (["-o", "figure.doc"], "Unknown figure format"),
        (["--trials", "0"], "--trials must be"),
        (["--seed", "-1"], "seed must be"),
        (["--trials", "1e9"], "table for n_trials=1,000,000,000 needs .* GB.*--folder"),
    ],
)
def test_mistakes_are_refused(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.png").write_text("mine")
    with pytest.raises(SystemExit, match=message):
        main(["paper", *arguments])


@pytest.fixture
def sub_command(tmp_path, monkeypatch):
    (tmp_path / "echo.py").write_text(
        "def add_arguments(parser): parser.add_argument('--seed', type=int, default=7)\n"
        "def run(options): print(options.seed)\n"
    )
    monkeypatch.setattr(xica.cli.paper, "__path__", [*xica.cli.paper.__path__, str(tmp_path)])
    yield
    del sys.modules["xica.cli.paper.echo"], xica.cli.paper.echo


@pytest.mark.parametrize("option", [["--seed", "0"], ["--force"], ["--trials", "100"]])
def test_option_before_a_sub_command_is_refused(sub_command, capsys, option):
    with pytest.raises(SystemExit):
        main(["paper", *option, "echo"])
    assert f"{option[0]} comes before echo" in capsys.readouterr().err
    main(["paper", "echo", "--seed", "3"])
    assert capsys.readouterr().out == "3\n"
