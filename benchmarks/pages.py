"""The manual's tables. Each stands below a comment that names the benchmark that makes it."""

import re

from benchmarks.harness import ROOT

PAGES = [ROOT / "docs" / f"{name}.md" for name in ("benchmarks", "papers", "anomaly", "words")]


def replace_tables(title, tables):
    mark, remaining = f"<!-- {title} -->\n", iter(tables)
    for page in PAGES:
        old = page.read_text()
        new = re.sub(rf"{mark}(\|.*\n)*", lambda _: mark + "".join(next(remaining)), old)
        page.write_text(new)
