import pickle

import numpy as np
import pytest

import cuferry as cf
from cuferry.types import tree as t
from cuferry.types.declare.annotations import resolve
from cuferry.types.declare.dtypes import type_of
from cuferry.types.kinds import scalar as s

CELL = [("solid", "?"), ("matrix", "f8", (9,))]


@pytest.mark.parametrize(
    "dtype",
    [
        *map(np.dtype, ["?", "i1", "u8", "f2", "c8", "c16", cf.bf16, ("f4", (2, 3)), CELL]),
        np.dtype(CELL, align=True),
        np.dtype([("name", "S5"), ("raw", "V3", (2,)), ("cells", CELL, (2,)), ("half", cf.bf16)]),
        np.dtype({"names": ["b", "a"], "formats": ["i4", "i2"], "offsets": [8, 2], "itemsize": 20}),
    ],
    ids=str,
)
def test_a_dtype_comes_back(dtype):
    assert type_of(dtype).dtype() == dtype
    assert pickle.loads(pickle.dumps(type_of(dtype))).dtype() == dtype
    assert type_of(dtype).size == dtype.itemsize


def test_a_layout_is_kept_as_it_is():
    packed, aligned = cf.layout(np.dtype(CELL)), cf.layout(np.dtype(CELL, align=True))
    assert (packed.size, packed.align, packed.offsets["matrix"]) == (73, 1, 1)
    assert (aligned.size, aligned.align, aligned.offsets["matrix"]) == (80, 8, 8)
    assert type_of(np.dtype(CELL)).name != type_of(np.dtype(CELL, align=True)).name


def test_byte_order_is_no_part_of_the_type():
    dtype = np.dtype([("inner", CELL), ("n", "i4")])
    assert type_of(dtype.newbyteorder()) is type_of(dtype) is type_of(np.dtype((np.record, dtype)))
    assert (type_of(dtype).origin, type_of(dtype).cls) == ("dtype", None)


def test_the_dtype_of_a_class():
    @cf.struct
    class Body:
        alive: bool
        at: cf.float4
        corners: cf.Array[cf.int2] = cf.field(shape=3)
        name: str = ""

    formats = ["?", ("f4", (4,)), ("i4", (3, 2)), "V16"]
    names = ["alive", "at", "corners", "name"]
    expected = np.dtype({"names": names, "formats": formats, "offsets": [0, 16, 32, 56], "itemsize": 80})
    assert resolve(Body).dtype() == expected


def test_column_order_and_bit_fields():
    members = (t.Member("flag", s.U32, 0, (3, 9)), t.Member("m", t.Array(s.F32, (3, 2), "F"), 4))
    struct = t.Struct("S", members, 28, 4)
    assert dict(struct.dtype().fields) == {"m": (np.dtype(("f4", (2, 3))), 4)}
    assert "unsigned : 9, from bit 3" in str(cf.layout(struct))


@pytest.mark.parametrize(
    ("dtype", "message"),
    [
        ("O", "Python objects"),
        ("U3", "list of str"),
        ("S3", "list of str"),
        ("m8[s]", "int64"),
        ([("a", [("when", "M8[s]")])], r"dtype\.a\.when is datetime64"),
        ([("a", "f4", (0,))], r"dtype\.a has the shape"),
        (("f4", (1,) * 17), "16 extents"),
        ([], "no fields"),
    ],
)
def test_refusal(dtype, message):
    with pytest.raises(cf.DeclarationError, match=message):
        resolve(np.dtype(dtype))


def test_nesting_has_a_limit():
    dtype = np.dtype("f4")
    for _ in range(64):
        dtype = np.dtype([("m", dtype)])
    assert resolve(dtype).size == 4
    with pytest.raises(cf.DeclarationError, match="more than 64 deep"):
        resolve(np.dtype([("m", dtype)]))


def test_the_byte_map():
    @cf.struct
    class Inner:
        a: cf.i16
        b: cf.f32

    @cf.struct
    class Outer:
        hits: cf.Vec[cf.f32]
        inner: Inner
        last: bool

    assert str(cf.layout(Outer)).splitlines() == [
        "Outer: 32 bytes, aligned to 8",
        "  offset  size  member       type",
        "       0    16  hits         cuferry::span<float>",
        "      16     8  inner        Inner",
        "      16     2    a          int16_t",
        "      18     2    (padding)",
        "      20     4    b          float",
        "      24     1  last         bool",
        "      25     7  (padding)",
    ]
    assert repr(cf.layout(cf.float3)) == "float3: 12 bytes, aligned to 4"
