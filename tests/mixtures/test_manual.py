import doctest
import re
from pathlib import Path

import numpy as np
import pytest

import xica


@pytest.mark.parametrize("page", ["cca.md", "regression.md", "rbbm.md"])
def test_examples_print_what_they_say(page, capsys):
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    code = "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    exec(code, {})
    shown = re.findall(r"^print\([^\n]*  # ([^\n]*)|^```text\n(.*?)```", text, re.MULTILINE | re.DOTALL)
    assert capsys.readouterr().out.split() == " ".join(map("".join, shown)).split() != []


@pytest.mark.parametrize(
    "module", [xica.correlation.api, xica.mixtures.regression.api, xica.mixtures.radial.api]
)
def test_docstring_examples(module):
    outcome = doctest.testmod(module)
    assert outcome.attempted > 0
    assert outcome.failed == 0


def test_bifurcation_plot_has_a_dot_for_each_cluster():
    path = xica.rbbm_path([[0, -1], [0, 1]], 4, [0.1, 20], split_tol=10)
    [dots] = xica.plot.bifurcation(path, feature=1).axes[0].collections
    np.testing.assert_allclose(sorted(dots.get_offsets().tolist()), [[0.1, 0], [20, -1], [20, 1]], atol=1e-9)
