"""How C++ spells a type, and which names it allows."""

from __future__ import annotations

from collections.abc import Container

from ..errors import DeclarationError
from .scalars import CHAR, SCALARS
from .tree import (
    Array,
    Columns,
    Counted,
    Enum,
    Growable,
    Matrix,
    Opaque,
    Pointer,
    Scalar,
    Span,
    Struct,
    Type,
    Vector,
    children,
)

_KEYWORD_TEXT = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t
    class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue
    decltype default delete do double dynamic_cast else enum explicit export extern false float for friend
    goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private
    protected public register reinterpret_cast requires return short signed sizeof static static_assert
    static_cast struct switch template this thread_local throw true try typedef typeid typename union
    unsigned using virtual void volatile wchar_t while xor xor_eq
"""
_KEYWORDS = frozenset(_KEYWORD_TEXT.split())
_MACROS = frozenset({"NULL", "EOF", "NAN", "INFINITY", "errno"})
_VIEWS = {Span: "span", Matrix: "matrix", Columns: "columns", Growable: "vector"}
_LIBRARY_HEADERS = {"Eigen::Quaternion": "Eigen/Geometry", "Eigen::": "Eigen/Core", "std::array": "array"}


def check_name(name: str, what: str) -> None:
    """Raises DeclarationError unless `name`, which is that of `what`, can be declared in C++."""
    if not name.isidentifier():
        raise DeclarationError(f"{what} cannot be declared in C++: {name!r} is not an identifier. Rename it.")
    if name in _KEYWORDS or name in _MACROS:
        kind = "keyword" if name in _KEYWORDS else "macro"
        raise DeclarationError(
            f"{what} cannot be declared in C++, where `{name}` is a {kind}. "
            f"Rename it, for example to `{name}_`."
        )


def header_for(type: Type) -> str | None:
    """The header, beyond <cuferry/kernel.h>, that declares the type's own name."""
    if isinstance(type, Scalar) and type.size == 2:
        return {"float": "cuda_fp16.h", "bfloat": "cuda_bf16.h"}.get(type.kind)
    if isinstance(type, Array) and type.name:
        return next((file for start, file in _LIBRARY_HEADERS.items() if type.name.startswith(start)), None)
    return None


def declare(type: Type, name: str = "", *, const: bool = False, hidden: Container[str] = ()) -> str:
    """The declaration of `name`, or the type alone. Types whose names are `hidden` are spelled from `::`."""
    match type:
        case Array() if header_for(type) is None:
            shape = type.shape if type.order == "C" else type.shape[::-1]
            inner = f"({name})" if name.startswith("*") else name
            return declare(type.element, inner + "".join(f"[{n}]" for n in shape), const=const, hidden=hidden)
        case Pointer() | Counted():
            inner = f"*{' const' if const else ''} {name}".rstrip()
            return declare(children(type)[0], inner, const=type.const, hidden=hidden)
        case Span() | Matrix() | Columns() | Growable():
            element = declare(type.element, const=type.const, hidden=hidden)
            base = f"cuferry::{_VIEWS[type.__class__]}<{element}>"
        case Scalar():
            base = type.name if type.name == CHAR.name else SCALARS[type.kind, type.size].name
        case Opaque():
            base = "void"
        case Array() | Struct() | Enum() | Vector():
            base = str(type)
    if base in hidden:
        base = f"::{base}"
    return f"{'const ' if const else ''}{base}{' ' if name[:1].isidentifier() else ''}{name}"
