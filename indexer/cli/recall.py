"""`lookalike recall`."""

from pathlib import Path
from typing import Any

import click

import engine
from engine.search.request import DEFAULT_SHORTLIST, Options
from indexer.cli._common import echo_json, index_option, json_option
from indexer.cli._options import options_of


@click.command("recall")
@click.option("--queries", default=50, type=click.IntRange(1), show_default=True, help="How many.")
@click.option(
    "--shortlist",
    "sizes",
    multiple=True,
    type=int,
    default=(DEFAULT_SHORTLIST // 3, DEFAULT_SHORTLIST, DEFAULT_SHORTLIST * 3),
    show_default=True,
    help="A size to try; repeatable.",
)
@options_of(Options, only=("k", "method", "metric", "part"))
@index_option
@json_option
def command(
    queries: int, sizes: tuple[int, ...], index: Path | None, as_json: bool, **options: Any
) -> None:
    """Measure how much of the exact answer the shortlist finds.

    Random indexed pictures are the queries, and do not count as their own results.
    """
    from tqdm import tqdm

    from indexer.evaluation.recall import measure_recall

    collection = engine.open_collection(index)
    ids = tqdm(collection.sample(queries), "Searching", leave=False, disable=None)
    rows = measure_recall(collection, ids, sizes, **options)
    if not as_json:
        click.secho("shortlist  recall  median ms", dim=True)
    for row in rows:
        if as_json:
            echo_json(row)
        else:
            click.echo(f"{row.shortlist or 'exact':>9}  {row.recall:6.3f}  {row.median_ms:9.1f}")
