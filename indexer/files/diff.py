"""Comparing the files with the index, by their stamps alone: no file is opened."""

import collections
import os
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from engine.status import is_online
from indexer.files.file_list import FileList
from indexer.files.scan import Scan, Scope
from indexer.report import Listener
from store.catalog import Catalog
from store.records import Failure, File, Root, beneath, stamp


class Diff:
    """How the files in some scopes differ from the index."""

    def __init__(
        self, catalog: Catalog, scopes: Sequence[Scope], listener: Listener, retry: bool
    ) -> None:
        self.pending = FileList()  # new or different
        self.displaced: set[int] = set()  # images whose files are gone or different
        self.obsolete: list[Failure] = []
        self.roots: list[Root] = []  # with what was learnt about them
        self.skipped: collections.Counter[bytes] = collections.Counter()
        self.warnings: list[str] = []
        self.unchanged = self.still_failed = 0
        self._catalog, self._listener, self._retry = catalog, listener, retry
        self._seen = 0
        for scope in scopes:
            self._diff(scope)
        self.pending.sort()

    @property
    def differs(self) -> bool:
        return bool(self.pending or self.displaced or self.obsolete or self.roots)

    def _diff(self, scope: Scope) -> None:
        root, top = scope
        with self._catalog.read() as view:
            roots = view.roots()
            ids = view.within(root.id, top)
            stamps = view.columns()["stamp"][ids]
            failures = [
                failure
                for failure in view.failures()
                if failure.root == root.id and beneath(top, failure.relative)
            ]
        index = os.fsencode(self._catalog.folder)
        scan = Scan(scope, roots, index)
        unseen = set(stamps.tolist())
        unseen_failures = set() if self._retry else {failure.stamp for failure in failures}
        seen_before = self._seen
        self._compare(scan, root.id, unseen, unseen_failures)

        kept = dict(scan.unreadable)
        for mount in set(root.mounts) - set(scan.mounts):
            if beneath(top, mount) is not None and self._is_unmounted(Scope(root, mount)):
                kept[mount] = "its drive is not mounted"
        emptied = len(ids) and self._seen == seen_before and not scan.excluded
        if emptied and not (top and any(Scan(Scope(root), roots, index))):
            kept.setdefault(top, "it has no pictures now")

        displaced = ids[np.isin(stamps, np.fromiter(unseen, np.uint64))] if unseen else ids[:0]
        with self._catalog.read() as view:
            for folder, reason in sorted(kept.items()):
                held = view.within(root.id, folder)
                displaced = np.setdiff1d(displaced, held, assume_unique=True)
                self._warn_of(Scope(root, folder), reason, len(held))
        self.displaced.update(displaced.tolist())
        self.obsolete += [
            failure
            for failure in failures
            if (self._retry or failure.stamp in unseen_failures)
            and all(beneath(folder, failure.relative) is None for folder in kept)
        ]
        self.skipped += scan.skipped
        if not top and top not in kept:
            mounts = tuple(sorted({*scan.mounts, *(set(root.mounts) & set(kept))}))
            skipped = dict(sorted(scan.skipped.items()))
            if (learnt := replace(root, mounts=mounts, skipped=skipped)) != root:
                self.roots.append(learnt)
        if links := sorted(scan.outward_links):
            others = f" and {len(links) - 1} more" if len(links) > 1 else ""
            self.warnings.append(
                f"did not follow the link {os.fsdecode(Scope(root, links[0]).path)}{others} out of "
                "the indexed folders: to index a link's folder, name the link in a build"
            )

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
