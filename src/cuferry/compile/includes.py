"""The headers that source text may ask for, under any condition.

A compiler lists the files that it read, but not where it looked in vain, and NVRTC lists neither. What is
found here is never too little: where a macro names a header, the answer says that it is incomplete.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

_GAP = rb"(?:[ \t\f\v]|/\*(?s:.*?)\*/)*+"
_NAME = rb'(?:"([^"\r\n]+)"|<([^>\r\n]+)>)'
_INCLUDE = re.compile(
    rb"(?:^|\r|\*/|\xef\xbb\xbf)[ \t\f\v]*(?:#|%%:)%b(?:include(?:_next)?|import|embed)\b%b%b?"
    % (_GAP, _GAP, _NAME),
    re.MULTILINE,
)
# Libraries wrap the operator in macros such as _CCCL_HAS_INCLUDE.
_TEST = re.compile(rb"(?:has_include|HAS_INCLUDE)\w*%b\(%b%b" % (_GAP, _GAP, _NAME))
_TEST_BY_MACRO = re.compile(
    rb'(?:def|define|defined)[\s(]*__has_include\w*|(__has_include\w*+)(?!%b\(%b["<])' % (_GAP, _GAP)
)
_COMMENT = re.compile(rb'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_SPLICE = re.compile(rb"\\[ \t]*\r?\n")
_INSTALLED = re.compile(
    r"/usr/(local/)?(include|lib|lib64)/|/(usr/local|opt)/cuda[-\d.]*/|.*/(site|dist)-packages/"
)


def is_installed(file: str) -> bool:
    """Whether `file` belongs to the system or to a wheel, and so not to the user's project."""
    return bool(_INSTALLED.match(file))


def included(text: bytes) -> list[str]:
    """The name in each #include, which is empty where a macro gives it."""
    return [os.fsdecode(quoted or angled) for quoted, angled in _INCLUDE.findall(_SPLICE.sub(b"", text))]


def tested(text: bytes) -> list[str]:
    """The name in each `__has_include`, which is empty where a macro gives it."""
    if b"has_include" not in text and b"HAS_INCLUDE" not in text:
        return []
    text = _SPLICE.sub(b"", text)
    names = [os.fsdecode(quoted or angled) for quoted, angled in _TEST.findall(text)]
    return names + [""] * any(_TEST_BY_MACRO.findall(_COMMENT.sub(rb"\1 ", text)))


def read(file: str) -> bytes:
    """Nothing for a pipe, which could block for ever, or for a file that the compiler will complain of."""
    try:
        return Path(file).read_bytes() if os.path.isfile(file) else b""
    except OSError:
        return b""


@dataclass
class Reach:
    """`first` has the file that each name finds first."""

    files: list[str] = field(default_factory=list)
    first: dict[str, str] = field(default_factory=dict)
    complete: bool = True


def reach(
    starts: Iterable[tuple[Sequence[str], str]], search: Sequence[str], follow: Callable[[str], bool]
) -> Reach:
    """Every file that some names may lead to. Each of `starts` has names, and the folder they are used in."""
    found = Reach()
    tried: set[str] = set()
    opened: set[str] = set()
    pending = list(starts)
    while pending:
        names, here = pending.pop()
        found.complete &= all(names)
        for name, folder in product(filter(None, names), (here, *search)):
            written = os.path.join(folder, name)
            # After a link, `..` leads the system to one folder, and a compiler that tidies paths to another.
            for path in (written, os.path.normpath(written)):
                if name not in found.first and os.path.isfile(path):
                    found.first[name] = path
                if path not in tried and os.path.isfile(path):
                    found.files.append(path)
                    if follow(path) and (place := placed(path)) not in opened:
                        opened.add(place)
                        pending.append((included(read(path)), os.path.dirname(path)))
                tried.add(path)
    return found


def defines_a_header(texts: Sequence[bytes], flags: Sequence[str]) -> bool:
    """Whether a macro that an #include uses has a definition. Libraries have many such hooks, seldom set."""
    texts = [_COMMENT.sub(rb"\1 ", _SPLICE.sub(b"", text)) for text in texts]
    used = {name for text in texts for name in re.findall(rb"#\s*include\w*\s+(\w+)", text)}
    defined = {name for text in texts for name in re.findall(rb"#\s*define\s+(\w+)", text)}
    return bool(used & {*defined, *re.findall(rb"-D(\w+)", os.fsencode(" ".join(flags)))})


def placed(file: str) -> str:
    """One spelling for a file in its folder. A link keeps its own name, as its includes start from there."""
    return os.path.join(os.path.realpath(os.path.dirname(file)), os.path.basename(file))
