"""Writes a method's next generation of shortlist files, from the catalog alone."""

import numpy as np
from msgspec.structs import replace

from engine.arrays import Ids
from engine.shortlist.model import Model
from engine.shortlist.space import Space
from engine.signature_reader import BLOCK, SignatureReader
from store.records import SnapshotDetails
from store.snapshots import Draft, Files
from store.view import View

_TURNOVER = 3  # retrain once changes outnumber the images of the last training by this much
_DRIFT = 1.5  # or once new images fit that much worse, and are a tenth of the collection


def write(
    view: View, method: str, draft: Draft, earlier: Files | None
) -> tuple[int, SnapshotDetails]:
    """Update the earlier generation while its training still fits, or else start afresh.

    Returns the last change that the files reflect, and what the next generation needs to know.
    """
    readers = SignatureReader.open(view, method).spaces()
    signatures, count = readers[0], view.covered(method)
    if earlier:
        _, changed = view.changes(method, earlier.snapshot.sequence)
        if not _outgrown(earlier, signatures, changed):
            for reader in readers:
                Space.read(earlier, reader).write(draft, changed, reader.blocks(changed))
            old = earlier.snapshot.details
            changes = old.changes + len(changed)
            return view.header.sequence, replace(old, images=count, changes=changes)
    ids, error = view.described(method), 0.0
    for reader in readers if count else ():
        space = Space.train(reader, ids)
        space.write(draft, ids[:0], reader.blocks())
        if reader is signatures:
            error = _quantisation_error(space.model, reader, ids)
    return view.header.sequence, SnapshotDetails(count, trained_on=count, quantisation_error=error)


def _outgrown(earlier: Files, reader: SignatureReader, changed: Ids) -> bool:
    details, count = earlier.snapshot.details, reader.view.covered(reader.name)
    if not details.images:
        return True
    trained_on, changes = details.trained_on, details.changes + len(changed)
    # A small collection is retrained every time, since that is quick.
    if trained_on < BLOCK or changes >= _TURNOVER * trained_on or count <= trained_on / 4:
        return True
    if changes < count / 10:
        return False
    return (
        _quantisation_error(Space.read(earlier, reader).model, reader, changed)
        > _DRIFT * details.quantisation_error
    )


def _quantisation_error(model: Model, reader: SignatureReader, ids: Ids) -> float:
    _, sample = reader.read(np.random.default_rng(1).permutation(ids)[: BLOCK // 2])
    return model.quantisation_error(sample) if len(sample) else 0.0
