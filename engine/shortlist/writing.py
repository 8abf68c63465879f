"""Writes a method's next generation of shortlist files, from the catalog alone."""

from typing import Any

import numpy as np

from engine.arrays import Ids
from engine.shortlist.model import Model
from engine.shortlist.space import Space
from engine.source import BLOCK, Source
from store.snapshots import Draft, Files
from store.view import View

_TURNOVER = 3  # retrain once changes outnumber the images of the last training by this much
_DRIFT = 1.5  # or once new images fit that much worse, and are a tenth of the collection


def write(
    view: View, method: str, draft: Draft, earlier: Files | None
) -> tuple[int, dict[str, Any]]:
    """Update the earlier generation while its training still fits, or else start afresh.

    Returns the last change that the files reflect, and what the next generation needs to know.
    """
    sources = Source.open(view, method).spaces()
    signatures = sources[0]
    _, changed = view.changes(method, earlier.snapshot.sequence if earlier else 0)
    count = view.covered(method)
    details: dict[str, Any] = {"images": count}
    if earlier and not _outgrown(earlier, signatures, changed):
        old = earlier.snapshot.details
        details |= {"changes": old["changes"] + len(changed)}
        details |= {"trained_on": old["trained_on"], "misfit": old["misfit"]}
        for source in sources:
            Space.read(earlier, source).write(draft, changed, source.blocks(changed))
    elif count:
        ids = view.described(method)
        for source in sources:
            space = Space.train(source, ids)
            space.write(draft, ids[:0], source.blocks())
            if source is signatures:
                misfit = _misfit(space.model, source, ids)
        details |= {"changes": 0, "trained_on": count, "misfit": misfit}
    return view.header.sequence, details


def _outgrown(earlier: Files, source: Source, changed: Ids) -> bool:
    details, count = earlier.snapshot.details, source.view.covered(source.name)
    if not details["images"]:
        return True
    trained_on, changes = details["trained_on"], details["changes"] + len(changed)
    # A small collection is retrained every time, since that is quick.
    if trained_on < BLOCK or changes >= _TURNOVER * trained_on or count <= trained_on / 4:
        return True
    if changes < count / 10:
        return False
    return _misfit(Space.read(earlier, source).model, source, changed) > _DRIFT * details["misfit"]


def _misfit(model: Model, source: Source, ids: Ids) -> float:
    _, sample = source.read(np.random.default_rng(1).permutation(ids)[: BLOCK // 2])
    return model.misfit(sample) if len(sample) else 0.0
