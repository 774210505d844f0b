"""Generated C++, judged by the compilers that read it."""

import enum
from dataclasses import make_dataclass

import numpy as np
import pytest

import cuferry as cf
from cuferry.kernels.building.build import build
from cuferry.kernels.building.source import make_source
from cuferry.types import definitions
from cuferry.types.declare.annotations import resolve


class Wide(enum.IntEnum):
    least = -(2**63)
    none = 0


class Narrow(enum.IntEnum):
    none = 0


@cf.struct(align=64)
class Aligned:
    flag: bool


@cf.struct
class Left:
    right: cf.Ptr["Right"]
    rows: cf.Vec[cf.Vec["Left"]]


@cf.struct
class Right:
    left: Left
    Aligned: Aligned
    wide: Wide
    narrow: Narrow
    size_t: cf.u8
    float3: cf.float3
    half: cf.bf16
    grid: cf.Matrix[cf.c128]
    split: cf.Columns[Aligned]
    points: cf.Vec[cf.double2] = cf.field(count="size_t")
    links: cf.Array[cf.Ptr[Left]] = cf.field(shape=(2, 3))


@cf.struct
class Leaf:
    weight: cf.f32


@cf.struct
class Branch:
    """Its elements hold, by value, structs that are not complete where it is defined."""

    children: cf.Vec["Branch | Leaf"]
    pairs: cf.Vec[tuple[Leaf, Aligned]]
    named: dict[str, Leaf]


PACKED = np.dtype([("solid", "?"), ("matrix", "f8", (9,)), ("name", "S3")])
GAPS = np.dtype({"names": ["late", "early"], "formats": ["i2", PACKED], "offsets": [100, 3], "itemsize": 128})


@pytest.mark.parametrize(
    ("arch", "compiler"),
    [(None, "auto"), ("sm_90", "nvrtc"), pytest.param("sm_90", "nvcc", marks=pytest.mark.thorough)],
)
def test_compilers_give_each_member_the_models_offset(arch, compiler):
    types = [resolve(annotation) for annotation in (Branch, Right, Left, Aligned, PACKED, GAPS)]
    parameters = ", ".join(f"{type}*" for type in types)
    program = build(make_source(f"__global__ void k({parameters}) {{}}", types, (), compiler), arch)
    (kernel,) = program.kernels.values()
    for ours, parameter in zip(types, kernel.parameters, strict=True):
        theirs = parameter.type.target
        assert (theirs.size, theirs.align) == (ours.size, ours.align)
        for member in ours.members:
            compiled = theirs.member(member.name)
            assert (compiled.offset, compiled.type.size) == (member.offset, member.type.size)


@pytest.mark.parametrize(
    ("annotations", "message"),
    [
        ([make_dataclass("Shape", [("union", int)])], r"Shape\.union .* keyword\. Rename it"),
        ([make_dataclass("Shape", [("NULL", int)])], "macro"),
        ([np.dtype([("two words", "i4")])], "not an identifier"),
        ([make_dataclass("Same", [("a", int)]), make_dataclass("Same", [("b", int)])], "both named Same"),
        ([np.dtype({"names": ["a", "b"], "formats": ["i4", "i4"], "offsets": [0, 2]})], "overlaps"),
    ],
)
def test_what_cpp_cannot_declare(annotations, message):
    with pytest.raises(cf.DeclarationError, match=message):
        definitions.declarations([resolve(annotation) for annotation in annotations])
