"""Runs an evaluation, through the same build and search as everything else."""

from __future__ import annotations

import contextlib
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import engine
from engine.arrays import Doubles, Ids
from engine.errors import BadRequestError, LookalikeError
from engine.methods import DEFAULT_METHOD, load_method
from engine.progress import tracked
from engine.search.request import MAX_RESULTS, Options
from indexer.building.methods import parse_method
from indexer.evaluation import scoring
from indexer.evaluation.indexes import Indexed, index_method
from indexer.evaluation.labelling import classes_by_path
from indexer.evaluation.protocols import PROTOCOLS, Question, Truth
from indexer.evaluation.results import CUTOFFS, Outcome, Run, Scores, Seconds, label
from indexer.evaluation.uncertainty import compared, estimates
from indexer.items.labels import Labels
from indexer.report import Listener
from store.catalog import index_folder

_SEARCHING, _RANKING, _PAIRING = "Searching", "Ranking for mAP", "Pairs for mAP"
UNITS = {_SEARCHING: "queries", _RANKING: "queries", _PAIRING: "pairs"}  # what each stage counts

_LARGEST_MATRIX = 8000  # images; the distances between all of them then take a gigabyte


@dataclass(frozen=True)
class Experiment:
    """Every method with every metric, or with its own if none is named.

    The fields are the options of `lookalike eval`.

    Examples
    --------
    >>> for run in Experiment(Path("classes"), ["watershed", "grid"]).runs():  # doctest: +SKIP
    ...     print(run.label, run.intervals["P@10"], run.differences)
    """

    folder: Path
    methods: Sequence[str] = ()
    metrics: Sequence[str] = ()
    protocol: str = "all"
    seed: int = 0
    exact: bool = False
    expand: bool = False
    with_map: bool = True
    labels: Labels | None = None  # without them, the classes are the sub-folders
    label_field: str | None = None
    index: Path | None = None  # a temporary one by default, never the user's own
    jobs: int | None = None
    listener: Listener = field(default_factory=Listener)

    def __post_init__(self) -> None:
        """Refuse now what would otherwise fail after a long build."""
        if self.protocol not in PROTOCOLS:
            raise BadRequestError(
                f"unknown protocol {self.protocol!r}: choose from {', '.join(PROTOCOLS)}"
            )
        self._contenders()
        if not self.folder.is_dir():
            raise LookalikeError(f"no such folder: {self.folder}")
        if not self.labels and not any(entry.is_dir() for entry in self.folder.iterdir()):
            raise LookalikeError(
                f"{self.folder} has no sub-folders: put the pictures of each class in one, "
                "or name their classes in a --labels file"
            )

    def runs(self) -> Iterator[Run]:
        """Each result as soon as it is known, with its differences from those before it."""
        return compared(self.outcomes(), sum(map(len, self._contenders().values())))

    def outcomes(self) -> Iterator[Outcome]:
        """Each result by itself."""
        with contextlib.ExitStack() as stack:
            home = index_folder(
                self.index or stack.enter_context(tempfile.TemporaryDirectory("-lookalike"))
            )
            folder = self.folder.resolve()
            classes = self.labels and classes_by_path(
                self.labels, self.label_field, folder, home, self.listener
            )
            for spec, metrics in self._contenders().items():
                indexed = index_method(folder, home, spec, self.jobs, self.listener)
                for metric in metrics:
                    yield _Trial(self, indexed, Truth(indexed.paths, classes), metric).run()

    def _contenders(self) -> dict[str, list[str | None]]:
        """The metrics of each method. A query by words has none."""
        by_words = PROTOCOLS[self.protocol].by_words
        if by_words and self.metrics:
            raise BadRequestError("--metric does not go with --protocol words: leave one out")
        for metric in self.metrics:
            Options(metric=metric)  # refuses an unknown name
        contenders: dict[str, list[str | None]] = {}
        for spec in self.methods or ["words" if by_words else DEFAULT_METHOD]:
            method = load_method(*parse_method(spec))
            if by_words and not method.reads_text:
                raise BadRequestError(f"{spec} cannot be searched by words: use --method words")
            metrics = dict.fromkeys(self.metrics or [method.default_metric])
            contenders[spec] = [None] if by_words else [*metrics]
        return contenders


class _Trial:
    """One method with one metric."""

    def __init__(
        self, experiment: Experiment, indexed: Indexed, truth: Truth, metric: str | None
    ) -> None:
        self.experiment, self.indexed, self.truth, self.metric = experiment, indexed, truth, metric
        self.protocol = PROTOCOLS[experiment.protocol]
        self.collection = engine.open_collection(indexed.folder)
        self.images = len(truth.paths)
        self.questions = truth.questions(self.protocol, experiment.seed)

    def run(self) -> Outcome:
        experiment, questions = self.experiment, list(self.questions.values())
        self._search(questions[0], 1, experiment.exact)  # loads kernels, untimed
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
        for row, question in enumerate(questions):
            for name in question.classes:
                rows_of.setdefault(name, []).append(row)
        at_10_and_100 = curves[:, 0, [CUTOFFS.index(10), CUTOFFS.index(100)]]
        measures = at_10_and_100 if averages is None else np.column_stack([at_10_and_100, averages])
        run = Run(
            method=self.indexed.spelling,
            metric=self.metric,
            parameters=self.indexed.parameters,
            protocol=experiment.protocol,
            exact=experiment.exact,
            expand=experiment.expand,
            images=self.images,
            overall=mean(list(range(len(curves)))),
            classes={name: mean(rows) for name, rows in sorted(rows_of.items())},
            seconds=Seconds(self.indexed.seconds, searched - start, ranking),
            intervals=estimates(measures),
        )
        return Outcome(run, dict(zip(self.questions, measures.tolist(), strict=True)))

    def _curves(self) -> Doubles:
        """Precision and recall (queries, 2, cutoffs), from the results that a user would see."""
        depth = max(CUTOFFS) + (not self.protocol.query_counts)
        curves = []
        for question in self._tracked(_SEARCHING):
            ranking = self._search(question, depth, self.experiment.exact)
            hits, relevant = self._judge(question, ranking)
            curves.append(
                [scoring.precision(hits, CUTOFFS), scoring.recall(hits, CUTOFFS, relevant)]
            )
        return np.array(curves)

    def _average_precisions(self) -> Doubles:
        judged = (self._judge(question, ranking) for question, ranking in self._whole_rankings())
        return np.array([scoring.average_precision(hits, relevant) for hits, relevant in judged])

    def _whole_rankings(self) -> Iterator[tuple[Question, Ids]]:
        """With most images as queries, it is cheaper to solve each unordered pair once."""
        few_queries = self.images > min(2 * len(self.questions), _LARGEST_MATRIX)
        if few_queries or self.experiment.expand or self.protocol.by_words:
            for question in self._tracked(_RANKING):
                yield question, self._search(question, min(self.images, MAX_RESULTS), exact=True)
            return
        stage, listener = self._stage(_PAIRING), self.experiment.listener
        ids, distances = self.collection.all_distances(
            self.indexed.name, self.metric, lambda _, done, of: listener.advance(stage, done, of)
        )
        for question in self.questions.values():
            own = ids == question.image
            yield question, ids[np.lexsort((ids, ~own, distances[own.argmax()]))]

    def _search(self, question: Question, k: int, exact: bool) -> Ids:
        """Naming the method keeps verified matches out of it, so that only the method is scored."""
        answer = self.collection.search(
            question.image,
            text=question.text,
            k=k,
            method=self.indexed.name,
            metric=self.metric,
            exact=exact,
            expand=self.experiment.expand,
        )
        return np.array([result.id for result in answer.results])

    def _judge(self, question: Question, ranking: Ids) -> tuple[np.ndarray, int]:
        """Which results share a class with the query, and how many images do."""
        right = np.unique(np.concatenate([self.truth.members[name] for name in question.classes]))
        if self.protocol.query_counts:
            return np.isin(ranking, right), len(right)
        return np.isin(ranking[ranking != question.image], right), len(right) - 1

    def _tracked(self, activity: str) -> Iterator[Question]:
        advance = self.experiment.listener.advance
        return tracked(self.questions.values(), self._stage(activity), advance)

    def _stage(self, activity: str) -> str:
        return f"{activity}: {label(self.indexed.spelling, self.metric)}"
