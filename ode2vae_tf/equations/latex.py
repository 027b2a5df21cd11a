"""A formula in LaTeX. No name can become a command but that of a Greek letter."""

import re

from ode2vae_tf.equations.expressions import Expression, factors_of, product
from ode2vae_tf.equations.text import is_divisor

_GREEK = re.compile(
    "alpha|beta|[gG]amma|[dD]elta|epsilon|zeta|eta|[tT]heta|kappa|[lL]ambda|mu|nu|xi|rho|"
    "[sS]igma|tau|[pP]hi|chi|[pP]si|[oO]mega"
)
_NUMBER = re.compile(r"([\d.]+)(?:e\+?(-?)0*(\d+))?")
_SPECIAL = re.compile(r"[\\{}$&#^_%~<>`*\[\]]")


def latex(node: Expression) -> str:
    if node.kind == "number":
        return ("-" if node.leaf < 0 else "") + name(f"{abs(node.leaf):.6g}")
    if node.kind == "symbol":
        return name(node.leaf)
    if node.kind == "sum":
        return " + ".join(map(latex, node.parts)).replace("+ -", "- ")
    if node.kind == "product" or is_divisor(node):
        factors = factors_of(node)
        if factors[0].kind == "number" and factors[0].leaf < 0:
            return "-" + _factors([product([-1.0, node])])
        above = [part for part in factors if not is_divisor(part)]
        below = [part.parts[0] ** -part.parts[1] for part in factors if is_divisor(part)]
        if not below:
            return _factors(above)
        sides = [latex(product(side)) for side in (above, below)]
        return rf"\frac{{{sides[0]}}}{{{sides[1]}}}"
    operands = ", ".join(map(latex, node.parts))
    if node.kind == "power":
        base, exponent = node.parts
        return f"{{{_bracketed(base) if base.parts else latex(base)}}}^{{{latex(exponent)}}}"
    if node.kind == "sqrt":
        return rf"\sqrt{{{operands}}}"
    return rf"\operatorname{{{node.kind}}}\left({operands}\right)"


def name(word: str) -> str:
    """Also takes a rounded number, which stands in a formula as a name."""
    if number := _NUMBER.fullmatch(word):
        digits, sign, power = number.groups()
        return rf"{digits} \cdot 10^{{{sign}{power}}}" if power else digits
    if not (parts := re.fullmatch(r"([^\W\d_]+)_?(\d*)('*)", word)):
        return words(word)
    stem, index, primes = parts.groups()
    if _GREEK.fullmatch(stem):
        stem = f"\\{stem}"
    elif len(stem) > 1:
        stem = rf"\mathrm{{{stem}}}"
    return (f"{stem}_{{{index}}}" if index else stem) + primes


def words(text: str) -> str:
    """Renderers disagree on escapes within text, so such characters stand outside it, or go."""
    pieces = [rf"\text{{{_SPECIAL.sub(' ', piece)}}}" for piece in text.split("_")]
    return r"\_".join(pieces)


def _factors(parts: list[Expression]) -> str:
    written = [_bracketed(part) if part.kind == "sum" else latex(part) for part in parts]
    return written[0] + "".join(
        (r" \cdot " if one[0].isdigit() else r"\,") + one for one in written[1:]
    )


def _bracketed(node: Expression) -> str:
    return rf"\left({latex(node)}\right)"
