"""FAISS inverted-file indexes: searched where they lie on disk, and written as a stream."""

import math
import struct
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Self

import faiss
import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
Ids = NDArray[np.int64]
Codes = NDArray[np.uint8]
Entries = tuple[Codes, Ids]  # codes, and the images that they belong to

_FLAT_BELOW = 20_000  # vectors
_MOST_LISTS = 1024
_LEAST_PROBES = 4
# New entries wait in memory until they are this many, and this share of the whole.
_SPILL_ENTRIES, _SPILL_SHARE = 200_000, 1 / 16


def centroids(vectors: Vectors, count: int) -> Vectors:
    """K-means, repeatably. There must be at least `count` vectors."""
    _use_one_thread()
    kmeans = faiss.Kmeans(
        vectors.shape[1], count, niter=8, min_points_per_centroid=1, max_points_per_centroid=48
    )
    kmeans.train(vectors)
    return kmeans.centroids


class VectorIndex:
    """Vectors of bytes, each labelled with an image's id. An image may have several."""

    def __init__(self, content: NDArray[np.uint8]) -> None:
        """Use the bytes of a FAISS file, without copying them."""
        self._content = content
        reader = faiss.ZeroCopyIOReader(faiss.swig_ptr(content), content.size)
        self.index = faiss.read_index(reader)

    @classmethod
    def trained(cls, sample: Codes, expected: int) -> Self:
        """An empty index for so many vectors like the sample's. With one list, it is flat."""
        lists = 1 if expected < _FLAT_BELOW else min(math.isqrt(expected), _MOST_LISTS, len(sample))
        return cls(faiss.serialize_index(_empty(centroids(sample.astype(np.float32), lists))))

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

    def emptied(self) -> faiss.IndexIVF:
        """A copy that keeps only the training."""
        return _empty(self.index.quantizer.reconstruct_n())


class VectorWriter:
    """Writes an index that is an earlier one, less some images, plus new vectors."""

    def __init__(self, earlier: VectorIndex, dropped: Ids, scratch: Path) -> None:
        self._earlier, self._dropped, self._scratch = earlier, dropped, scratch
        self._pending = earlier.emptied()
        self._spilled: list[VectorIndex] = []

    def add(self, vectors: Codes, ids: Ids) -> None:
        _use_one_thread()
        self._pending.add_with_ids(vectors.astype(np.float32), ids)
        written = sum(part.index.ntotal for part in [self._earlier, *self._spilled])
        if self._pending.ntotal >= max(_SPILL_ENTRIES, _SPILL_SHARE * written):
            with tempfile.TemporaryFile(dir=self._scratch) as file:
                file.write(faiss.serialize_index(self._pending).data)
                file.flush()
                self._spilled.append(VectorIndex(np.memmap(file, np.uint8, "r")))
            self._pending = self._earlier.emptied()

    def write(self, file: IO[bytes]) -> None:
        """Write a standard FAISS file, one list at a time, so that it need not fit in memory."""
        empty = self._earlier.emptied()
        sizes = np.zeros(empty.nlist, "<u8")
        file.write(_head(empty, sizes))
        for number, parts in enumerate(self._lists()):
            file.writelines(codes.data for codes, _ in parts)
            file.writelines(ids.data for _, ids in parts)
            sizes[number] = sum(len(ids) for _, ids in parts)
        file.seek(0)
        file.write(_head(empty, sizes))
        file.seek(0, 2)
        file.flush()
        VectorIndex(np.memmap(file.name, np.uint8, "r"))  # FAISS must be able to read it back

    def _lists(self) -> Iterator[Sequence[Entries]]:
        gone = np.zeros(self._dropped.max(initial=0) + 2, bool)
        gone[self._dropped] = True
        added = [*(part.index for part in self._spilled), self._pending]
        for number in range(self._pending.nlist):
            codes, ids = _entries(self._earlier.index, number)
            if (stale := gone.take(ids, mode="clip")).any():
                codes, ids = codes[~stale], ids[~stale]
            yield [(codes, ids), *(_entries(index, number) for index in added)]


def _empty(centres: Vectors) -> faiss.IndexIVF:
    """Lists around these centres, which hold bytes as they are and compare them as integers."""
    lists, dimension = centres.shape
    cells = faiss.IndexFlatL2(dimension)
    cells.add(centres)
    direct = faiss.ScalarQuantizer.QT_8bit_direct
    index = faiss.IndexIVFScalarQuantizer(cells, dimension, lists, direct, faiss.METRIC_L2, False)
    index.is_trained = True
    return index


def _entries(index: faiss.IndexIVF, number: int) -> Entries:
    lists = index.invlists
    if not (size := lists.list_size(number)):
        return np.empty((0, index.code_size), np.uint8), np.empty(0, np.int64)
    codes = faiss.rev_swig_ptr(lists.get_codes(number), size * index.code_size)
    return codes.reshape(size, -1), faiss.rev_swig_ptr(lists.get_ids(number), size)


def _head(empty: faiss.IndexIVF, sizes: NDArray[np.uint64]) -> bytes:
    """All that precedes the lists: an empty index, with its table of list sizes filled in."""
    empty.ntotal = int(sizes.sum())
    no_sizes = b"sprs" + struct.pack("<Q", 0)
    head = faiss.serialize_index(empty).tobytes().removesuffix(no_sizes)
    return head + b"full" + struct.pack("<Q", len(sizes)) + sizes.tobytes()


def _use_one_thread() -> None:
    """Workers have the other cores, and OpenMP hangs after a fork. Each thread must ask."""
    faiss.omp_set_num_threads(1)
