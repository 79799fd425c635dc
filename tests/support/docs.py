"""The Python examples in the README and the docs."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def examples(page):
    return re.findall(r"```py(?:thon)?\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def shown_output(page):
    """The words in its blocks of text, and in the comments after its calls of `print`."""
    pattern = r"^print\([^\n]*  # ([^\n]*)|^```text\n(.*?)```"
    shown = re.findall(pattern, (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    return " ".join(map("".join, shown)).split()


def few_trials(code):
    return re.sub(r"n_trials=[\d_*]+", "n_trials=20", code)
