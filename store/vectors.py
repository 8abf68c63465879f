"""FAISS inverted-file indexes: searched where they lie on disk, and written as a stream."""

import abc
import math
import struct
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import IO, Any, ClassVar, Self

import faiss
import numpy as np
from numpy.typing import NDArray

from store.keys import Ids

Vectors = NDArray[np.float32]
Codes = NDArray[np.uint8]
Entries = tuple[Codes, Ids]  # codes, and their labels

_FLAT_BELOW = 20_000  # vectors
_MOST_LISTS = 1024
_LEAST_PROBES = 4
# New entries wait in memory until they are this many, and this share of the whole.
_SPILL_ENTRIES, _SPILL_SHARE = 1_000_000, 1 / 16


def centroids(vectors: Vectors, count: int) -> Vectors:
    """K-means, repeatably. There must be at least `count` vectors."""
    _use_one_thread()
    kmeans = faiss.Kmeans(
        vectors.shape[1], count, niter=8, min_points_per_centroid=1, max_points_per_centroid=48
    )
    kmeans.train(vectors)
    return kmeans.centroids


class InvertedFile(abc.ABC):
    """Lists of codes, each labelled with an image's id. An image may have several."""

    id_shift: ClassVar[int] = 0  # so many low bits of a label are the caller's own
    _read: ClassVar[Callable[[faiss.IOReader], Any]]
    _serialize: ClassVar[Callable[[Any], NDArray[np.uint8]]]

    def __init__(self, source: NDArray[np.uint8] | faiss.IndexIVF | faiss.IndexBinaryIVF) -> None:
        """Use the bytes of a FAISS file without copying them, or an index that can be added to."""
        self._source = source
        if isinstance(source, np.ndarray):
            source = type(self)._read(faiss.ZeroCopyIOReader(faiss.swig_ptr(source), source.size))
        self.index: Any = source

    @abc.abstractmethod
    def emptied(self) -> Self:
        """A copy that keeps only the training, and can be added to."""

    @abc.abstractmethod
    def add(self, codes: np.ndarray, labels: Ids) -> None: ...

    def serialized(self) -> NDArray[np.uint8]:
        return type(self)._serialize(self.index)

    def entries(self, number: int) -> Entries:
        """One list, where it lies."""
        lists, width = self.index.invlists, self.index.code_size
        if not (size := lists.list_size(number)):
            return np.empty((0, width), np.uint8), np.empty(0, np.int64)
        codes = faiss.rev_swig_ptr(lists.get_codes(number), size * width)
        return codes.reshape(size, width), faiss.rev_swig_ptr(lists.get_ids(number), size)


class VectorIndex(InvertedFile):
    """Vectors of bytes, in lists around trained centres."""

    _read, _serialize = faiss.read_index, faiss.serialize_index

    @classmethod
    def trained(cls, sample: Codes, expected: int) -> Self:
        """An empty index for so many vectors like the sample's. With one list, it is flat."""
        lists = 1 if expected < _FLAT_BELOW else min(math.isqrt(expected), _MOST_LISTS, len(sample))
        return cls(_empty(centroids(sample.astype(np.float32), lists)))

    def emptied(self) -> Self:
        return type(self)(_empty(self.index.quantizer.reconstruct_n()))

    def add(self, codes: Codes, labels: Ids) -> None:
        _use_one_thread()
        self.index.add_with_ids(codes.astype(np.float32), labels)

    def nearest(
        self, queries: Codes, k: int, scan: float, allowed: NDArray[np.bool_] | None = None
    ) -> Ids:
        """The ids of each query's `k` nearest among about `scan` vectors, all in one array.

        `allowed` is indexed by id.
        """
        _use_one_thread()
        points, selector = queries.astype(np.float32), None
        if allowed is not None:
            selector = faiss.IDSelectorBitmap(np.packbits(allowed, bitorder="little"))

        def scanning(count: float) -> faiss.SearchParametersIVF:
            probes = math.ceil(count / max(self.index.ntotal, 1) * self.index.nlist)
            return faiss.SearchParametersIVF(nprobe=max(probes, _LEAST_PROBES), sel=selector)

        if len(points) > 1:
            _, found = self.index.search(points, k, params=scanning(scan))
            return found[found >= 0]  # FAISS fills up with -1
        # A heap of thousands costs more than the scan, so the nearest lists give a radius instead.
        _, gaps, _ = self.index.range_search(points, math.inf, params=scanning(scan / 10))
        radius = float(np.partition(gaps, k)[k]) + 1 if len(gaps) > k else math.inf
        _, gaps, found = self.index.range_search(points, radius, params=scanning(scan))
        return found[np.argpartition(gaps, k)[:k]] if len(found) > k else found


class BinaryIndex(InvertedFile):
    """Codes of 64 bits. A code's list is its lowest bits, so there is nothing to train."""

    id_shift = 32
    _read, _serialize = faiss.read_index_binary, faiss.serialize_index_binary

    @classmethod
    def empty(cls, key_bits: int) -> Self:
        index = faiss.IndexBinaryIVF(faiss.IndexBinaryFlat(64), 64, 1 << key_bits)
        index.is_trained = True
        return cls(index)

    @property
    def key_bits(self) -> int:
        return self.index.nlist.bit_length() - 1

    @cached_property
    def sizes(self) -> Ids:
        """Of each list. Ask only once everything has been added."""
        return np.fromiter(map(self.index.invlists.list_size, range(self.index.nlist)), np.int64)

    def emptied(self) -> Self:
        return self.empty(self.key_bits)

    def add(self, codes: NDArray[np.uint64], labels: Ids) -> None:
        arrays = codes.view(np.uint8), labels, codes.view(np.int64) & (self.index.nlist - 1)
        self.index.add_core(len(codes), *map(faiss.swig_ptr, arrays))

    def within(self, queries: NDArray[np.uint64], lists: Ids, radius: int) -> tuple[Ids, Ids, Ids]:
        """Each query's neighbours in the list given for it: query numbers, distances and labels."""
        _use_one_thread()
        limits, distances, labels = self.index.range_search_preassigned(
            queries.view(np.uint8).reshape(-1, 8), radius + 1, lists[:, None], None
        )
        numbers = np.arange(len(queries)).repeat(np.diff(limits.astype(np.int64)))
        return numbers, distances.astype(np.int64), labels


class VectorWriter:
    """Writes an index that is an earlier one, less some images, plus new codes."""

    def __init__(self, earlier: InvertedFile, dropped: Ids, scratch: Path) -> None:
        self._earlier, self._dropped, self._scratch = earlier, dropped, scratch
        self._pending = earlier.emptied()
        self._spilled: list[InvertedFile] = []

    def add(self, codes: np.ndarray, labels: Ids) -> None:
        self._pending.add(codes, labels)
        pending = self._pending.index
        written = sum(part.index.ntotal for part in [self._earlier, *self._spilled])
        if pending.ntotal >= max(_SPILL_ENTRIES, _SPILL_SHARE * written):
            with tempfile.TemporaryFile(dir=self._scratch) as file:
                file.write(self._pending.serialized().data)
                file.flush()
                self._spilled.append(type(self._earlier)(np.memmap(file, np.uint8, "r")))
            self._pending = self._earlier.emptied()

    def write(self, file: IO[bytes]) -> None:
        """Write a standard FAISS file, one list at a time, so that it need not fit in memory."""
        empty = self._earlier.emptied()
        sizes = np.zeros(empty.index.nlist, "<u8")
        file.write(_head(empty, sizes))
        for number, parts in enumerate(self._lists()):
            file.writelines(codes.data for codes, _ in parts)
            file.writelines(labels.data for _, labels in parts)
            sizes[number] = sum(len(labels) for _, labels in parts)
        file.seek(0)
        file.write(_head(empty, sizes))
        file.seek(0, 2)
        file.flush()
        type(empty)(np.memmap(file.name, np.uint8, "r"))  # FAISS must be able to read it back

    def _lists(self) -> Iterator[Sequence[Entries]]:
        gone = np.zeros(self._dropped.max(initial=0) + 2, bool)
        gone[self._dropped] = True
        for number in range(self._earlier.index.nlist):
            codes, labels = self._earlier.entries(number)
            if (stale := gone.take(labels >> self._earlier.id_shift, mode="clip")).any():
                codes, labels = codes[~stale], labels[~stale]
            added = (part.entries(number) for part in (*self._spilled, self._pending))
            yield [(codes, labels), *added]


def _empty(centres: Vectors) -> faiss.IndexIVF:
    """Lists around these centres, which hold bytes as they are and compare them as integers."""
    lists, dimension = centres.shape
    cells = faiss.IndexFlatL2(dimension)
    cells.add(centres)
    direct = faiss.ScalarQuantizer.QT_8bit_direct
    index = faiss.IndexIVFScalarQuantizer(cells, dimension, lists, direct, faiss.METRIC_L2, False)
    index.is_trained = True
    return index


def _head(empty: InvertedFile, sizes: NDArray[np.uint64]) -> bytes:
    """All that precedes the lists: an empty index, with its table of list sizes filled in."""
    empty.index.ntotal = int(sizes.sum())
    no_sizes = b"sprs" + struct.pack("<Q", 0)
    head = empty.serialized().tobytes().removesuffix(no_sizes)
    return head + b"full" + struct.pack("<Q", len(sizes)) + sizes.tobytes()


def _use_one_thread() -> None:
    """Workers have the other cores, and OpenMP hangs after a fork. Each thread must ask."""
    faiss.omp_set_num_threads(1)
