"""Comparing the files with the index, by their stamps alone: no file is opened."""

import collections
import itertools
import os
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from engine.status import NO_PICTURES, is_online
from indexer.files.scan import Scan, Scope
from indexer.report import Listener
from store.catalog import Catalog
from store.records import Failure, File, beneath, stamp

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


class Diff:
    """How the files in some scopes differ from the index.

    A file that failed and has not changed is left alone, unless `retry` says otherwise.
    """

    def __init__(
        self,
        catalog: Catalog,
        scopes: Sequence[Scope],
        listener: Listener,
        retry: Callable[[Failure], bool],
    ) -> None:
        self.pending = FileList()  # new or different
        self.displaced: set[int] = set()  # images whose files are gone or different
        self.obsolete: list[Failure] = []
        self.skipped: collections.Counter[bytes] = collections.Counter()
        self.warnings: list[str] = []
        self.unchanged = self.still_failed = 0
        self._catalog, self._listener, self._retry = catalog, listener, retry
        self._seen = 0
        with catalog.read() as view:
            self._known = view.roots()
        # The scanned roots, as they are to be recorded once the differences have been dealt with.
        self.roots = {scope.root.id: scope.root for scope in scopes}
        for scope in scopes:
            self._diff(scope)
        self.pending.sort()

    @property
    def differs(self) -> bool:
        learnt = any(root not in self._known for root in self.roots.values())
        return bool(self.pending or self.displaced or self.obsolete or learnt)

    def _diff(self, scope: Scope) -> None:
        root, top = scope
        with self._catalog.read() as view:
            ids = view.within(root.id, top)
            stamps = view.column("stamp")[ids]
            failures = [
                failure
                for failure in view.failures()
                if failure.root == root.id and beneath(top, failure.relative)
            ]
        scan, seen_before = self._scan(scope), self._seen
        unseen = set(stamps.tolist())
        unseen_failures = {failure.stamp for failure in failures if not self._retry(failure)}
        self._compare(scan, root.id, unseen, unseen_failures)
        unscanned = self._unscanned(scope, scan, emptied=len(ids) > 0 and self._seen == seen_before)

        displaced = ids[np.isin(stamps, np.fromiter(unseen, np.uint64))] if unseen else ids[:0]
        with self._catalog.read() as view:
            for folder, reason in sorted(unscanned.items()):
                held = view.within(root.id, folder)
                displaced = np.setdiff1d(displaced, held, assume_unique=True)
                self._warn_of(Scope(root, folder), reason, len(held))
            self.displaced.update(displaced.tolist())
            for failure in failures:
                if not (self._retry(failure) or failure.stamp in unseen_failures):
                    # It is still there, so the image from before a passing fault stays.
                    self.displaced.discard(view.id_in(root.id, failure.relative) or 0)
                elif all(beneath(folder, failure.relative) is None for folder in unscanned):
                    self.obsolete.append(failure)
        self.skipped += scan.skipped
        self._learn(scope, scan, unscanned)
        if links := sorted(scan.outward_links):
            others = f" and {len(links) - 1} more" if len(links) > 1 else ""
            self.warnings.append(
                f"did not follow the link {os.fsdecode(Scope(root, links[0]).path)}{others} out of "
                "the indexed folders: to index a link's folder, name the link in a build"
            )

    def _scan(self, scope: Scope) -> Scan:
        return Scan(scope, self._known, os.fsencode(self._catalog.folder))

    def _unscanned(self, scope: Scope, scan: Scan, emptied: bool) -> dict[bytes, str]:
        """The folders whose images stay although they were not seen, and why."""
        root, top = scope
        found = dict(scan.unreadable)
        for mount in set(root.mounts) - set(scan.mounts):
            if beneath(top, mount) is not None and self._is_unmounted(Scope(root, mount)):
                found[mount] = "its drive is not mounted"
        if emptied and not scan.passed_over and not (top and any(self._scan(Scope(root)))):
            found.setdefault(top, NO_PICTURES if is_online(scope.path) else "it is empty")
        return found

    def _learn(self, scope: Scope, scan: Scan, unscanned: dict[bytes, str]) -> None:
        root = self.roots[scope.root.id]
        elsewhere = {
            folder: reason
            for folder, reason in root.unscanned.items()
            if beneath(scope.top, folder) is None
        }
        root = replace(root, unscanned=dict(sorted((elsewhere | unscanned).items())))
        if not scope.top and (b"" not in unscanned or is_online(root.path)):
            mounts = tuple(sorted({*scan.mounts, *(set(root.mounts) & set(unscanned))}))
            skipped = dict(sorted(scan.skipped.items()))
            root = replace(root, mounts=mounts, skipped=skipped, unfinished=False)
        self.roots[root.id] = root

    def _compare(self, scan: Scan, root: int, unseen: set[int], unseen_failures: set[int]) -> None:
        for relative, status in scan:
            facts = root, relative, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            key = stamp(*facts)
            if key in unseen:
                unseen.remove(key)
                unseen_failures.discard(key)  # an indexed file may have failed a later method
                self.unchanged += 1
            elif key in unseen_failures:
                unseen_failures.remove(key)
                self.still_failed += 1
            else:
                self.pending.append(File(*facts))
            self._seen += 1
            if self._seen % 1000 == 0:
                self._listener.advance("Scanning", self._seen, None)

    def _is_unmounted(self, drive: Scope) -> bool:
        with self._catalog.read() as view:
            return not is_online(drive.path) and len(view.within(drive.root.id, drive.top)) > 0

    def _warn_of(self, scope: Scope, reason: str, images: int) -> None:
        message = f"could not scan {os.fsdecode(scope.path)} ({reason})"
        if images:
            message += (
                f", and kept its {images:,} indexed images: "
                "if it has moved or gone for good, use `lookalike relocate` or `lookalike forget`"
            )
        self.warnings.append(message)
