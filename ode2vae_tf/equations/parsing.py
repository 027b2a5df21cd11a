"""Reads typed equations. The text is never run: `ast` sees only operators and numbered words."""

import ast
import difflib
import math
import operator
import re
from typing import Any, NamedTuple

from ode2vae_tf.equations import naming
from ode2vae_tf.equations.expressions import Expression, call, in_order, number, symbol, terms_of
from ode2vae_tf.equations.functions import FUNCTIONS
from vae_zoo.core.errors import InputError

REST = "..."
MAX_LENGTH, _MAX_NESTING, _MAX_ORDER = 10_000, 200, 6
_LETTER = r"[^\W²³]"
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    rf"|(?P<name>`[^`]+`|(?!\d){_LETTER}+|\.\.\.|\u2026)(?P<primes>['\"\u2019\u2032\u2033]*)"
    r"|(?P<sign>\*\*|[<>]=?|[-+*/^(),=~:²³·\u00d7\u2212])|\S"
)
_STATEMENT = re.compile(r"#.*|((?:`[^`\n]*`|[^;#\n])+)")
_SIGNS = {"^": "**", "²": "**2", "³": "**3", "·": "*", "\u00d7": "*", "\u2212": "-"}
_RELATIONS = ("=", "~", "<", ">", ":")
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}
_SYNONYMS = {"ln": "log", "arctan": "atan", "pow": "power"}
_SHOWN = 60


class Token(NamedTuple):
    """`kind` is "number", "name" or "sign". `start` is its place in the statement."""

    kind: str
    word: str
    start: int


class Line(NamedTuple):
    """One statement.

    Attributes:
        relations: What stands between its `sides`: "=", "~", "<", "<<", or "<:=" for a wall.
    """

    source: str
    tokens: list[Token]
    relations: str = ""
    sides: tuple[Expression, ...] = ()

    def error(self, problem: str, at: int | str = 0) -> InputError:
        """Points at a place, or at the first use of a name."""
        if isinstance(at, str):
            at = next((token.start for token in self.tokens if token.word == at), 0)
        first = max(at - _SHOWN, 0)
        shown = "".join(one if one.isprintable() else " " for one in self.source)
        return InputError(
            f"--equations: {problem}\n    {shown[first : at + _SHOWN]}\n    {' ' * (at - first)}^"
        )


def parse(text: str) -> list[Line]:
    """Checks all that can be checked without the data."""
    if len(text) > MAX_LENGTH:
        raise InputError(
            f"--equations may have {MAX_LENGTH:,} characters, but it has {len(text):,}. Name a "
            "formula that is used more than once, as in r = sqrt(x^2 + y^2)."
        )
    lines = [_line(one.strip()) for one in _STATEMENT.findall(text) if one.strip()]
    if not any(token.word.endswith("'") for line in lines for token in line.tokens):
        raise InputError(
            "--equations needs a differential equation, such as x'' = -k*x, but it has no "
            "derivative. In a shell, put double quotes around it, so that its primes stay."
        )
    return lines


def _line(source: str) -> Line:
    line = Line(source, [])
    line.tokens.extend(_token(match, line) for match in _TOKEN.finditer(source))
    if leibniz := re.match(r"d\^?([2²]?)\s*(\w+)\s*/\s*dt", source):
        primes = "''" if leibniz[1] else "'"
        raise line.error(f"write a derivative with primes, as {leibniz[2]}{primes}.")
    is_wall = line.tokens[0].word == "if"
    groups: list[list[Token]] = [[]]
    relations: list[Token] = []
    for token in line.tokens[1:] if is_wall else line.tokens:
        if token.word in _RELATIONS:
            relations.append(token)
            groups.append([])
        else:
            groups[-1].append(token)
    form = "".join(token.word for token in relations)
    if form not in (("<:=", ">:=") if is_wall else ("=", "~", "<", ">", "<<", ">>")):
        raise line.error(
            "expected an equation (x' = -k*x), a start (k ~ 4), a bound (0 < k < 9) or a wall "
            "(if x < 0: x' = -e*x'). Separate statements with ';'.",
            relations[-1].start if relations else len(source),
        )
    ends = [*(token.start for token in relations), len(source)]
    sides = tuple(_Formula(line, *pair).read() for pair in zip(groups, ends, strict=True))
    for side, group in zip(sides, groups, strict=True):
        rests = [token.start for token in group if token.word == REST]
        is_last_term = form == "=" and group is groups[-1] and symbol(REST) in terms_of(side)
        if len(rests) > 1 or (rests and not is_last_term):
            raise line.error("... can only be added, once, to an equation's right side.", rests[-1])
    return line._replace(relations=form, sides=sides)


def _token(match: re.Match[str], line: Line) -> Token:
    word, start = match[0], match.start()
    if match["number"]:
        return Token("number", word, start)
    if match["sign"]:
        return Token("sign", word[0] if word[0] in "<>" else _SIGNS.get(word, word), start)
    if not match["name"]:
        raise line.error(
            f"{word!r} has no meaning here. A prime follows a name directly, and a column's name "
            "with other signs goes between backticks.",
            start,
        )
    order = sum(2 if prime in '"\u2033' else 1 for prime in match["primes"])
    if order > _MAX_ORDER:
        raise line.error(f"a derivative may have {_MAX_ORDER} primes, but this has {order}.", start)
    name = naming.identifier(match["name"]) if word[0] == "`" else naming.normalised(match["name"])
    if not name.isidentifier() and (name != REST or order):
        raise line.error(f"{word!r} cannot be a name.", start)
    return Token("name", name + "'" * order, start)


class _Formula:
    """One side of a statement, which ends at the place `end`."""

    def __init__(self, line: Line, tokens: list[Token], end: int) -> None:
        self._line, self._tokens, self._end = line, tokens, end
        words = [token.word if token.kind == "sign" else "a" for token in tokens]
        # Each token takes four characters, so that a place in the code tells the token.
        self._code = "".join(f"{word:4}" for word in words)

    def read(self) -> Expression:
        for before, token in zip(self._tokens, self._tokens[1:], strict=False):
            if token.kind != "sign" and (before.kind != "sign" or before.word == ")"):
                raise self._line.error(
                    f"an operator such as * is missing before {token.word}. If this is part of a "
                    "column's name, put the name between backticks.",
                    token.start,
                )
        try:
            tree = ast.parse(self._code, mode="eval")
        except SyntaxError as error:
            raise self._error(*self._explained(error)) from None
        except (RecursionError, MemoryError):
            raise self._error("this is nested too deeply.", 0) from None
        return self._converted(tree.body, 0)

    def _explained(self, error: SyntaxError) -> tuple[str, int]:
        column = error.offset - 1 if error.offset else len(self._code)
        if "nested" in error.msg:
            return "this is nested too deeply.", column
        if self._code.count("(") != self._code.count(")"):
            return "this bracket has no partner.", column
        return "expected a number, a name or a bracket here.", column

    def _error(self, problem: str, column: int) -> InputError:
        later = self._tokens[column // 4 :]
        return self._line.error(problem, later[0].start if later else self._end)

    def _converted(self, node: Any, depth: int) -> Expression:
        if depth > _MAX_NESTING:
            raise self._error(f"a formula may be {_MAX_NESTING} operations deep.", node.col_offset)
        match node:
            case ast.Name() | ast.Constant():
                found = self._leaf(node.col_offset)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                found = self._converted(operand, depth + 1)
                found = -found if isinstance(sign, ast.USub) else found
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                operands = (self._converted(one, depth + 1) for one in (left, right))
                found = _OPERATORS[type(sign)](*operands)
            case ast.Call(ast.Name(), arguments, []):
                name = self._function(node.func.col_offset, len(arguments))
                found = call(name, *(self._converted(one, depth + 1) for one in arguments))
            case ast.Call(function):
                raise self._error(
                    "a * is missing before this bracket.", (function.end_col_offset or 0) + 3
                )
            case _:
                raise self._error(
                    "expected one formula here. Decimals take a point, and ';' ends a statement.",
                    node.col_offset,
                )
        if not is_finite(found, *found.parts):
            raise self._error("this is no finite number.", node.col_offset)
        return found

    def _leaf(self, column: int) -> Expression:
        kind, word, _ = self._tokens[column // 4]
        if kind != "name":
            return number(float(word.lstrip("*")))
        return number(math.pi) if word in ("pi", "π") else symbol(word)

    def _function(self, column: int, count: int) -> str:
        word = self._tokens[column // 4].word
        name = _SYNONYMS.get(word, word)
        if name not in FUNCTIONS:
            close = difflib.get_close_matches(name.lower(), FUNCTIONS, 1)
            raise self._error(
                f"{word} is no function. "
                + (f"Did you mean {close[0]}? " if close else "")
                + f"There are {', '.join(FUNCTIONS)}. For a product, write {word}*(...). A "
                "state takes no (t), and its first value is fitted.",
                column,
            )
        if count != FUNCTIONS[name].num_operands:
            wanted = FUNCTIONS[name].num_operands
            raise self._error(f"{word} takes {wanted} value(s), but it has {count}.", column)
        return name


def is_finite(*nodes: Expression) -> bool:
    return all(math.isfinite(node.leaf) for node in nodes if node.kind == "number")


def extent(formula: Expression, named: dict[str, tuple[int, int]]) -> tuple[int, int]:
    """Returns its operands and its depth, once the `named` formulas are written out in it."""
    found: dict[Expression, tuple[int, int]] = {}
    for node in in_order([formula]):
        sizes, depths = zip(*(found[part] for part in node.parts or ()), (0, 0), strict=True)
        found[node] = (sum(sizes), max(depths) + 1) if node.parts else named.get(node.leaf, (1, 1))
    return found[formula]
