"""The tables of a stored image, in each format."""

import numpy as np
import pytest
from values import Link, Point

import cuferry as cf
from cuferry import _native
from cuferry.types.declare.annotations import resolve
from cuferry.types.lowering import node_for
from cuferry.types.tree import reachable


@cf.struct
class Everything:
    run: cf.Vec[cf.u8]
    matrix: cf.Matrix[cf.f64]
    columns: cf.Columns[Point]
    text: str
    link: cf.Ptr[Link]


VALUE = Everything([1, 2, 3], np.arange(6.0).reshape(2, 3), [Point(1, 2)], "text", Link(1))
REGIONS, SHAPES = 0, 1


def stored_and_read(format, damage=lambda tables: None):
    image = cf.pack(VALUE)  # It has handed the extension its hooks.
    nodes = [node_for(each) for each in reachable(resolve(Everything))]
    packing = _native.pack(nodes[0], VALUE, None, "value")
    tables = list(_native.tables_of(packing, nodes, format))
    damage(tables)
    restored = _native.restore(nodes, packing.render(), packing.frame_start, b"", tuple(tables), format)
    with cf.to_device(image) as d:
        restored.place_in(d._block, 0)
        return d.to_host()


@pytest.mark.parametrize("format", [1, 2])
def test_each_format_holds_every_arrangement(format):
    assert stored_and_read(format) == VALUE


def test_the_words_of_format_2():
    def check(tables):
        assert tables[REGIONS][:8].tolist() == [0, 3, 2**63, 2, 0, 0, 0, 3]
        assert tables[SHAPES].tolist() == [2, 0, 2, 3, 24, 8, 1, 0, 1, 16]
        tables[REGIONS][7] = 8  # The run has room up to the matrix.

    assert stored_and_read(2, check) == VALUE


@pytest.mark.parametrize(
    ("table", "word", "value"),
    [
        *((REGIONS, 7, capacity) for capacity in (2, 9, 2**64 - 1)),
        (REGIONS, 15, 7),
        *((REGIONS, 12, shape) for shape in (1, 6, 10, 2**32 - 1)),
        *((SHAPES, word, value) for word in range(10) for value in (2**20, 2**64 - 1)),
    ],
)
def test_a_damaged_word_is_refused(table, word, value):
    with pytest.raises(cf.ImageError, match="damaged"):
        stored_and_read(2, lambda tables: tables[table].__setitem__(word, value))
