"""Update rules: from the bound at W to the next W. Each is a file, and a line in a registry here."""

from ..._core.interfaces import Formula
from .auxica1 import auxica1
from .auxica2 import auxica2
from .fastica import fastica
from .ip2 import ip2
from .ipa import ipa
from .iss import iss
from .natural_gradient import natural_gradient

RULES: dict[str, Formula] = {
    "auxica1": auxica1,
    "auxica2": auxica2,
    "iss": iss,
    "ip2": ip2,
    "ipa": ipa,
}
"""``rule(xp, bound)`` gives a W that lowers the bound, and the gradient at the present one."""

BASELINES: dict[str, Formula] = {"fastica": fastica, "natural_gradient": natural_gradient}


def rule_for(method: str, n_sources: int) -> Formula:
    """For "auto", the fastest. With one source, there is only its scale to find."""
    if method == "auto" or (n_sources == 1 and method in RULES):
        return auxica2 if n_sources == 2 else auxica1
    return (RULES | BASELINES)[method]
