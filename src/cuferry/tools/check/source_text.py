"""The text of the user's files: where a conditional lies, and what an edit would make of them.

Nothing here parses C++. It finds places to explain and edits to try, and the compilers judge the edits.
"""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from cuferry.compile.includes import is_installed
from cuferry.reflect.dwarf import Place
from cuferry.reflect.libraries import library_at
from cuferry.tools.findings import shown
from cuferry.types.tree import Struct

KEYWORD = r"\b(?:struct|class|union)\b"

_DIRECTIVE = re.compile(r"[\s\ufeff]*#\s*(\w+)(.*)", re.DOTALL)
_COMMENT = re.compile(r'"(?:\\.|[^"\\\n])*"|(//[^\n]*|/\*.*?\*/)', re.DOTALL)
_DEFINE = r"#\s*define\s+(\w+)"
_DECLARE = (
    r"\b(?:const|constexpr|using|enum)\b[^=;(]*\b(\w+)\s*="
    r"|\btypedef\b[^;]*\b(\w+)\s*;|\benum\s+(?:class\s+)?(\w+)"
)
_WORD = re.compile(r"[A-Za-z_]\w*")


@dataclass(frozen=True, order=True)
class Edit:
    """Columns `start` to `end` of a line become `text`. The line's ending is one of its columns."""

    file: str
    line: int
    start: int
    end: int
    text: str = ""


@dataclass(frozen=True)
class Conditional:
    """`lines` holds those of the #if, of each #elif and #else, and of the #endif."""

    file: str
    lines: tuple[int, ...]
    words: frozenset[str]

    def branch(self, line: int) -> int:
        return sum(at < line for at in self.lines) - 1


def words(text: str) -> set[str]:
    return set(_WORD.findall(text))


class Sources:
    """The files that the compilers `read`, of which the user can change those that are no library's."""

    def __init__(self, given: str, read: Iterable[str]) -> None:
        self._project = os.path.dirname(given) + os.sep
        self._given = given
        self.read = list(dict.fromkeys(read))
        self._texts: dict[str, list[str]] = {}
        self._diffs: dict[tuple[Edit, ...], str] = {}
        self._codes: dict[str, list[str]] = {}
        self._conditionals: dict[str, list[Conditional]] = {}

    def owns(self, file: str | None) -> bool:
        if file is None or file == self._given:
            return file is not None
        if library_at(file) not in (None, "cuferry"):
            return False
        return not is_installed(file) or (is_installed(self._given) and file.startswith(self._project))

    @cached_property
    def own(self) -> list[str]:
        return list(dict.fromkeys(path for path in map(os.path.normpath, self.read) if self.owns(path)))

    @cached_property
    def vocabulary(self) -> set[str]:
        return {word for file in self.own for line in self._code(file) for word in words(line)}

    @cached_property
    def definitions(self) -> dict[str, list[Place]]:
        """Where the user's files define each macro."""
        return self._index(_DEFINE)

    @cached_property
    def declarations(self) -> dict[str, list[Place]]:
        """Where they seem to define each macro, constant and type."""
        return self._index(f"{_DEFINE}|{_DECLARE}")

    @property
    def struct_names(self) -> list[str]:
        return list(self._index(KEYWORD + r"\s+(\w+)\s*(?:[:{]|$)"))

    def matching(self, file: str | None, pattern: str) -> list[Place]:
        lines = self._code(file) if file and self.owns(file) else []
        return [(file, number) for number, line in enumerate(lines, 1) if re.match(pattern, line)]

    def text(self, place: Place) -> str:
        """A line as it is written, with its ending."""
        return _line(self._text(place[0]), place[1]) if place[0] else ""

    def code(self, place: Place) -> str:
        """A line with blanks for its comments."""
        return _line(self._code(place[0]), place[1]) if place[0] else ""

    def keyword_line(self, struct: Struct) -> Place:
        """A compiler gives the line of a struct's name or brace, and `struct` may be on the one before."""
        here = struct.file, struct.line
        found = not self.owns(struct.file) or re.search(KEYWORD, self.code(here))
        return here if found or not struct.line else (struct.file, struct.line - 1)

    def around(self, place: Place) -> list[Conditional]:
        """The conditionals that hold a line, innermost first."""
        file, line = place
        if file is None or line is None or not self.owns(file):
            return []
        return [each for each in self.conditionals(file) if each.lines[0] < line < each.lines[-1]]

    def conditionals(self, file: str) -> list[Conditional]:
        if file not in self._conditionals:
            found = self._conditionals[file] = []
            open: list[tuple[list[int], set[str]]] = []
            for number, line in enumerate(self._code(file), 1):
                match = _DIRECTIVE.match(line)
                if match and match[1].startswith("if"):
                    open.append(([number], words(match[2])))
                elif match and open and match[1].startswith(("el", "endif")):
                    open[-1][0].append(number)
                    open[-1][1].update(words(match[2]))
                    if match[1] == "endif":
                        lines, named = open.pop()
                        found.append(Conditional(file, tuple(lines), frozenset(named - {"defined"})))
        return self._conditionals[file]

    def deletion(self, file: str, line: int) -> Edit:
        return Edit(file, line, 0, len(self.text((file, line))))

    def edited(self, edits: Iterable[Edit]) -> dict[str, str]:
        """The new text of each file that `edits` change."""
        files: dict[str, list[str]] = {}
        for edit in sorted(set(edits), reverse=True):
            lines = files.setdefault(edit.file, list(self._text(edit.file)))
            old = lines[edit.line - 1]
            lines[edit.line - 1] = old[: edit.start] + edit.text + old[edit.end :]
        return {file: "".join(lines) for file, lines in sorted(files.items())}

    def diff(self, edits: Sequence[Edit]) -> str:
        key = tuple(edits)
        if key not in self._diffs:  # Structs that point to each other share one fix.
            self._diffs[key] = self._diff(edits)
        return self._diffs[key]

    def _diff(self, edits: Sequence[Edit]) -> str:
        lines: list[str] = []
        for file, text in self.edited(edits).items():
            name = shown(file)
            lines += difflib.unified_diff(self._text(file), _split(text), name, name, n=1)
        return "".join(line.rstrip("\r\n").replace("\ufeff", "") + "\n" for line in lines)

    def _index(self, pattern: str) -> dict[str, list[Place]]:
        found: dict[str, list[Place]] = {}
        for file in self.own:
            for number, line in enumerate(self._code(file), 1):
                for match in re.finditer(pattern, line):
                    found.setdefault(match[match.lastindex or 0], []).append((file, number))
        return found

    def _text(self, file: str) -> list[str]:
        if file not in self._texts:
            try:
                with open(file, encoding="utf-8", errors="surrogateescape", newline="") as stream:
                    self._texts[file] = _split(stream.read())
            except OSError:
                self._texts[file] = []  # A #line directive can name any file.
        return self._texts[file]

    def _code(self, file: str) -> list[str]:
        def blank(match: re.Match[str]) -> str:
            return re.sub(r"[^\r\n]", " ", match[0]) if match[1] else match[0]

        if file not in self._codes:
            self._codes[file] = _split(_COMMENT.sub(blank, "".join(self._text(file))))
        return self._codes[file]


def _split(text: str) -> list[str]:
    """Unlike `splitlines`, this breaks only where a compiler does."""
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)


def _line(lines: Sequence[str], number: int | None) -> str:
    return lines[number - 1] if number and number <= len(lines) else ""
