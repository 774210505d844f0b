"""The row that `cuferry::columns<S>` yields: a reference to each member's place in its column."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise

from ..errors import DeclarationError
from .tree import Struct

# Members may have any name, so everything else here is qualified or ends in an underscore.
_ROW = """\
    using Struct_ = typename ::cuferry::detail::unqualified<Qualified_>::type;
{references}

    CUFERRY_HD {row}(const ::cuferry::columns<Qualified_>& of_, ::cuferry::size_t row_)
        : {bindings} {{}}
    {row}(const {row}&) = default;

    CUFERRY_HD operator Struct_() const {{
        Struct_ value_;
{reads}
        return value_;
    }}
    CUFERRY_HD const {row}& operator=(const Struct_& value_) const {{
{writes}
        return *this;
    }}
    CUFERRY_HD const {row}& operator=(const {row}& other_) const {{ return *this = Struct_(other_); }}
"""

_BY_MEMBER_NAMES = """\
namespace cuferry {{
namespace detail {{
template <int N> struct rank : rank<N - 1> {{}};
template <> struct rank<0> {{}};
{rows}}}
template <class S, class Q>
struct column_row : decltype(detail::row_of<Q>(detail::rank<{count}>())) {{
    using Row_ = decltype(detail::row_of<Q>(detail::rank<{count}>()));
    using Row_::Row_;
    using Row_::operator=;
}};
}}
"""

DRAFT_NAME = "cuferry_columns"
DRAFT = f"""\
namespace cuferry {{
template <class S>
struct {DRAFT_NAME} : span<S> {{
    using reference = S&;
    {DRAFT_NAME}() = default;
    template <class Other>
    CUFERRY_HD {DRAFT_NAME}(const Other&) {{}}
}};
}}
#define columns {DRAFT_NAME}
"""
"""Lets a source compile before its structs have rows, so that the compiler can say what their members are."""


def can_be_columns(struct: Struct) -> bool:
    members = sorted(struct.members, key=lambda member: member.offset)
    apart = all(first.offset + first.type.size <= second.offset for first, second in pairwise(members))
    return bool(members) and apart and not any(member.bits or "::" in member.name for member in members)


def specialisation(struct: Struct) -> str:
    """The row of a struct that is already defined."""
    head = f"template <class Qualified_>\nstruct column_row<struct ::{struct.name}, Qualified_>"
    return f"namespace cuferry {{\n{head} {{\n{_row('column_row', _names(struct))}}};\n}}\n"


def rows_ahead_of(structs: Iterable[Struct]) -> str:
    """Rows for structs that the source has yet to define.

    Their names cannot be spelled yet, so a struct gets the row with the most members that it has all of.
    """
    by_names: dict[frozenset[str], Struct] = {}
    for struct in structs:
        if not can_be_columns(struct):
            raise DeclarationError(
                f"cuferry::columns<{struct}> needs a struct with members, no bit-fields and no union."
            )
        other = by_names.setdefault(frozenset(_names(struct)), struct)
        if _names(other) != _names(struct):
            raise DeclarationError(
                f"{other} and {struct} are both used as columns and have the same members in another order. "
                "Give them one order, or rename a member."
            )
    rows = []
    for rank, struct in enumerate(sorted(by_names.values(), key=lambda struct: len(struct.members)), 1):
        has_members = ", ".join(f"class = decltype(Q::{name})" for name in _names(struct))
        rows.append(
            f"template <class Qualified_>\nstruct row_{rank} {{\n{_row(f'row_{rank}', _names(struct))}}};\n"
            f"template <class Q, {has_members}>\nCUFERRY_HD row_{rank}<Q> row_of(rank<{rank}>);\n"
        )
    return _BY_MEMBER_NAMES.format(rows="".join(rows), count=len(rows)) if rows else ""


def _names(struct: Struct) -> list[str]:
    """An empty struct has no column."""
    held = (member for member in struct.members if not isinstance(member.type, Struct) or member.type.members)
    return [member.name.replace(DRAFT_NAME, "columns") for member in held]


def _row(row: str, names: list[str]) -> str:
    references, bindings = [], []
    for index, name in enumerate(names):
        before = f"before_{index - 1}_ + sizeof(Member_{index - 1}_)" if index else "0"
        references += [
            f"    using Member_{index}_ = decltype(Struct_::{name});",
            f"    static constexpr ::cuferry::size_t before_{index}_ = {before};",
            f"    ::cuferry::detail::const_like<Qualified_, Member_{index}_>& {name};",
        ]
        bindings.append(f"{name}(of_.template column<Member_{index}_>(before_{index}_)[row_])")
    assign = "        ::cuferry::detail::assign"
    return _ROW.format(
        row=row,
        references="\n".join(references),
        bindings=",\n          ".join(bindings),
        reads="\n".join(f"{assign}(value_.{name}, this->{name});" for name in names),
        writes="\n".join(f"{assign}(this->{name}, value_.{name});" for name in names),
    )
