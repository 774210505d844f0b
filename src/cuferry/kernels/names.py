"""Matching what a user typed to the names of C++."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Iterable

from ..errors import UnknownNameError
from ..reflect.mangling import Name

# Only for hints: a template that nothing instantiates leaves no trace in compiled code.
_TEMPLATE = re.compile(r"template\s*<[^{;]*?__global__[^{;]*?\b(?!__)(\w+)\s*\(")
_UNDECLARED = (
    r"(?:identifier|member|named) .{0}\b|\b{0}. (?:was not declared|is not a member|has not been)|"
    r"must be a class or namespace name"
)


def same_name(left: str, right: str) -> bool:
    return _squeezed(left) == _squeezed(right)


def host_name(name: str) -> str:
    """One spelling for a struct and for the view that `cuferry gen` wrote for it."""
    view = re.fullmatch(r"cuferry::view(?:_of)?<(.*)>", _squeezed(name))
    return _squeezed(view[1] if view else name)


def plain(name: str) -> str:
    return Name(name, None).unqualified


def matching(wanted: Name, known: Iterable[Name]) -> list[Name]:
    """The kernels with this full name, or failing that, with this name inside a namespace."""
    fitting = [name for name in known if wanted.parameters is None or _same_parameters(name, wanted)]
    exact = [name for name in fitting if same_name(name.qualified, wanted.qualified)]
    return exact or [name for name in fitting if same_name(plain(name.qualified), wanted.qualified)]


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append, or nothing."""
    spellings = {spelling.lower(): each for each in known if each != name for spelling in (plain(each), each)}
    nearest = difflib.get_close_matches(name.lower(), spellings, n=1)
    return f" Did you mean `{spellings[nearest[0]]}`?" if nearest else ""


def is_undeclared(wanted: Name, diagnostics: str) -> bool:
    """Whether a compiler said that nothing has this name, as opposed to that its arguments are wrong."""
    parts = "|".join(re.escape(part.strip()) for part in _stem(wanted.qualified).split("::") if part)
    return bool(re.search(_UNDECLARED.format(f"(?:{parts})"), diagnostics))


def no_such_kernel(wanted: Name, known: Collection[Name], source: str) -> UnknownNameError:
    stem, templates = _stem(wanted.qualified), _TEMPLATE.findall(source)
    alike = sorted(
        str(name) for name in known if stem in (_stem(name.qualified), _stem(plain(name.qualified)))
    )
    stems = list(dict.fromkeys([*sorted(_stem(name.qualified) for name in known), *templates]))
    if plain(stem) in templates and "<" not in wanted.qualified:
        hint = f' It is a template, so give its arguments: module["{stem}<...>"].'
    elif plain(stem) in templates:
        hint = " Give a template its full name, with its namespace."
    elif alike:
        hint = f" It has {' and '.join(f'`{name}`' for name in alike)}."
    else:
        hint = did_you_mean(stem, stems) or f" Its kernels: {', '.join(stems[:20]) or 'none'}."
    return UnknownNameError(f"The module has no kernel `{wanted}`.{hint}")


def _stem(name: str) -> str:
    return name.partition("<")[0].strip()


def _same_parameters(left: Name, right: Name) -> bool:
    return same_name(",".join(left.parameters or ()), ",".join(right.parameters or ()))


def _squeezed(name: str) -> str:
    return re.sub(r"\s*([^\w\s])\s*", r"\1", name.strip()).removeprefix("::")
