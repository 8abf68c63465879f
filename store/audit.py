"""Checks that the catalog's tables agree with one another."""

import collections
import os
from collections.abc import Iterator

import numpy as np

from store import keys
from store.records import KEYED, KEYPOINTS, Record
from store.view import View


def audit(view: View) -> list[str]:
    """One line for each kind of fault. A sound index has none."""
    faulty = collections.defaultdict(list)
    after, columns = 0, view.columns()
    while records := view.records(after, limit=1000):
        for record in records:
            for fault in _record_faults(view, record, columns):
                faulty[fault].append(record.id)
        after = records[-1].id
    faults = [f"{len(ids):,} images, the first with id {ids[0]}, {f}" for f, ids in faulty.items()]

    ids = view.select()
    sizes = {
        "attributes": len(ids),
        "paths": view.tables.count("paths"),
        "digests": view.tables.count("digests"),
    }
    faults += [
        f"the table of {table} has {size:,} entries for {view.count():,} images"
        for table, size in sizes.items()
        if size != view.count()
    ]
    for method in (*view.methods(), KEYPOINTS):
        if not np.isin(view.described(method), ids).all():
            faults.append(f"{method} has entries of images that are not in the index")
    for method, slot in view.header.slots.items():
        if view.tables.count(f"label_maps.{slot}") != view.covered(method):
            faults.append(f"{method} does not have one label map for each signature")
    return faults


def _record_faults(view: View, record: Record, columns: dict[str, np.ndarray]) -> Iterator[str]:
    if record.id > view.last_id():
        yield "have ids that were never given"
        return
    if record.root != KEYED and all(root.id != record.root for root in view.roots()):
        yield "belong to no indexed folder"
    if view.id_in(record.root, record.relative) != record.id:
        yield "are not found by their path"
    if view.tables.get("digests", keys.digest(record.digest) + keys.number(record.id)) is None:
        yield "are not found by their content"
    if record.key is not None and view.id_of_key(record.key) != record.id:
        yield "are not found by their key"
    folder = view.folder_number(record.root, os.path.dirname(record.relative))
    if (columns["folder"][record.id], columns["size"][record.id]) != (folder, record.size):
        yield "have attributes that disagree with their record"
