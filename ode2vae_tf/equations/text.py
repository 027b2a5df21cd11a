"""A formula in Python's syntax."""

from ode2vae_tf.equations.expressions import ONE, Expression, factors_of, product

_SUM, _PRODUCT, _POWER, _ATOM = range(4)


def text(formula: Expression, digits: int = 6) -> str:
    return _written(formula, digits)[0]


def _written(node: Expression, digits: int) -> tuple[str, int]:
    """Also returns how tightly the text binds."""

    def operand(part: Expression, least: int) -> str:
        written, binding = _written(part, digits)
        return written if binding >= least else f"({written})"

    if node.kind == "number":
        return f"{node.leaf:.{digits}g}", _SUM if node.leaf < 0 else _ATOM
    if node.kind == "symbol":
        return node.leaf, _ATOM
    if node.kind == "sum":
        first, *others = (operand(part, _SUM) for part in node.parts)
        signed = [f" - {one[1:]}" if one.startswith("-") else f" + {one}" for one in others]
        return first + "".join(signed), _SUM
    if node.kind == "product" or is_divisor(node):
        factors = factors_of(node)
        if factors[0].kind == "number" and factors[0].leaf < 0:
            return "-" + operand(product([-1.0, node]), _PRODUCT), _SUM
        lead = next((part for part in factors if not is_divisor(part)), ONE)
        rest = list(factors)
        if lead is not ONE:
            rest.remove(lead)
        return operand(lead, _PRODUCT) + "".join(
            f"/{operand(part.parts[0] ** -part.parts[1], _POWER)}"
            if is_divisor(part)
            else f"*{operand(part, _PRODUCT)}"
            for part in rest
        ), _PRODUCT
    if node.kind == "power":
        return "**".join(operand(part, _ATOM) for part in node.parts), _POWER
    return f"{node.kind}({', '.join(operand(part, _SUM) for part in node.parts)})", _ATOM


def is_divisor(node: Expression) -> bool:
    return node.kind == "power" and node.parts[1].kind == "number" and node.parts[1].leaf < 0
