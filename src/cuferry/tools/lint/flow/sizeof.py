"""What a `sizeof` measures. libclang gives its value but not always its type, so its text is read too."""

import re
from collections.abc import Callable

from cuferry.tools.lint.flow.polynomials import Number, SizeOf
from cuferry.tools.lint.source.tree import Kind, Node

_SIZEOF = re.compile(r"sizeof\s*(\((?:[^()]|\([^()]*\))*\)|[\w*\[\].>-]+)")
_NUMBER_TYPE = re.compile(r"\((\s*(const|unsigned|signed|char|short|int|long|float|double|bool)\b)+\s*\)")


def read_sizeof(node: Node, peek: Callable[[Node], Number]) -> SizeOf:
    """`peek` gives an integer expression's value without its effects."""
    size = node.constant
    written = _SIZEOF.match(node.spelled())
    inside = written[1] if written else ""
    last = node.children[-1] if node.children else None
    kind, of_pointer = None, bool(re.search(r"\*\s*(const\s*)?\)$", inside))
    operand = None
    if last and not of_pointer:
        is_operand = last.is_expression and (last.kind == Kind.PAREN_EXPR or not inside.startswith("("))
        if is_operand and last.is_array_parameter:
            of_pointer = True
        elif (is_operand or last.kind == Kind.TYPE_REF) and last.type.size == size:
            kind, of_pointer = last.type, last.type.is_pointer
            operand = peek(last) if is_operand and kind.is_integer else None
    return SizeOf(
        size,
        in_bytes=size != 1,
        text=" ".join(written[0].split()) if written else node.text,
        type=kind,
        of_pointer=of_pointer,
        of_number=kind.is_number if kind else bool(_NUMBER_TYPE.fullmatch(inside)),
        operand=operand,
    )
