"""What can still be read of a catalog file, and what is wrong with it. LMDB never touches it."""

import bisect
import collections
import contextlib
import functools
import itertools
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from store import keys
from store.environment import FORMAT, MARKER, format_of, name_in_format_1
from store.pages import BEYOND_KEYS, Node, PageFile, Tree
from store.records import Header
from store.tables import MIRRORS, TABLES, read_spare_header, unseal

_TRIALS = 5_000_000  # of a value against a key, to find the one that its checksum fits


class Found(NamedTuple):
    """An entry whose checksum is right. Unless it is `current`, it may since have been changed."""

    key: bytes
    value: bytes
    current: bool = True


class Gaps:
    """The ranges of a table's keys that damage hides, added in order."""

    def __init__(self) -> None:
        self._lows: list[bytes] = []
        self._highs: list[bytes] = []

    def add(self, low: bytes, high: bytes) -> None:
        self._lows.append(low)
        self._highs.append(high)

    def __bool__(self) -> bool:
        return bool(self._lows)

    def __contains__(self, key: bytes) -> bool:
        place = bisect.bisect(self._lows, key)
        return place > 0 and key < self._highs[place - 1]


class Remains:
    """The entries of a file's last commit, and failing those, of earlier ones.

    A page that is lost hides all the leaves below it. They are found again by reading every page,
    since a value's checksum tells which table it belongs to.
    """

    def __init__(self, file: PageFile, folder: Path) -> None:
        self._file, self._folder = file, folder
        self.gaps: dict[str, Gaps] = {}  # of the tables that have been read
        self.short: set[str] = set()  # those of them that may have lost entries
        self._trees = file.directory(file.commits[0].tables.root) if file.commits else {}
        self.format = self._format()
        self._header_key = keys.HEADER if self.format == FORMAT else keys.FORMAT
        self._free = file.free_pages()
        if self.format != FORMAT:
            # With no checksums, only a commit's own pages can be trusted.
            if not self._header_of(self._trees) and len(file.commits) == 2:
                self._trees = file.directory(file.commits[1].tables.root)
        elif len(file.commits) < 2:  # the one that is lost may have been the last
            latest = max([self._trees, *self._directories], key=self._revision)
            if latest is not self._trees:
                self._trees, self._free = latest, None

    def faults(self, tables: list[str], progress: Callable[[int, int], None]) -> list[str]:
        """One line for each table that is not whole."""
        found = [] if len(self._file.commits) == 2 else ["a record of a commit is damaged"]
        if not self._trees:
            return [*found, "the list of tables is damaged"]
        for done, table in enumerate(tables):
            progress(done, len(tables))
            count = sum(1 for _ in self._reachable(table))
            if tree := self._tree(table, self._trees):
                if count != tree.entries or self.gaps[table]:
                    found.append(f"{count:,} of the {tree.entries:,} entries of {table} are intact")
            elif self.format == FORMAT:
                found.append(f"the table of {table} is missing")
        return found

    def header(self) -> Header | None:
        found = [it for it in self.entries("meta") if it.key == self._header_key]
        versions = [it.value for it in found if it.current] or [
            read_spare_header(self._folder) or b"",
            *(it.value for it in found),
        ]
        headers = filter(None, map(_header, versions))
        return max(headers, key=lambda header: header.revision, default=None)

    def entries(self, table: str) -> Iterator[Found]:
        """A table's entries, the surest first. A key comes again if it has other versions."""
        copies = [table, MIRRORS[table]] if table in MIRRORS else [table]
        found = set()
        reachable = itertools.chain.from_iterable(map(self._reachable, copies))
        for entry in itertools.chain(reachable, self._hidden(copies, current=True)):
            found.add(entry.key)
            yield entry
        tree = self._tree(table, self._trees)
        hidden = all(self.gaps[copy] for copy in copies)
        if hidden and (len(found) < tree.entries if tree else self._free is None):
            self.short.add(table)
        # Where the free pages are known, a stale page is worth a look only for what has no source.
        if table in self.short and (self._free is None or table in MIRRORS):
            yield from self._hidden(copies, current=False)

    def large_values(self, table: str, wanted: Collection[bytes]) -> Iterator[Found]:
        """Those of some keys' values that are intact, though the leaf that led to them is not."""
        if self.format == FORMAT and wanted and len(wanted) * len(self._unclaimed) <= _TRIALS:
            for page in self._unclaimed:
                stored = self._file.large_value(page)
                for zeros, key in itertools.product([b"", b"\0"], wanted):
                    if (value := unseal(table, key, stored + zeros)) is not None:
                        yield Found(key, value)
                        break

    def _hidden(self, copies: list[str], current: bool) -> Iterator[Found]:
        """The entries in every copy's gaps, from leaves that are known to be in use, or not."""
        gaps = [self.gaps[copy] for copy in copies]
        for copy in copies if self.format == FORMAT and all(gaps) else ():
            pages = (it for it in self._loose_leaves[copy] if self._is_in_use(it) == current)
            for node in itertools.chain.from_iterable(map(self._file.leaf, pages)):
                value = self._value(copy, node)
                if value is not None and all(node.key in it for it in gaps):
                    yield Found(node.key, value, current)

    def _reachable(self, table: str) -> Iterator[Found]:
        self.gaps[table] = gaps = Gaps()
        if (tree := self._tree(table, self._trees)) is None:
            if self.format == FORMAT:
                gaps.add(b"", BEYOND_KEYS)
            return
        for leaf in self._file.leaves(tree):
            values = [(node.key, self._value(table, node)) for node in leaf.nodes]
            yield from (Found(key, value) for key, value in values if value is not None)
            if not values or any(value is None for _, value in values):
                gaps.add(leaf.low, leaf.high)

    def _value(self, table: str, node: Node) -> bytes | None:
        stored = self._file.value(node)
        if stored is None or self.format != FORMAT:
            return stored
        if (table, node.key) == ("meta", keys.FORMAT):
            return stored if stored == MARKER else None
        return unseal(table, node.key, stored)

    def _tree(self, table: str, trees: dict[str, Tree]) -> Tree | None:
        return trees.get(table) or trees.get(name_in_format_1(table))

    def _is_in_use(self, page: int) -> bool:
        free = self._free
        return free is not None and page not in free and page < self._file.commits[0].pages

    def _format(self) -> int:
        """By the names of the tables, since the value that states it has no checksum."""
        trees = self._trees or next(iter(self._directories), {})
        for node in self._meta(trees):
            if node.key == keys.FORMAT:
                with contextlib.suppress(msgspec.DecodeError):
                    format_of(self._file.value(node) or b"", self._folder)  # refuses a later one
        return 1 if any(name.startswith("outlines.") for name in trees) else FORMAT

    def _meta(self, trees: dict[str, Tree]) -> list[Node]:
        leaves = self._file.leaves(trees["meta"]) if "meta" in trees else []
        return [node for leaf in leaves for node in leaf.nodes]

    def _header_of(self, trees: dict[str, Tree]) -> Header | None:
        nodes = (node for node in self._meta(trees) if node.key == self._header_key)
        values = (self._value("meta", node) for node in nodes)
        return _header(next(values, None) or b"")

    def _revision(self, trees: dict[str, Tree]) -> int:
        header = self._header_of(trees)
        return header.revision if header else -1

    @functools.cached_property
    def _directories(self) -> list[dict[str, Tree]]:
        """The list of tables of every commit of which one is left."""
        pages = (page for page, nodes in self._file.loose_leaves() if nodes[0].is_table)
        return [self._file.directory(page) for page in pages]

    @functools.cached_property
    def _loose_leaves(self) -> dict[str, list[int]]:
        """The pages that are or were each table's leaves."""
        found = collections.defaultdict(list)
        for page, nodes in self._file.loose_leaves():
            values = ((node.key, self._file.value(node) or b"") for node in nodes)
            owners = (it for entry in values for it in TABLES if unseal(it, *entry) is not None)
            found[next(owners, "")].append(page)
        return found

    @functools.cached_property
    def _unclaimed(self) -> list[int]:
        """The first pages of the large values that are in use, and that no leaf leads to."""
        pages = set(filter(self._is_in_use, range(self._file.pages)))
        claimed = {node.large for page in pages for node in self._file.leaf(page)}
        return sorted(page for page in pages - claimed if self._file.large_value(page))


def _header(stored: bytes) -> Header | None:
    with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
        return msgspec.msgpack.decode(stored, type=Header)
    return None
