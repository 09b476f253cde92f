"""Priors as they are typed on the command line: polya-tree, or dp-mixture(discount=0.2)."""

import ast
import importlib
from typing import TYPE_CHECKING, Any

import stickbreak

if TYPE_CHECKING:
    from stickbreak.model import Prior

PRIORS = {
    "auto": "Auto",
    "dp-mixture": "DPMixture",
    "dirichlet-process": "DirichletProcess",
    "polya-tree": "PolyaTree",
    "adaptive-polya-tree": "AdaptivePolyaTree",
    "exponential-family": "ExponentialFamily",
    "bernstein": "Bernstein",
}


def parse_prior(text: str) -> "Prior":
    """The prior that `text` names. It is parsed, never run.

    Arguments are numbers, words, lists, or calls that make a distribution: norm(0, 1).
    """
    name, bracket, arguments = text.partition("(")
    spelling = name.strip().lower().replace("_", "").replace("-", "")
    known = [each for each in PRIORS.values() if each.lower() == spelling]
    if not known:
        raise ValueError(f"There is no prior {name!r}. Choose from {', '.join(PRIORS)}.")
    try:
        call = ast.parse(f"prior({arguments if bracket else ')'}", mode="eval").body
    except SyntaxError:
        call = ast.Constant(None)
    if not isinstance(call, ast.Call):
        raise ValueError(f"Can't read the prior {text!r}. Write it as 'dp-mixture(discount=0.2)'.")
    prior: Prior = _call(getattr(stickbreak, known[0]), call)
    return prior


def _call(function: Any, call: ast.Call) -> Any:
    keywords = {str(keyword.arg): _value(keyword.value) for keyword in call.keywords}
    return function(*map(_value, call.args), **keywords)


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.Name):
        return float("inf") if node.id == "inf" else node.id
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        return _call(_family(node.func.id), node)
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise ValueError(
            f"Can't read {ast.unparse(node)!r} in the prior. Give a number, a word, a list "
            "or a distribution such as norm(0, 1)."
        ) from None


def _family(name: str) -> Any:
    if name == "NormalInverseGamma":
        return getattr(stickbreak, name)
    stats = importlib.import_module("scipy.stats")
    family = getattr(stats, name, None)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise ValueError(f"{name!r} is not a distribution of scipy.stats, such as norm or gamma.")
    return family
