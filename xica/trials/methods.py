"""The methods that trials compare, with their options."""

import hashlib
import inspect
import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .._core.checks import check_choice, check_positive, check_whole
from .._core.loop import MAX_ITER
from ..separation import ica
from ..separation.estimate import Plan
from ..separation.models import MODELS
from ..separation.models.contrast import Contrast, checked_contrast
from ..separation.rules import RULES
from .checks import check_keys, check_label, listed
from .user import UserFunction, is_user_entry, named_function

_FUNCTIONS: dict[str, Any] = dict.fromkeys(["auto", *RULES], ica.auxica)
_FUNCTIONS |= {"fastica": ica.fastica, "natural_gradient": ica.natural_gradient}
SHARED_OPTIONS = ("contrast", "center", "max_iter", "tol")
_OPTIONS = (*SHARED_OPTIONS, "step_size")
_FORMS = ("function", "batched")


class Method(NamedTuple):
    """A call of `xica.auxica`, `xica.fastica` or `xica.natural_gradient`, with all defaults filled in."""

    name: str
    method: str
    contrast: str | Contrast
    center: bool | str
    max_iter: int
    tol: float
    step_size: float | None = None

    @property
    def plan(self) -> Plan:
        options = () if self.step_size is None else (self.step_size,)
        model = ica.source_model(self.contrast, self.method)
        return Plan(self.method, model, self.tol, self.max_iter, options)

    def describe(self) -> dict[str, Any]:
        if isinstance(self.contrast, Contrast):
            return self._asdict() | {"contrast": hashlib.sha256(self.contrast._fingerprint).hexdigest()}
        return self._asdict()


class UserMethod(NamedTuple):
    """A user's function from signals to demixing matrices. `center` applies when those are scored."""

    user: UserFunction
    center: bool | str

    @property
    def name(self) -> str:
        return self.user.name

    def describe(self) -> dict[str, Any]:
        return self.user.describe() | {"center": self.center}


type AnyMethod = Method | UserMethod


def checked_methods(entry: Any, shared: Mapping[str, Any], bits: int) -> Iterator[AnyMethod]:
    """One method for each combination of the entry's options. `shared` are those that it need not repeat."""
    given = entry if is_user_entry(entry) else {"method": entry}
    given = {"function": given} if callable(given) else dict(given)
    check_keys(given, ("method", "name", *_FORMS, *_OPTIONS), "a method")
    if any(form in given for form in _FORMS):
        center = _checked_center(given.pop("center", shared.get("center", "auto")))
        name, form, function = named_function("method", given, *_FORMS)
        yield UserMethod(UserFunction(name, function, form == "batched"), center)
        return
    if "method" not in given:
        raise ValueError(f'The key "method" is missing from {entry!r}.')
    method, name = given.pop("method"), given.pop("name", None)
    check_choice("method", method, _FUNCTIONS)
    parameters = inspect.signature(_FUNCTIONS[method]).parameters
    defaults = {key: parameters[key].default for key in _OPTIONS if key in parameters}
    check_keys(given, defaults, f"the options of {method}")
    grid = {key: listed(key, given[key]) for key in defaults if key in given}
    for values in itertools.product(*grid.values()):
        chosen = dict(zip(grid, values, strict=True))
        shown = {key: value for key, value in chosen.items() if name is None or len(grid[key]) > 1}
        label = _label(str(method) if name is None else check_label("method", name), shown)
        options = _checked_options(str(method), defaults | dict(shared) | chosen, bits)
        yield Method(label, str(method), **options)


def _label(name: str, options: Mapping[str, Any]) -> str:
    shown = (f"{key}={'own' if isinstance(value, Contrast) else value}" for key, value in options.items())
    return f"{name}({', '.join(shown)})" if options else name


def _checked_center(center: Any) -> bool | str:
    check_choice("center", center, ("auto", True, False))
    return "auto" if center == "auto" else bool(center)


def _checked_options(method: str, options: dict[str, Any], bits: int) -> dict[str, Any]:
    contrast, tol = options["contrast"], options["tol"]
    if not isinstance(contrast, Contrast):
        check_choice("contrast", contrast, MODELS)
    tol = ica.default_tol(bits, contrast, method) if tol is None else tol
    checked = {
        "contrast": checked_contrast(contrast) if isinstance(contrast, Contrast) else str(contrast),
        "center": _checked_center(options["center"]),
        "max_iter": check_whole("max_iter", options["max_iter"], 0, MAX_ITER),
        "tol": check_positive("tol", tol, or_zero=True),
    }
    if "step_size" in options:
        checked["step_size"] = check_positive("step_size", options["step_size"])
    return checked
