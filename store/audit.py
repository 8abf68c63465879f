"""Checks that the catalog's tables agree with one another."""

import collections
import os
from collections.abc import Iterator

import numpy as np

from store import keys
from store.records import KEYED, Record
from store.view import View


def audit(view: View) -> list[str]:
    """One line for each kind of fault. A sound index has none."""
    faulty = collections.defaultdict(list)
    after = 0
    while records := view.records(after, limit=1000):
        for record in records:
            for fault in _record_faults(view, record):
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
    for method, slot in view.header.slots.items():
        if not np.isin(view.described(method), ids).all():
            faults.append(f"{method} has signatures of images that are not in the index")
        if view.tables.count(f"label_maps.{slot}") != view.covered(method):
            faults.append(f"{method} does not have one label map for each signature")
    return faults


def _record_faults(view: View, record: Record) -> Iterator[str]:
    if record.id > view.last_id():
        yield "have ids that were never given"
        return
    if record.root != KEYED and all(root.id != record.root for root in view.roots()):
        yield "belong to no indexed folder"
    if view.id_in(record.root, record.relative) != record.id:
        yield "are not found by their path"
    if view.tables.get("digests", keys.digest(record.digest) + keys.number(record.id)) is None:
        yield "are not found by their content"
    columns = view.columns()
    folder = view.folder_number(record.root, os.path.dirname(record.relative))
    if (columns["folder"][record.id], columns["size"][record.id]) != (folder, record.size):
        yield "have attributes that disagree with their record"
