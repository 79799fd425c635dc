"""The Python examples in the README and the docs."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def examples(page):
    return re.findall(r"```py(?:thon)?\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def few_trials(code):
    return re.sub(r"n_trials=[\d_*]+", "n_trials=20", code)
