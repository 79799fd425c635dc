"""Write docs/api.md from the docstrings: python docs/build_api.py"""

import enum
import inspect
import re
from pathlib import Path

import xica

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """\
# API reference

Signals are `(..., channels, samples)` and tables are `(..., samples, features)`. Leading axes are independent
problems. `python docs/build_api.py` writes this page from the docstrings."""
TOPICS = {
    "separation": "ICA, IVA and ILRMA",
    "audio": "Audio",
    "trials": "Trials",
    "correlation": "Canonical correlation",
    "mixtures": "Mixture models",
    "concepts": "Concept learning",
    "estimators": "scikit-learn and MNE",
    "metrics": "Metrics",
    "datasets": "Synthetic data",
    "plot": "Figures",
    "saved": "Saved results",
    "_core": "Shared types",
}


def public_objects():
    """Each function and class under its shortest name, functions first."""
    modules = [getattr(xica, name) for name in xica.__all__ if inspect.ismodule(getattr(xica, name))]
    names = {}
    for module in [xica, *modules]:
        for name in module.__all__:
            if callable(value := getattr(module, name)):
                names.setdefault(value, f"{module.__name__}.{name}")
    return {names[value]: value for value in sorted(names, key=inspect.isclass)}


def signature(function):
    """Without `self` and the annotations, which call every array `Any`."""
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare)).replace("'", '"')


def listing(body):
    """A numpydoc list of `name : shape` lines, each with an indented description or none."""
    items = []
    for head, description in re.findall(r"^(\S.*)((?:\n .*)*)", body, re.MULTILINE):
        names, _, kind = head.partition(" : ")
        item = f"- `{names}`" + (f" {kind}" if kind else "")
        items.append(f"{item}: {' '.join(description.split())}" if description else item)
    return "\n".join(items)


def markdown(docstring):
    text = inspect.cleandoc(docstring or "").replace("``", "`")
    summary, *sections = re.split(r"\n\n(.+)\n-{3,}\n", text)
    parts = [summary]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        parts += [f"**{title}**", f"```pycon\n{body}\n```" if title == "Examples" else listing(body)]
    return "\n\n".join(parts)


def members(cls):
    """A line for each method, property or enum value that xica itself defines."""
    if issubclass(cls, enum.Enum):
        notes = dict(re.findall(r'(\w+) = \d+\n +"""(.*?)"""', inspect.getsource(cls), re.DOTALL))
        for value in cls:
            yield f"{value.name} = {value.value}", notes.get(value.name)
        return
    own = {name: value for base in cls.__mro__[::-1] for name, value in vars(base).items()}
    for name, value in own.items():
        function = value.fget if isinstance(value, property) else value
        if name[0] != "_" and inspect.isfunction(function) and function.__module__.startswith("xica"):
            yield name + ("" if isinstance(value, property) else signature(function)), function.__doc__


def entry(name, value):
    yield f"### {name}"
    if inspect.isfunction(value) or "Parameters\n" in value.__doc__:  # Users construct no other class.
        call = re.sub(r", \*, _.*\)", ")", signature(value))  # Without private keywords.
        yield f"`{name}{call}`"
    yield markdown(value.__doc__)
    if inspect.isclass(value) and (found := list(members(value))):
        yield "**Members**"
        lines = (
            f"- `{head}`" + (f": {' '.join(markdown(note).split())}" if note else "") for head, note in found
        )
        yield "\n".join(lines)


def page():
    topics = {title: {} for title in TOPICS.values()}
    for name, value in public_objects().items():
        topics[TOPICS[value.__module__.split(".")[1]]][name] = value
    index, parts = ["| Topic | Names |", "|---|---|"], []
    for title, objects in topics.items():
        links = (f"[{name.rpartition('.')[2]}](#{name.replace('.', '').lower()})" for name in objects)
        index.append(f"| {title} | {', '.join(links)} |")
        parts += [f"## {title}", *(part for item in objects.items() for part in entry(*item))]
    return "\n\n".join([INTRODUCTION, "\n".join(index), *parts]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
