"""The files that a build has still to deal with, in little memory."""

import itertools
import struct
import zlib
from collections.abc import Iterator

import msgspec

from store.records import File

_STATUS = struct.Struct("qqqqq")  # size, then each time as seconds and nanoseconds
_BILLION = 10**9
_BLOCK = 1000  # files


class FileList:
    """Files at about a hundred bytes each, as a first build holds them all."""

    def __init__(self) -> None:
        self._packed: list[bytes] = []

    def append(self, file: File) -> None:
        times = *divmod(file.mtime_ns, _BILLION), *divmod(file.ctime_ns, _BILLION)
        status = _STATUS.pack(file.size, *times)
        self._packed.append(b"%b%b\0%b" % (file.root.to_bytes(4), file.relative, status))

    def sort(self) -> None:
        """By root and path, so that ids do not depend on the order in which a disk lists files."""
        self._packed.sort()

    def __len__(self) -> int:
        return len(self._packed)

    def drain(self) -> Iterator[File]:
        """The files in order. The list is left empty, and may be filled again meanwhile."""
        # Compressed, they are out of the way of whatever a long build needs memory for.
        blocks = [
            zlib.compress(msgspec.msgpack.encode(self._packed[start : start + _BLOCK]), 1)
            for start in range(0, len(self._packed), _BLOCK)
        ]
        self._packed = []
        unpacked = (msgspec.msgpack.decode(zlib.decompress(block)) for block in blocks)
        for item in itertools.chain.from_iterable(unpacked):
            size, mtime, mtime_ns, ctime, ctime_ns = _STATUS.unpack(item[-_STATUS.size :])
            place = int.from_bytes(item[:4]), item[4 : -_STATUS.size - 1]
            yield File(*place, size, mtime * _BILLION + mtime_ns, ctime * _BILLION + ctime_ns)
