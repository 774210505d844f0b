"""The header of an image, in every format. docs/interop.md describes them."""

from __future__ import annotations

import struct
import zlib
from typing import Any, NamedTuple

from ..errors import ImageError

FORMAT = 2
_MAGIC = b"CUFERRY\0"
# Every format starts with the magic, its number, and a checksum of what follows.
_START = struct.Struct("<8sII")
# The fingerprint, where the frame starts, the sizes of the head, four tables and the data, and the head.
_REST_1 = struct.Struct("<32s7Q40s")
# The fingerprint, where the frame starts, the size of the data and the number of tables. The size of each
# table follows, and then the head, which is as long as the root's view.
_REST_2 = struct.Struct("<32s3Q")


class Header(NamedTuple):
    format: int
    checksum: int
    fingerprint: bytes
    frame_start: int
    data_size: int
    table_sizes: tuple[int, ...]
    head: bytes


def write(header: Header) -> bytes:
    """In the present format."""
    count = len(header.table_sizes)
    return (
        _START.pack(_MAGIC, FORMAT, header.checksum)
        + _REST_2.pack(header.fingerprint, header.frame_start, header.data_size, count)
        + struct.pack(f"<{count}Q", *header.table_sizes)
        + header.head
    )


def read(data: Any) -> Header:
    if not isinstance(data, bytes) or len(data) < _START.size or not data.startswith(_MAGIC):
        raise ImageError("This is not a cuferry image, or its header is damaged.")
    _, format, checksum = _START.unpack_from(data)
    rest = data[_START.size :]
    try:
        if format == 1:
            fingerprint, frame_start, head_size, *sizes, data_size, head = _REST_1.unpack(rest)
            return Header(1, checksum, fingerprint, frame_start, data_size, tuple(sizes), head[:head_size])
        if format == 2:
            fingerprint, frame_start, data_size, count = _REST_2.unpack_from(rest)
            if count != 4:
                raise ImageError("The image's header is damaged. Pack the value again.")
            tables = struct.unpack_from(f"<{count}Q", rest, _REST_2.size)
            head = rest[_REST_2.size + 8 * count :]
            return Header(2, checksum, fingerprint, frame_start, data_size, tables, head)
    except struct.error:
        raise ImageError("The image's header is truncated. Pack the value again.") from None
    raise ImageError(
        f"The image has format {format}, and this cuferry reads formats 1 to {FORMAT}. Upgrade cuferry."
    )


def checksum(header: bytes, description: str, tables: Any, data: Any) -> int:
    """That of format 1 leaves the description out."""
    covered = [header[_START.size :], tables, data]
    if read(header).format > 1:
        covered.insert(1, description.encode(errors="replace"))
    value = 0
    for each in covered:
        value = zlib.crc32(each, value)
    return value
