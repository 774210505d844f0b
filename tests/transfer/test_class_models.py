"""Class models and data as programs have them, which were not written for cuferry."""

import array
import collections
import enum
import pickle
from collections.abc import MutableSequence
from dataclasses import dataclass, field
from typing import Annotated, Generic, Literal, LiteralString, NamedTuple, Optional, Self, TypeVar

import attrs
import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pydantic
import pytest
from typing_extensions import TypeAliasType

import cuferry as cf

T, U = TypeVar("T"), TypeVar("U")
ID = 2**60 + 1


def back(value, type=None):
    return cf.to_device(value, type).to_host()


@dataclass
class Box(Generic[T]):
    item: T


class Cell(NamedTuple):
    row: cf.i32
    sheet: str


@dataclass
class Tree(Generic[T]):
    pass


@dataclass
class Leaf(Tree[U]):
    value: U


@dataclass
class Fork(Tree[T]):
    left: Tree[T]
    right: Tree[T]


@dataclass
class Nil(Tree):
    pass


@pytest.mark.parametrize(
    "column",
    [
        lambda values, dtype: pd.Series(values, dtype=dtype),
        lambda values, dtype: pytest.importorskip("polars").Series(np.array(values, dtype)),
        lambda values, dtype: pa.chunked_array([np.array(values, dtype)]),
        lambda values, dtype: array.array(dtype, values),
    ],
)
def test_columns_in_a_list_get_the_widest_type_in_any_order(column):
    columns = [column([0.5], "f"), column([0.1], "d")]
    assert [each.tolist() for each in back(columns)] == [[0.5], [0.1]]
    assert [each.tolist() for each in back(columns[::-1])] == [[0.1], [0.5]]
    assert back({"a": column([1], "b"), "b": column([ID], "l")})["b"].tolist() == [ID]


def test_tables_in_a_list_keep_their_digits_and_nulls():
    tables = [
        pa.table({"x": pa.array([0.5], "f4"), "n": [[1]]}),
        pa.table({"x": [0.1], "n": [[2, None]]}),
    ]
    assert cf.to_device(tables).to_arrow().to_pylist() == [each.to_pylist() for each in tables]
    assert back([np.array([1], object), np.array([0.1], object)])[1].tolist() == [0.1]


def test_inference_rounds_no_integer():
    assert back([(ID, 0.5), (2, 1.5)]) == [(ID, 0.5), (2, 1.5)]
    assert back([2**60, 10**23, 0.5]).tolist() == [2**60, 1e23, 0.5]
    with pytest.raises(cf.ConversionError, match=rf"mixes floats and the int {ID}.* union"):
        cf.to_device([0.5, ID])
    with pytest.raises(cf.ConversionError, match="differ in type"):
        cf.to_device({"id": ID, "score": 0.5})
    assert back([0.5, ID], cf.Vec[int | float]) == [0.5, ID]


def test_generic_objects_that_name_other_types_are_judged_by_their_members():
    assert back([Box[cf.f32](0.5), Box[float](0.1)]) == [Box(0.5), Box(0.1)]
    assert back([Box[cf.f32](0.1), Box(0.5)])[0].item == np.float32(0.1)


@pytest.mark.parametrize(
    "value", [[1, 2], (0.5, 1.5), ["a"], [[1.5, 2.5], []], {"a": [1, 2]}, ("a", [1, 2]), "all", None]
)
def test_each_arm_of_a_union_comes_back_in_its_own_containers(value):
    class Geometry(pydantic.BaseModel, strict=True):
        data: (
            list[int]
            | tuple[float, ...]
            | list[str]
            | list[list[float]]
            | dict[str, list[int]]
            | tuple[str, list[int]]
            | Literal["all"]
            | None
        )

    assert repr(back(Geometry(data=value))) == repr(Geometry(data=value))


def test_an_arm_that_says_vec_stays_an_array():
    @attrs.define
    class Samples:
        data: cf.Vec[cf.f32] | list[int]

    assert back(Samples(np.ones(2, np.float32))).data.dtype == np.float32
    assert back(Samples([1, 2])) == Samples([1, 2])


def test_a_capacity_from_cf_field_holds_in_every_library():
    @attrs.define
    class Attrs:
        hits: cf.Growable[int] = cf.field(capacity=4)

    class Model(pydantic.BaseModel):
        hits: cf.Growable[int] = cf.field(capacity=4, default_factory=list)

    class Message(msgspec.Struct):
        hits: cf.Growable[int] = cf.field(capacity=4)

    for cls in (Attrs, Model, Message):
        assert cf.to_device(cls(hits=[1]))["hits"].capacity == 4
    assert Model.model_json_schema()["title"] == "Model"


def test_a_shaped_member_is_zeros_in_a_class_that_is_no_dataclass():
    class Pose:
        xyz: cf.Array[float] = cf.field(shape=3)

    assert back({}, Pose).xyz.tolist() == [0, 0, 0]


def test_a_frozen_model_keeps_its_extra_fields_through_into():
    class Tag(pydantic.BaseModel, extra="allow", frozen=True):
        count: int

    tags = [Tag(count=1, owner="ada")]
    cf.to_device([Tag(count=2)]).to_host(into=tags)
    assert tags == [Tag(count=2, owner="ada")]


def test_self_and_generic_aliases():
    Flipped = TypeAliasType("Flipped", tuple[U, list[T]], type_params=(T, U))

    @attrs.define
    class Node:
        pair: Flipped[int, LiteralString]
        children: MutableSequence[Self]
        parent: Optional[Self] = None  # noqa: UP045

    @attrs.define
    class Heavy(Node):
        mass: float = 1

    tree = Heavy(("a", [1, 2]), [Heavy(("b", []), [], Heavy(("c", [3]), [], mass=3))])
    assert back(tree) == tree


def test_an_ndarray_annotation_that_says_its_rank():
    @dataclass
    class Scan:
        plane: np.ndarray[tuple[int, int], np.dtype[np.float32]]
        volume: np.ndarray[tuple[int, int, int], np.dtype[np.uint8]]
        line: np.ndarray[tuple[int, ...], np.dtype[np.uint8]] = field(default_factory=list)

    scan = back(Scan(np.ones((2, 3)), np.ones((1, 2, 3), np.uint8)))
    assert (scan.plane.shape, scan.volume.shape, scan.line.shape) == ((2, 3), (1, 2, 3), (0,))
    with pytest.raises(cf.ConversionError, match=r"or declare a cf\.Matrix"):
        cf.to_device(np.ones((2, 3)), np.typing.NDArray[np.float64])


@pytest.mark.parametrize("annotation", [None, dict[Cell, int]])
def test_named_tuples_as_keys_come_back_as_themselves(annotation):
    cells = {Cell(1, "a"): 5}
    d = cf.to_device(cells, annotation)
    for found in (d.to_host(), pickle.loads(pickle.dumps(d)).to_host(), d.to_host(into={})):
        assert repr(found) == repr(cells)
    assert d[Cell(1, "a")] == 5
    assert repr(back({(Cell(1, "a"), 2)}, set[tuple[Cell, int]])) == repr({(Cell(1, "a"), 2)})


def test_keys_of_a_class_that_does_not_pickle_still_do():
    point = collections.namedtuple("Point", "x y")
    assert pickle.loads(pickle.dumps(cf.to_device({point(1, 2): 3}))).to_host() == {(1, 2): 3}


def test_a_named_tuple_that_holds_itself_is_no_key():
    class Chain(NamedTuple):
        next: tuple[int, "Chain"]

    with pytest.raises(cf.DeclarationError):
        cf.layout(set[Chain])


def test_a_generic_hierarchy_hands_its_types_down():
    tree = Fork(Leaf(1), Fork(Leaf(2), Nil()))
    assert back(tree, Tree[int]) == back(tree, cf.Poly[Tree[int]]) == tree
    assert pickle.loads(pickle.dumps(cf.to_device(Leaf("a"), Tree[str]))).to_host() == Leaf("a")
    with pytest.raises(cf.DeclarationError, match="one base class of your own"):
        cf.layout(cf.Poly[cf.Vec[int]])


class Level(enum.IntEnum):
    default = 3
    high = 7


@dataclass
class Row:
    id: cf.i32
    hits: list[cf.i32]


@dataclass
class Model:
    tree: Tree[cf.f32]
    cells: dict[Cell, Level]


@pytest.fixture(scope="module")
def module():
    source = """
    __global__ void edit(Model* model) {
        cuferry::poly<Tree_float> tree = model->tree;
        cuferry::get_if<Leaf_float>(&cuferry::get_if<Fork_float>(&tree)->left)->value += 1;
        *model->cells.find({1, "a"}) = Level::default_;
    }
    __global__ void by_column(cuferry::columns<Row> rows) { rows[threadIdx.x].hits[1] = 0; }
    __global__ void by_row(cuferry::span<const cuferry::span<int>> hits) { hits[threadIdx.x][1] = 0; }
    """
    return cf.Module(source, types=[Model, Row], checked=True)


def test_kernels_see_generic_hierarchies_named_keys_and_keywords(module):
    d = cf.to_device(Model(Fork(Leaf(1), Nil()), {Cell(1, "a"): Level.high}))
    module.edit(d, grid=1, block=1)
    assert d.to_host() == Model(Fork(Leaf(2), Nil()), {Cell(1, "a"): Level.default})


def test_a_bad_access_has_a_path_in_columns_and_in_a_part_with_gaps(module):
    rows = [Row(0, [1]), Row(1, [1, 2]), Row(2, [1])]
    columns, structs = cf.to_device(rows, cf.Columns[Row]), cf.to_device(rows)
    with pytest.raises(cf.BoundsError, match=r"outside rows\[1\]\.hits, which has 1 "):
        module.by_column(columns[1:], grid=1, block=2)
        cf.synchronize()
    with pytest.raises(cf.BoundsError, match=r"outside hits\[1\], which has 1 "):
        module.by_row(structs[1:]["hits"], grid=1, block=2)
        cf.synchronize()


class Sku:
    def __init__(self, code):
        self.code = code

    def __eq__(self, other):
        return isinstance(other, Sku) and self.code == other.code

    def __hash__(self):
        return hash(self.code)


cf.adapt(Sku, str, lambda sku: sku.code, Sku)


class Slot(NamedTuple):
    sku: Sku
    shelf: int


class Access(enum.Flag):
    READ = 1
    WRITE = 2


@pytest.mark.parametrize("key", [Sku("a"), Slot(Sku("a"), 1), Level.high, Access.READ | Access.WRITE])
def test_a_dict_on_the_device_takes_and_gives_the_keys_that_were_sent(key):
    d = cf.to_device([{key: 5}], list[dict[type(key), int]])[0]
    d[key] = 6
    assert d and len(d) == 1 and key in d and d.to_host() == {key: 6}
    assert [type(each) for each in (*d, *d.to_host())] == [type(key)] * 2


def test_one_dict_or_set_leaves_as_arrow():
    pl = pytest.importorskip("polars")
    counts = cf.to_device({Sku("b"): [2], Sku("a"): []})
    assert pl.DataFrame(counts).to_dict(as_series=False) == {"key": ["b", "a"], "value": [[2], []]}
    roomy = cf.to_device([{1: 1}, {7: 2}], list[Annotated[dict[int, int], cf.Options(capacity=9)]])
    assert roomy[1].to_arrow().to_pylist() == [{"key": 7, "value": 2}]
    assert pa.array(cf.to_device({3})).to_pylist() == [3]
    assert cf.to_device({}, dict[str, int]).to_arrow().to_pylist() == []


@pytest.mark.parametrize("members", [[Access.READ, Access.READ | Access.WRITE], [Level.high, Level.default]])
def test_lists_of_flags_and_integer_enums_keep_their_members(members):
    cls = type(members[0])
    message = msgspec.defstruct("Message", [("all", list[cls])])(members)
    assert repr(back(message)) == repr(message)
    for annotation in (list[cls], cf.Growable[cls]):
        assert repr(cf.to_device(members, annotation).to_host(into=members[::-1])) == repr(members)
    assert repr(cf.to_device([members], cf.Matrix[cls]).to_host(into=[members[::-1]])) == repr([members])
    assert cf.to_device(members).to_host(into=[0, 0]) == [each.value for each in members]


def test_the_elements_of_a_dict_or_a_set_choose_its_arm():
    assert back([{"id": ID}], list[dict[str, float] | dict[str, int]]) == [{"id": ID}]
    assert back([{Level.default}], list[set[Access] | set[Level]]) == [{Level.default}]
