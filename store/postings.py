"""For each value of each field, the ids that have it, so that a filter reads no image's fields."""

import collections
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from store import keys
from store.records import Fields
from store.tables import Tables

CHUNK_IDS = 500  # so that a write is small however many images share a value


def having(tables: Tables, name: str, values: Iterable[str], length: int) -> NDArray[np.bool_]:
    """For each id below `length`, whether its field has any of the values."""
    found = np.zeros(length, bool)
    for value in set(values):
        found[_listed(tables, keys.text(name, value))] = True
    return found


def having_only(tables: Tables, name: str, values: Iterable[str]) -> NDArray[np.int64]:
    """The sorted ids whose field has some of the values, and no other."""
    none = np.empty(0, np.int64)
    lists = [_listed(tables, keys.text(name, value)) for value in set(values)]
    ids, counts = np.unique(np.concatenate([none, *lists]), return_counts=True)
    keep = np.zeros(len(ids), bool)
    for count in np.unique(counts).tolist():
        keep |= (counts == count) & np.isin(ids, _listed(tables, _size_term(name, count)))
    return ids[keep]


def _terms(fields: Fields) -> set[bytes]:
    """The lists that an image is on: one for each value, and one for how many each field has."""
    found = set()
    for name, value in fields.items():
        values = {value} if isinstance(value, str) else set(value)
        found |= {keys.text(name, it) for it in values} | {_size_term(name, len(values))}
    return found


def _size_term(name: str, count: int) -> bytes:
    return keys.text(name, "size", str(count))


def _listed(tables: Tables, term: bytes) -> NDArray[np.int64]:
    return keys.to_ids(b"".join([ids for _, ids in tables.scan("postings", term)]))


class Postings:
    """The changes that an edit makes to the lists, each chunk written once at its end."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._listed: dict[bytes, dict[int, bool]] = collections.defaultdict(dict)

    def change(self, id: int, old: Fields, new: Fields) -> None:
        after, chunk = _terms(new), keys.number(id // CHUNK_IDS)
        for term in _terms(old) ^ after:
            self._listed[term + chunk][id] = term in after

    def write(self) -> None:
        for key, listed in sorted(self._listed.items()):
            stored = keys.to_ids(self._tables.get("postings", key) or b"").tolist()
            if ids := sorted(id for id in {*stored, *listed} if listed.get(id, True)):
                self._tables.put("postings", key, b"".join(map(keys.number, ids)))
            else:
                self._tables.delete("postings", key)
