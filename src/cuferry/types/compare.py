"""Whether the bytes of one type may be read as another, and if not, what to tell the user."""

from __future__ import annotations

from .enumerators import clash
from .scalars import CHAR, U8
from .tree import (
    Array,
    Columns,
    Counted,
    Enum,
    Growable,
    Matrix,
    Member,
    Opaque,
    Pointer,
    Scalar,
    Span,
    Struct,
    Type,
    Vector,
    children,
)

_ORDERS = {"C": "row by row", "F": "column by column"}
_SIDES = {"class": "the class", "dtype": "the dtype", "source": "the value's struct"}


def difference(kernel: Type, value: Type) -> str | None:
    """None if a `value` may be read as the `kernel`'s type, else the first difference and its fix."""
    return _Comparison().of(kernel, value, None)


class _Comparison:
    def __init__(self) -> None:
        self.assumed: set[tuple[Struct, Struct]] = set()

    def of(self, kernel: Type, value: Type, inside: tuple[Struct, Struct, str] | None) -> str | None:
        """`inside` is the nearest pair of structs, and the name of the member being compared."""
        if kernel is value:
            return None
        left, right = _innermost(kernel, value)
        if isinstance(left, Struct) and isinstance(right, Struct):
            return self.of_structs(left, right)
        if isinstance(left, Enum) and isinstance(right, Enum) and (found := clash(left, right)):
            where = f"{inside[0]}.{inside[2]}: " if inside else ""
            fix = f'Use module.types["{left}"], or give both sides the same enumerators.'
            return f"{where}{found.words(left, 'in the kernel', 'in the value')}. {fix}"
        if _same_leaf(left, right):
            return None

        if isinstance(left, Array) and isinstance(right, Array) and _extents(left) == _extents(right):
            what = f"is stored {_ORDERS[left.order]} in the kernel but {_ORDERS[right.order]}"
            fix = "or declare the Eigen matrix with Eigen::RowMajor"
            alone = f"{left} {what} in the value. Put it in a struct from module.types, {fix}."
        else:
            what, fix = f"is {kernel} in the kernel but {value}", "or give it the same type on both sides"
            alone = f"The kernel has {kernel} but the value has {value}. Convert it, or change the kernel."
        if inside is None:
            return alone
        ours, theirs, name = inside
        return f"{ours}.{name} {what} in {_SIDES[theirs.origin]}. {_advice(ours, fix)}"

    def of_structs(self, kernel: Struct, value: Struct) -> str | None:
        # A pair met again is either being compared further up, or was found equal.
        if kernel is value or (kernel, value) in self.assumed:
            return None
        self.assumed.add((kernel, value))
        side = _SIDES[value.origin]
        theirs = {member.name: member for member in value.members}
        if problem := _other_names(kernel, value):
            return problem
        for ours in kernel.members:
            other = theirs[ours.name]
            moved = (ours.offset != other.offset and not ours.bits) or ours.bits != other.bits
            if moved:
                where = f"is at {_place(ours)} in the kernel but at {_place(other)} in {side}"
                return f"{kernel}.{ours.name} {where}.\n{_layout_advice(kernel, value)}"
            if problem := self.of(ours.type, other.type, (kernel, value, ours.name)):
                return problem
        if kernel.size != value.size:
            sizes = f"{kernel} takes {kernel.size} bytes in the kernel but {value.size} in {side}"
            return f"{sizes}.\n{_layout_advice(kernel, value)}"
        return None


def _innermost(kernel: Type, value: Type) -> tuple[Type, Type]:
    """Strips the pointers, views and arrays that both types have."""
    while _same_container(kernel, value):
        (left,), (right,) = children(kernel), children(value)
        if isinstance(kernel, Pointer | Counted) and (_is_void(left) or _is_void(right)):
            return kernel, kernel
        kernel, value = left, right
    return kernel, value


def _same_container(kernel: Type, value: Type) -> bool:
    if isinstance(kernel, Array) and isinstance(value, Array):
        extents = _extents(kernel)
        return extents == _extents(value) and (len(extents) < 2 or kernel.order == value.order)
    if isinstance(kernel, Pointer | Counted):
        return isinstance(value, Pointer | Counted)
    return isinstance(kernel, Span | Matrix | Columns | Growable) and type(kernel) is type(value)


def _is_void(type: Type) -> bool:
    """`void`, or a struct that is never defined: nothing can be read through a pointer to it."""
    return isinstance(type, Opaque) and (type.size == 0 or type.name == "void")


def _extents(array: Array) -> tuple[int, ...]:
    return tuple(extent for extent in array.shape if extent != 1)


def _same_leaf(kernel: Type, value: Type) -> bool:
    if kernel is value or _is_void(kernel):
        return True
    if kernel.size != value.size:
        return False
    if isinstance(kernel, Opaque):
        return True
    if isinstance(kernel, Scalar | Enum) and isinstance(value, Scalar | Enum):
        return _same_number(kernel, value)
    if isinstance(kernel, Struct) and kernel.union:
        return isinstance(value, Array) and value.element == U8
    if isinstance(kernel, Vector) or isinstance(value, Vector):
        left, right = _component(kernel), _component(value)
        return left is not None and right is not None and _same_number(left, right)
    return False


def _same_number(kernel: Scalar | Enum, value: Scalar | Enum) -> bool:
    left, right = (side.base if isinstance(side, Enum) else side for side in (kernel, value))
    if left == right:
        return True
    if left.size != right.size or {left.kind, right.kind} != {"int", "uint"}:
        return False
    # The compiler picks the sign of a plain `char`, and of an enum with no stated base.
    enums = [side for side in (kernel, value) if isinstance(side, Enum)]
    values = [number for enum in enums for _, number in enum.values]
    return CHAR.name in (left.name, right.name) or (
        bool(enums) and all(0 <= number < 1 << (8 * left.size - 1) for number in values)
    )


def _component(type: Type) -> Scalar | None:
    """The element of a type that can stand for one of CUDA's vectors."""
    match type:
        case Vector():
            return type.element
        case Array(element=Scalar() as element) if len(_extents(type)) < 2:
            return element
        case Scalar(kind="complex"):
            return Scalar("float", type.size // 2, "")
        case Scalar():
            return type
        case Struct(members=(Member(type=Scalar() as element), *_)):
            expected = [Member(name, element, i * element.size) for i, name in enumerate("xyzw")]
            return element if list(type.members) == expected[: type.size // element.size] else None
    return None


def _other_names(kernel: Struct, value: Struct) -> str | None:
    ours, theirs = ([member.name for member in side.members] for side in (kernel, value))
    missing = [name for name in ours if name not in theirs] if set(ours) != set(theirs) else []
    side = _SIDES[value.origin]
    if missing:
        has = ", ".join(theirs) or "no members"
        found = f"{kernel}.{missing[0]} is in the kernel but not in {side}, which has {has}"
    elif extra := set(theirs) - set(ours):
        name = next(name for name in theirs if name in extra)
        found = f"{kernel} has no member `{name}` in the kernel, but has one in {side}"
    else:
        return None
    return f"{found}. {_advice(kernel, 'or give both sides the same members')}"


def _place(member: Member) -> str:
    return f"bit {member.bits[0]} ({member.bits[1]} wide)" if member.bits else f"byte {member.offset}"


def _advice(kernel: Struct, alternative: str = "") -> str:
    return f'Use module.types["{kernel}"]{", " + alternative if alternative else ""}.'


def _layout_advice(kernel: Struct, value: Struct) -> str:
    def order(struct: Struct) -> list[str]:
        return [member.name for member in sorted(struct.members, key=lambda member: member.offset)]

    if order(kernel) != order(value):
        wanted = ", ".join(order(kernel))
        return f"The members are in another order. {_advice(kernel, f'or order them {wanted}')}"
    if value.origin == "dtype" and _is_packed(value) and not _is_packed(kernel):
        return f"The dtype is packed. {_advice(kernel, 'or build the dtype with align=True')}"
    if value.origin == "class":
        return _advice(kernel, "or pass the class in `types=` and remove the struct from the source")
    if value.origin == "source":
        return f"The two were compiled differently. {_advice(kernel, 'from the module that has this kernel')}"
    return _advice(kernel, "or give the dtype the kernel's offsets and itemsize")


def _is_packed(struct: Struct) -> bool:
    return any(
        member.offset % member.type.align or struct.size % member.type.align for member in struct.members
    )
