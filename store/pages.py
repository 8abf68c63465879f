"""Reads LMDB's file without LMDB, which maps it, trusts it, and may die of a damaged page.

The layout is that of LMDB 0.9 on a 64-bit little-endian machine. Pages 0 and 1 each describe one
of the last two commits. All others belong to B-trees, hold a large value, or are free.
"""

import contextlib
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

_PAGE = struct.Struct("<Q2xHHH")  # number, kind, and the two ends of the unused middle
_NODE = struct.Struct("<IHH")  # size of the value, flags, size of the key
_TREE = struct.Struct("<32xQQ")  # entries, root
_COMMIT = struct.Struct("<I20xI28xQQ32xQQQQ")  # magic, page size, two trees, last page, id
_BRANCH, _LEAF, _OVERFLOW = 1, 2, 4
_LARGE, _TABLE = 1, 2  # a node's flags
_MAGIC, _NO_PAGE = 0xBEEFC0DE, 2**64 - 1
BEYOND_KEYS = b"\xff" * 512
_PAGE_SIZES = [4096, 8192, 16384, 32768]


class Tree(NamedTuple):
    entries: int
    root: int


class Commit(NamedTuple):
    id: int
    pages: int
    page_size: int
    free: Tree
    tables: Tree


class Node(NamedTuple):
    """An entry in a leaf. In a branch, `size` and `flags` make up the number of a child."""

    key: bytes
    flags: int
    size: int
    data: bytes  # the value, or the number of the first page of a large one

    @property
    def large(self) -> int | None:
        """The first page of a value that is too large for a leaf."""
        return int.from_bytes(self.data, "little") if self.flags == _LARGE else None

    @property
    def is_table(self) -> bool:
        return self.flags == _TABLE and len(self.data) == _TREE.size


class Leaf(NamedTuple):
    """The entries with `low <= key < high`. There are none if a page above them is damaged."""

    low: bytes
    high: bytes
    nodes: list[Node]


class PageFile(contextlib.AbstractContextManager["PageFile"]):
    """A catalog file, in any state. What cannot be read is left out, and never raises."""

    def __init__(self, path: Path) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        self.size = os.fstat(self._descriptor).st_size
        found = [self._commit(offset) for offset in [0, *_PAGE_SIZES]]
        self.commits = sorted(filter(None, found), reverse=True)  # the latest first
        self.page_size = self.commits[0].page_size if self.commits else os.sysconf("SC_PAGESIZE")
        self.pages = self.size // self.page_size

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)

    def is_cut_short(self) -> bool:
        """Whether pages in use are missing. LMDB may leave free ones at the end unwritten."""
        free = self.free_pages()
        return free is None or not free.issuperset(range(self.pages, self.commits[0].pages))

    def free_pages(self) -> set[int] | None:
        """None if the list of them is damaged."""
        if not self.commits:
            return None
        leaves = self.leaves(self.commits[0].free)
        lists = [self.value(node) for leaf in leaves for node in leaf.nodes]
        if len(lists) != self.commits[0].free.entries or any(len(it or b"") < 8 for it in lists):
            return None
        arrays = (np.frombuffer(it, "<u8", len(it) // 8) for it in lists if it)
        return {page for array in arrays for page in array[1:][: int(array[0])].tolist()}

    def directory(self, root: int) -> dict[str, Tree]:
        """The tables that a commit's own tree names."""
        return {
            node.key.decode(errors="replace"): Tree(*_TREE.unpack(node.data))
            for leaf in self.leaves(Tree(0, root))
            for node in leaf.nodes
            if node.is_table
        }

    def leaves(self, tree: Tree) -> Iterator[Leaf]:
        """A tree's leaves in order. Together they cover every key."""
        reached = set()
        waiting = [] if tree.root == _NO_PAGE else [(b"", BEYOND_KEYS, tree.root)]
        while waiting:
            low, high, number = waiting.pop()
            kind, nodes = self._page(number) if number not in reached else (0, [])
            reached.add(number)
            if kind == _BRANCH and nodes:
                bounds = [low, *(node.key for node in nodes[1:]), high]
                children = (node.size | node.flags << 32 for node in nodes)
                waiting += reversed(list(zip(bounds, bounds[1:], children, strict=False)))
            else:
                yield Leaf(low, high, nodes)

    def loose_leaves(self) -> Iterator[tuple[int, list[Node]]]:
        """Every page that is a leaf, or was one before it was freed, and its number."""
        for number in range(self.pages):
            if nodes := self.leaf(number):
                yield number, nodes

    def leaf(self, number: int) -> list[Node]:
        kind, nodes = self._page(number)
        return nodes if kind == _LEAF else []

    def value(self, node: Node) -> bytes | None:
        if (number := node.large) is None:
            return node.data if len(node.data) == node.size else None
        pages = self._read(number, _PAGE.size + node.size)
        intact = pages and _PAGE.unpack_from(pages)[:2] == (number, _OVERFLOW)
        return pages[_PAGE.size :] if intact else None

    def large_value(self, number: int) -> bytes:
        """The large value that starts on a page, if one does, less any zeros at its end.

        Its length is known only to its leaf, but LMDB clears the rest of its last page.
        """
        with contextlib.suppress(struct.error):
            stored_number, kind, low, high = _PAGE.unpack(self._read(number, _PAGE.size))
            if (stored_number, kind) == (number, _OVERFLOW):
                pages = self._read(number, (low | high << 16) * self.page_size)
                return pages[_PAGE.size :].rstrip(b"\0")
        return b""

    def _page(self, number: int) -> tuple[int, list[Node]]:
        page = self._read(number, self.page_size)
        with contextlib.suppress(struct.error):
            stored_number, kind, lower, _ = _PAGE.unpack_from(page)
            if stored_number == number and kind in (_BRANCH, _LEAF):
                starts = struct.unpack_from(f"<{(lower - _PAGE.size) // 2}H", page, _PAGE.size)
                return kind, [_node(page, start, kind) for start in starts]
        return 0, []

    def _read(self, number: int, size: int) -> bytes:
        """Empty unless all of it is there."""
        if number * self.page_size + size <= self.size:
            with contextlib.suppress(OSError):  # a bad sector
                return os.pread(self._descriptor, size, number * self.page_size)
        return b""

    def _commit(self, offset: int) -> Commit | None:
        with contextlib.suppress(OSError, struct.error):
            stored = os.pread(self._descriptor, _COMMIT.size, offset + _PAGE.size)
            magic, page_size, *trees, last_page, id = _COMMIT.unpack(stored)
            if magic == _MAGIC and page_size in _PAGE_SIZES and offset in (0, page_size):
                return Commit(id, last_page + 1, page_size, Tree(*trees[:2]), Tree(*trees[2:]))
        return None


def _node(page: bytes, start: int, kind: int) -> Node:
    size, flags, key_size = _NODE.unpack_from(page, start)
    data = start + _NODE.size + key_size
    length = 0 if kind == _BRANCH else 8 if flags == _LARGE else size
    return Node(page[start + _NODE.size : data], flags, size, page[data : data + length])
