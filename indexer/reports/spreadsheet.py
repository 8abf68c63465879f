"""The findings as CSV."""

import csv
from pathlib import Path

from indexer.reports.findings import Findings


def write_csv(findings: Findings, path: Path) -> None:
    """One row for each file. Paths are absolute, so that no cell can be taken for a formula."""
    # Without the byte-order mark, Excel misreads every name that is not ASCII.
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        # Quoted, a name stays in one cell even where semicolons or tabs part the columns.
        table = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        table.writerow(["group", "role", "path", "width", "height", "bytes", "date"])
        for number, group in enumerate(findings.groups, 1):
            for role, name, image, _ in group:
                facts = [image.width, image.height, image.size, image.date] if image else [""] * 4
                table.writerow([number, role, name, *facts])
