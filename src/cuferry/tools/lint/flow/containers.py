"""Where the elements of standard, Thrust and Eigen containers are, and how many there are."""

from cuferry.reflect.libraries import EIGEN_DENSE, SEQUENCES, SMART_POINTERS
from cuferry.tools.lint.flow.allocators import space_of_allocator
from cuferry.tools.lint.flow.expressions import Expressions
from cuferry.tools.lint.flow.machine import Result
from cuferry.tools.lint.flow.memory import VTABLE, Block, Place, Pointer, Space, whole_array
from cuferry.tools.lint.flow.polynomials import ONE, Factor, Number, size_of, unknown
from cuferry.tools.lint.source.cpp_type import CppType
from cuferry.tools.lint.source.ownership import is_container, vtable_in
from cuferry.tools.lint.source.tree import Kind, Node

_WRAPPERS = {*SMART_POINTERS, "thrust::device_ptr"}
# Methods that hand out elements, and so are not const, but move nothing.
_ACCESSORS = {"operator[]", "operator()", "operator*", "operator->", "at", "back", "begin", "end", "fill"}
_ACCESSORS |= {"setZero", "setOnes", "setRandom", "setIdentity", "operator<<", "row", "col"}
MAKERS = ("make_unique", "make_shared")
_DYNAMIC = -1


def construct(machine: Expressions, node: Node) -> Place | None:
    """A container that is made empty or with a length, or a smart pointer that is made from a pointer."""
    kind, arguments = node.type, node.arguments
    place = machine.temporary(node)
    if kind.library_name in _WRAPPERS and _adopt(machine, place, arguments):
        return place
    if kind.library_name in SEQUENCES and not arguments:
        machine.store.remember(place.member("empty"), ONE)
        return place
    items, element = arguments[0].bare if arguments else node, kind.type_argument(0)
    is_upload = kind.library_name == "thrust::device_vector" and items.type.library_name in SEQUENCES
    if is_upload and len(arguments) == 1 and element and holds_pointers(element):
        source = _data(machine, node, machine.place(items), items.type, element)
        target = _data(machine, node, place, kind, element)
        machine.store.assign(whole_array(target.place), whole_array(source.place))
        return place
    is_listed = (
        kind.library_name == "std::vector" and items.kind == Kind.INIT_LIST_EXPR and items.type.is_array
    )
    if is_listed and element and (element.is_pointer or holds_pointers(element)):
        machine.store.remember(place.member("rows"), Number.of(len(items.operands)))
        machine.store.assign(
            whole_array(_data(machine, node, place, kind, element).place), machine.place(items)
        )
        return place
    return place if _resize(machine, place, kind, arguments, replaces=True) else None


def function(machine: Expressions, node: Node, callee: Node) -> Result | None:
    arguments = node.arguments
    if callee.name == "raw_pointer_cast" and len(arguments) == 1:
        pointer = _wrapped(machine, arguments[0]) or Pointer.into(
            Block(_space_of_element(arguments[0]), node)
        )
        return pointer.cast(node.type.target)
    if (
        callee.name == "size"
        and len(arguments) == 1
        and (array := arguments[0].bare.type).is_array
        and array.target
        and array.target.size
    ):
        return Number.of(array.size // array.target.size)
    if callee.name in MAKERS and (held := node.type.type_argument(0)):
        element = held.target if held.is_array and held.target else held
        if element.is_record or len(arguments) > 1:
            return None
        count = machine.number(arguments[0]) if held.is_array and arguments else ONE
        if element.size > 1:
            machine.trace.note_count(count)
        place, size = machine.temporary(), size_of(element)
        pointer = Pointer.into(Block(Space.HOST, node), element, count * size if size else None)
        machine.store.remember(place.member("data"), pointer)
        return place
    return None


def method(
    machine: Expressions, node: Node, name: str, place: Place, kind: CppType, arguments: list[Node]
) -> Result | None:
    """The result of `object.name(arguments)`, or None, with nothing evaluated, if it is not modelled."""
    library = kind.library_name
    if library in _WRAPPERS:
        return _wrapper_method(machine, node, name, place, kind, arguments)
    element = kind.type_argument(0)
    if element is None or library not in (*SEQUENCES, *EIGEN_DENSE, "std::array"):
        return None
    if name in ("size", "length", "empty", "capacity"):
        # Code that asks has thought of an empty container.
        machine.store.forget(place.member("empty"))
    if name in ("size", "length", "rows", "cols"):
        rows, cols = _shape(machine, place, kind)
        return rows if name == "rows" else cols if name == "cols" else rows * cols
    if name in ("resize", "assign") and _resize(machine, place, kind, arguments, replaces=name == "assign"):
        return machine.anything(node.type)
    if name == "push_back" and library == "std::vector" and len(arguments) == 1 and holds_pointers(element):
        item = machine.place(arguments[0])
        machine.touch(item, arguments[0].bare)
        append(machine, node, place, kind, item)
        return machine.anything(node.type)
    if name in ("data", "c_str"):
        data = _data(machine, node, place, kind, element)
        if not node.type.is_record:
            return data
        wrapper = machine.temporary()
        machine.store.remember(wrapper.member("data"), data)
        return wrapper
    is_indexed = (
        name in ("operator[]", "operator()", "at") and len(arguments) == 1 and arguments[0].type.is_integer
    )
    # A device_vector and a vector<bool> give a proxy, not the element.
    if (is_indexed or name == "front") and str(node.type) == str(element) and not element.is_bool:
        data = _data(machine, node, place, kind, element)
        return machine.element(data, machine.number(arguments[0]), element) if arguments else data.place
    if is_container(element):
        machine.forget_contents(place)
    return None


def append(machine: Expressions, node: Node, vector: Place, kind: CppType, item: Place) -> None:
    element = kind.type_argument(0)
    assert element
    machine.store.forget(vector)
    machine.store.assign(_data(machine, node, vector, kind, element).place.moved(unknown()), item)


def any_element(machine: Expressions, node: Node, place: Place) -> Place | None:
    """What a range-based `for` names, in a vector or an array of structs with pointers."""
    kind = node.type
    element = kind.type_argument(0) if kind.library_name in ("std::vector", "std::array") else kind.target
    if not element or not holds_pointers(element):
        return None
    first = place.first_element() if kind.is_array else _data(machine, node, place, kind, element).place
    return first.moved(unknown())


def holds_pointers(element: CppType) -> bool:
    parts = list(element.parts()) if element.is_record else []
    return any(part.is_pointer for part in parts) and not any(part.library_name for part in parts)


def is_view(kind: CppType) -> bool:
    """Whether even a copy or a constant of this class lets its holder write to what it points to."""
    return kind.library_name in _WRAPPERS or holds_pointers(kind)


def keeps_shape(name: str, arguments: list[Node]) -> bool:
    return name in _ACCESSORS and not (name.startswith("set") and arguments)


def _wrapper_method(
    machine: Expressions, node: Node, name: str, place: Place, kind: CppType, arguments: list[Node]
) -> Result | None:
    if name == "reset":
        return machine.anything(node.type) if _adopt(machine, place, arguments) else None
    held = machine.store.read(place.member("data"))
    if not isinstance(held, Pointer):
        return None
    if name == "get" or (name == "operator->" and kind.library_name != "thrust::device_ptr"):
        return held.cast(node.type.target)
    # A device_ptr gives a proxy, which copies the element.
    if name in ("operator*", "operator[]") and kind.library_name != "thrust::device_ptr":
        return machine.element(held, machine.number(arguments[0]), node.type) if arguments else held.place
    return None


def _adopt(machine: Expressions, place: Place, arguments: list[Node]) -> bool:
    """A smart pointer takes a raw one, perhaps with a deleter."""
    if not arguments or not arguments[0].type.is_pointer:
        return False
    wrapped = _wrapped(machine, arguments[0])
    for deleter in arguments[1:]:
        machine.evaluate(deleter)
    machine.store.forget(place)
    if wrapped:
        machine.store.remember(place.member("data"), wrapped)
    return True


def _space_of_element(address: Node) -> Space:
    """That of `&vector[i]`, whose proxy is not followed."""
    kinds = {
        node.type.type_argument(1)
        for node in address.walk()
        if node.type.library_name == "thrust::device_vector"
    }
    spaces = {space_of_allocator(kind, address.tree) for kind in kinds if kind}
    return Space.DEVICE if spaces == {Space.DEVICE} and address.bare.name == "operator&" else Space.UNKNOWN


def _wrapped(machine: Expressions, node: Node) -> Pointer | None:
    value = (
        machine.store.read(machine.place(node).member("data")) if node.type.is_record else machine.value(node)
    )
    return value if isinstance(value, Pointer) else None


def _resize(machine: Expressions, place: Place, kind: CppType, arguments: list[Node], replaces: bool) -> bool:
    """`replaces` says that no element from before is kept."""
    if not arguments or not arguments[0].type.is_integer or not is_container(kind):
        return False
    if kind.library_name in SEQUENCES:
        lengths = {"rows": arguments[0]}
    elif kind.library_name in EIGEN_DENSE and all(argument.type.is_integer for argument in arguments):
        is_row = len(arguments) == 1 and kind.number_argument(1) == 1
        lengths = dict(zip(("cols",) if is_row else ("rows", "cols"), arguments, strict=False))
    else:
        return False
    numbers = {name: machine.number(argument) for name, argument in lengths.items()}
    replaces |= _is_empty(machine, place)
    machine.store.forget(place)
    element = kind.type_argument(0)
    for name, number in numbers.items():
        machine.store.remember(place.member(name), number)
        if element and element.size > 1:
            machine.trace.note_count(number)
    if replaces and element and element.library_name in SEQUENCES and len(arguments) > 1:
        model = arguments[1]
        if length := machine.store.read(machine.place(model).member("rows")):
            first = _data(machine, model, place, kind, element).place
            machine.store.remember(first.member("rows"), length)
    return True


def _is_empty(machine: Expressions, place: Place) -> bool:
    return machine.store.read(place.member("empty")) is not None


def _shape(machine: Expressions, place: Place, kind: CppType) -> tuple[Number, Number]:
    element = kind.type_argument(0)

    def extent(name: str, fixed: int) -> Number:
        if fixed != _DYNAMIC:
            return Number.of(fixed)
        known = machine.store.read(place.member(name))
        if not isinstance(known, Number):
            known = Number.of(Factor(is_count=bool(element and element.size > 1)))
            machine.store.remember(place.member(name), known)
        return known

    if kind.library_name in EIGEN_DENSE:
        return extent("rows", kind.number_argument(1)), extent("cols", kind.number_argument(2))
    return extent("rows", kind.number_argument(1) if kind.library_name == "std::array" else _DYNAMIC), ONE


def _data(machine: Expressions, node: Node, place: Place, kind: CppType, element: CppType) -> Pointer:
    rows, cols = _shape(machine, place, kind)
    size = size_of(element)
    is_string = kind.library_name == "std::basic_string"
    room = rows * cols * size if size and not is_string else None
    if not is_container(kind):
        return Pointer(place.member("data", room).first_element(), element)
    known = machine.store.read(place.member("data"))
    if not isinstance(known, Pointer):
        allocator = kind.type_argument(2 if is_string else 1)
        space = space_of_allocator(allocator, node.tree) if allocator else Space.HOST
        is_row = place.in_array and place.room not in (None, size_of(kind))
        space = Space.UNKNOWN if machine.launch else space
        block = Block(space, node, is_empty=_is_empty(machine, place), is_row=is_row)
        known = Pointer.into(block, element, room)
        if space is Space.SHARED and place.block.origin and vtable_in(element):
            machine.store.remember(
                known.place.member(VTABLE), Pointer.into(Block(origin=node, is_vtable=True))
            )
        machine.store.remember(place.member("data"), known)
    return known
