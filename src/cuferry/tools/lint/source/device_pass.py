"""Code that the GPU gets in another form than the host pass shows, because of `__CUDA_ARCH__`."""

import re
from collections.abc import Collection, Iterator
from functools import cache, cached_property, lru_cache

from cuferry.compile import includes
from cuferry.tools.lint.source.damage import span
from cuferry.tools.lint.source.tree import Node, Tree

# The compiler's macro, and those by which installed libraries pass it on.
_SWITCHES = (
    *(b"__CUDA_ARCH__", b"NV_IF_TARGET", b"NV_IF_ELSE_TARGET", b"NV_DISPATCH_TARGET", b"CUB_PTX_ARCH"),
    *(b"CUB_IS_DEVICE_CODE", b"THRUST_IS_DEVICE_CODE", b"EIGEN_GPU_COMPILE_PHASE"),
)
_DIRECTIVE = re.compile(rb"(?m)^[ \t]*#[ \t]*(if|elif|endif|define)\w*((?:\\\r?\n|.)*)")
_QUALIFIER = re.compile(rb"#[ \t]*define[ \t]+(\w+)[ \t][\w \t]*\b__device__\b[\w \t]*(?:/[/*]|\r?\n)")
_WORD = re.compile(rb"\w+")


class DevicePass:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._regions = cache(lambda file: list(_conditionals(tree.text(file), self._macros)))
        self._difference = cache(self._first_difference)

    def changes(self, declaration: Node) -> bool:
        """Whether the GPU may get another definition of a function or variable, or another value."""
        return self._difference(declaration) is not None

    def common_start(self, function: Node) -> list[Node]:
        """The statements of a function that come before anything differs."""
        at = self._difference(function)
        statements = function.body.children if function.body else []
        return [statement for statement in statements if at is None or span(statement)[1] < at]

    def _first_difference(self, declaration: Node) -> int | None:
        if not self._macros:
            return None
        file, (start, end) = declaration.position.file, span(declaration)
        words = _WORD.finditer(self._tree.text(file), start, end)
        offsets = [word.start() for word in words if word[0] in self._macros]
        offsets += [first for first, last in self._regions(file) if first < end and start < last]
        return min(offsets, default=None)

    @cached_property
    def _macros(self) -> set[bytes]:
        """The macros whose meaning depends on the pass. There are none if the user's code names no switch."""
        files = (self._tree.file, *self._tree.included())
        texts = [self._tree.text(f) for f in files if f == self._tree.file or not includes.is_installed(f)]
        macros = {name for name in _SWITCHES if any(name in text for text in texts)}
        # A macro that only marks functions changes nothing that they do.
        qualifiers = {name for text in texts if macros for name in _QUALIFIER.findall(text)}
        while macros and (
            more := {n for text in texts for n in _derived(text, macros)} - macros - qualifiers
        ):
            macros |= more
        return macros


@lru_cache(maxsize=1)
def device_pass(tree: Tree) -> DevicePass:
    return DevicePass(tree)


def _conditionals(text: bytes, macros: Collection[bytes]) -> Iterator[tuple[int, int]]:
    """The offsets from each `#if` to its `#endif`, where a condition names one of the macros."""
    opened: list[tuple[int, bytes]] = []
    for directive in _DIRECTIVE.finditer(text):
        if directive[1] == b"if":
            opened.append((directive.start(), directive[2]))
        elif directive[1] == b"elif" and opened:
            opened[-1] = opened[-1][0], opened[-1][1] + directive[2]
        elif directive[1] == b"endif" and opened:
            start, conditions = opened.pop()
            if any(word in macros for word in _WORD.findall(conditions)):
                yield start, directive.end()


def _derived(text: bytes, macros: Collection[bytes]) -> Iterator[bytes]:
    """The macros that are defined with, or under a test of, these."""
    regions = list(_conditionals(text, macros))
    for directive in _DIRECTIVE.finditer(text):
        words = _WORD.findall(directive[2]) if directive[1] == b"define" else []
        is_inside = any(start < directive.start() < end for start, end in regions)
        if words and (is_inside or any(word in macros for word in words[1:])):
            yield words[0]
