from dataclasses import replace

import pytest

from cuferry.types.compare import difference
from cuferry.types.kinds.scalar import BOOL, C64, CHAR, F32, F64, I8, I32, I64, U8, U32
from cuferry.types.kinds.vector import VECTORS
from cuferry.types.tree import Array, Counted, Enum, Matrix, Member, Opaque, Pointer, Span, Struct

VOID = Pointer(Opaque("void", 0, 1))
KIND = Enum("Kind", U32, (("a", 0), ("b", 1)))


def thing(offset=8, size=80, origin="source", matrix=None):
    members = Member("solid", BOOL, 0), Member("matrix", matrix or Array(F64, (9,)), offset)
    return Struct("Thing", members, size, 8, origin=origin)


def chain(name, value):
    node = Struct(name, size=16, align=8)
    node.members = Member("next", Pointer(node), 0), Member("value", value, 8)
    return node


@pytest.mark.parametrize(
    ("kernel", "value"),
    [
        (CHAR, U8),
        (CHAR, I8),
        (KIND, U32),
        (KIND, I32),
        (Pointer(F32, const=True), Counted(F32, "n")),
        (VOID, Pointer(thing())),
        (Span(CHAR, const=True), Span(CHAR, text="str")),
        (Matrix(F32), Matrix(F32, order="F", pitched=True)),
        (Array(F64, (3, 1), "F"), Array(F64, (3,))),
        (VECTORS["float3"], Array(F32, (3,))),
        (VECTORS["float2"], C64),
        (thing(), thing(origin="dtype")),
        (chain("Node", F64), chain("Link", F64)),
    ],
    ids=str,
)
def test_may_be_read(kernel, value):
    assert difference(kernel, value) is None


@pytest.mark.parametrize(
    ("kernel", "value"),
    [
        (I8, U8),
        (BOOL, U8),
        (F32, I32),
        (KIND, I64),
        (Enum("Wide", U32, (("top", 2**31),)), I32),
        (Span(F32), Pointer(F32)),
        (Span(Span(F32)), Span(Span(F64))),
        (Pointer(F32), Pointer(F64)),
        (VOID, I64),
        (Array(F32, (2, 3)), Array(F32, (3, 2))),
        (VECTORS["float2"], VECTORS["int2"]),
        (VECTORS["float2"], F64),
        (thing(), Array(U8, (80,))),
    ],
    ids=str,
)
def test_names_both_types(kernel, value):
    assert f"has {kernel} but the value has {value}" in difference(kernel, value)


def test_packed_dtype():
    assert difference(Span(thing()), Span(thing(1, 73, "dtype"))) == (
        "Thing.matrix is at byte 8 in the kernel but at byte 1 in the dtype.\n"
        'The dtype is packed. Use module.types["Thing"], or build the dtype with align=True.'
    )


def test_storage_order():
    eigen, rows = Array(F64, (3, 3), "F"), Array(F64, (3, 3))
    found = difference(thing(matrix=eigen), thing(matrix=rows, origin="class"))
    assert "Thing.matrix is stored column by column in the kernel but row by row in the class" in found
    assert "RowMajor" in found


def test_through_a_cycle():
    assert "Node.value is double in the kernel but int64_t" in difference(chain("Node", F64), chain("N", I64))


def test_size_alone():
    assert "80 bytes in the kernel but 96" in difference(thing(), thing(size=96))


def test_members_on_one_side():
    more = replace(thing(), members=(*thing().members, Member("tag", U8, 1)))
    assert "Thing.tag is in the kernel but not" in difference(more, thing())
    assert "no member `tag` in the kernel" in difference(thing(), more)


def test_member_order():
    xy = Struct("P", (Member("x", F32, 0), Member("y", F32, 4)), 8, 4)
    yx = Struct("P", (Member("y", F32, 0), Member("x", F32, 4)), 8, 4, origin="dtype")
    assert "order them x, y" in difference(xy, yx)


def test_bit_fields():
    def flags(width):
        return Struct("Flags", (Member("mode", U32, 0, (0, width)),), 4, 4)

    assert difference(flags(3), flags(3)) is None
    assert "bit 0 (3 wide) in the kernel but at bit 0 (4 wide)" in difference(flags(3), flags(4))


def phases(text):
    """Enumerators in C's notation."""
    values, number = [], -1
    for name, _, given in (each.partition("=") for each in text.split()):
        number = int(given) if given else number + 1
        values.append((name, number))
    return Enum("ns::Phase", I32, tuple(values))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("SOLID GAS", "SOLID"),
        ("SOLID GAS COUNT", "GAS=1 PLASMA=3"),
        ("SOLID GAS VAPOUR=1", "SOLID VAPOUR"),
        ("SOLID ICE=0 GAS", "SOLID FROZEN=0 GAS"),
        ("kSolid kHotGas", "SOLID HOT_GAS"),
        ("PHASE_SOLID GasPhase", "solid gas_"),
        ("PH_SOLID PH_GAS NUM_PHASES", "eSolid eGas"),
        ("a A", "a A"),
        ("READ READ_WRITE READ_ONLY WRITE", "WRITE=3"),
    ],
)
def test_enums_that_mean_the_same(ours, theirs):
    assert difference(phases(ours), phases(theirs)) is difference(phases(theirs), phases(ours)) is None


@pytest.mark.parametrize(
    ("ours", "theirs", "words"),
    [
        ("SOLID GAS", "GAS SOLID", "ns::Phase::SOLID is 0 in the kernel but 1 in the value"),
        ("SOLID GAS", "GAS=5", "GAS is 1 in the kernel but 5"),
        ("kSolid kGas", "GAS=2", "kGas is 1 in the kernel but GAS is 2"),
        ("PH_SOLID PH_GAS", "Gas=7", "PH_GAS is 1"),
        ("SOLID GAS", "SOLID LIQUID", "1 means ns::Phase::GAS in the kernel but LIQUID in the value"),
        ("READY", "NOT_READY", "0 means"),
        ("a A", "A a", "a is 0"),
    ],
)
def test_enums_that_do_not(ours, theirs, words):
    assert words in difference(Span(phases(ours)), Span(phases(theirs)))
    assert difference(phases(theirs), phases(ours))


def test_the_first_side_can_have_another_name():
    ours = Struct("P", (Member("kernel", F32, 0),), 4, 4)
    assert difference(F32, I64, "target").startswith("The target has float but the value has int64_t.")
    assert "P.kernel is in the member but not in" in difference(ours, thing(), "member")
