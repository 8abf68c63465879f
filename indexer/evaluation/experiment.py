"""Runs an evaluation, through the same build and search as everything else."""

from __future__ import annotations

import contextlib
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import engine
from engine.arrays import Doubles, Ids
from engine.errors import BadRequestError, LookalikeError
from engine.methods import DEFAULT_METHOD, load_method
from engine.metrics import METRICS
from engine.progress import tracked
from engine.search.request import MAX_RESULTS
from indexer.building.methods import parse_method
from indexer.evaluation import scoring
from indexer.evaluation.indexes import Indexed, index_method, spelled
from indexer.evaluation.protocols import PROTOCOLS
from indexer.evaluation.results import CUTOFFS, Run, Scores, Seconds
from indexer.report import Listener
from store.catalog import index_folder

_SEARCHING, _RANKING, _PAIRING = "Searching", "Ranking for mAP", "Pairs for mAP"
UNITS = {_SEARCHING: "queries", _RANKING: "queries", _PAIRING: "pairs"}  # what each stage counts

_LARGEST_MATRIX = 8000  # images; the distances between all of them then take a gigabyte


@dataclass(frozen=True)
class Experiment:
    """Every method with every metric, or with its own if none is named."""

    folder: Path
    methods: Sequence[str] = ()
    metrics: Sequence[str] = ()
    protocol: str = "all"
    seed: int = 0
    exact: bool = False
    expand: bool = False
    with_map: bool = True
    index: Path | None = None  # a temporary one by default, never the user's own
    jobs: int | None = None
    listener: Listener = field(default_factory=Listener)

    def __post_init__(self) -> None:
        """Refuse now what would otherwise fail after a long build."""
        for spec in self.methods:
            load_method(*parse_method(spec))
        for metric in self.metrics:
            _check_choice("metric", metric, METRICS)
        _check_choice("protocol", self.protocol, PROTOCOLS)
        if not self.folder.is_dir():
            raise LookalikeError(f"no such folder: {self.folder}")
        if not any(entry.is_dir() for entry in self.folder.iterdir()):
            raise LookalikeError(
                f"{self.folder} has no sub-folders: put the pictures of each class in one"
            )

    def runs(self) -> Iterator[Run]:
        """Each result, as soon as it is known."""
        with contextlib.ExitStack() as stack:
            home = self.index or stack.enter_context(tempfile.TemporaryDirectory("-lookalike"))
            for spec in dict.fromkeys(self.methods or [DEFAULT_METHOD]):
                indexed = index_method(
                    self.folder.resolve(), index_folder(home), spec, self.jobs, self.listener
                )
                own_metric = load_method(indexed.name).default_metric
                for metric in dict.fromkeys(self.metrics or [own_metric]):
                    yield _Trial(self, indexed, metric).run()


class _Trial:
    """One method with one metric."""

    def __init__(self, experiment: Experiment, indexed: Indexed, metric: str) -> None:
        self.experiment, self.indexed, self.metric = experiment, indexed, metric
        self.method = spelled(indexed.name, indexed.parameters)
        self.protocol = PROTOCOLS[experiment.protocol]
        self.collection = engine.open_collection(indexed.folder)
        self.images = len(indexed.truth.paths)
        queries = indexed.truth.queries(self.protocol, experiment.seed)
        self.class_of = {query: name for name, ids in queries.items() for query in ids}

    def run(self) -> Run:
        experiment = self.experiment
        self._search(next(iter(self.class_of)), 1, experiment.exact)  # loads kernels, untimed
        start = time.perf_counter()
        curves = self._curves()
        searched = time.perf_counter()
        averages = self._average_precisions() if experiment.with_map else None
        ranking = time.perf_counter() - searched if experiment.with_map else None

        def mean(rows: list[int]) -> Scores:
            precision, recall = (
                dict(zip(CUTOFFS, curve, strict=True)) for curve in curves[rows].mean(0).tolist()
            )
            average = None if averages is None else float(averages[rows].mean())
            return Scores(len(rows), precision, recall, average)

        rows_of: dict[str, list[int]] = {}
        for row, name in enumerate(self.class_of.values()):
            rows_of.setdefault(name, []).append(row)
        return Run(
            method=self.method,
            metric=self.metric,
            parameters=self.indexed.parameters,
            protocol=experiment.protocol,
            exact=experiment.exact,
            expand=experiment.expand,
            images=self.images,
            overall=mean(list(range(len(curves)))),
            classes={name: mean(rows) for name, rows in rows_of.items()},
            seconds=Seconds(self.indexed.seconds, searched - start, ranking),
        )

    def _curves(self) -> Doubles:
        """Precision and recall (queries, 2, cutoffs), from the results that a user would see."""
        depth = max(CUTOFFS) + (not self.protocol.query_counts)
        curves = []
        for query in self._queries(_SEARCHING):
            hits, relevant = self._judge(query, self._search(query, depth, self.experiment.exact))
            curves.append(
                [scoring.precision(hits, CUTOFFS), scoring.recall(hits, CUTOFFS, relevant)]
            )
        return np.array(curves)

    def _average_precisions(self) -> Doubles:
        judged = (self._judge(query, ranking) for query, ranking in self._whole_rankings())
        return np.array([scoring.average_precision(hits, relevant) for hits, relevant in judged])

    def _whole_rankings(self) -> Iterator[tuple[int, Ids]]:
        """With most images as queries, it is cheaper to solve each unordered pair once."""
        if self.experiment.expand or self.images > min(2 * len(self.class_of), _LARGEST_MATRIX):
            for query in self._queries(_RANKING):
                yield query, self._search(query, min(self.images, MAX_RESULTS), exact=True)
            return
        stage, listener = self._stage(_PAIRING), self.experiment.listener
        ids, distances = self.collection.all_distances(
            self.indexed.name, self.metric, lambda _, done, of: listener.advance(stage, done, of)
        )
        for query in self.class_of:
            own = ids == query
            yield query, ids[np.lexsort((ids, ~own, distances[own.argmax()]))]

    def _search(self, query: int, k: int, exact: bool) -> Ids:
        answer = self.collection.search(
            query,
            k=k,
            method=self.indexed.name,
            metric=self.metric,
            exact=exact,
            expand=self.experiment.expand,
        )
        return np.array([result.id for result in answer.results])

    def _judge(self, query: int, ranking: Ids) -> tuple[np.ndarray, int]:
        """Which results are relevant, and how many relevant images there are."""
        members = self.indexed.truth.classes[self.class_of[query]]
        if self.protocol.query_counts:
            return np.isin(ranking, members), len(members)
        return np.isin(ranking[ranking != query], members), len(members) - 1

    def _queries(self, activity: str) -> Iterator[int]:
        return tracked(self.class_of, self._stage(activity), self.experiment.listener.advance)

    def _stage(self, activity: str) -> str:
        return f"{activity}: {self.method} / {self.metric}"


def _check_choice(what: str, name: str, choices: Iterable[str]) -> None:
    if name not in choices:
        raise BadRequestError(f"unknown {what} {name!r}: choose from {', '.join(choices)}")
