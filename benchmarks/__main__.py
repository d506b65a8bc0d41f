"""Run benchmarks, print their tables as Markdown, and put them in the manual if asked."""

import argparse
import os
from importlib import import_module

from benchmarks import harness, pages

os.environ["OPENBLAS_NUM_THREADS"] = "1"


SUITES = """scoring training sweep accuracy small_events night anomaly alerts deep words faces library
    papers archives live history events web recordings""".split()

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "suites", nargs="*", help=f"of {', '.join(SUITES)}; SUITE.PART runs one part"
    )
    parser.add_argument("--write", action="store_true", help="replace the tables in docs/")
    arguments = parser.parse_args()
    for name in arguments.suites or SUITES:
        suite, _, part = name.partition(".")
        module = import_module(f"benchmarks.{suite}")
        for function in [getattr(module, part)] if part else module.PARTS:
            title = f"{suite}.{function.__name__}"
            print(f"\n### {title}: {function.__doc__}\n", flush=True)
            harness.TABLES.clear()
            function()
            if arguments.write and harness.TABLES:
                pages.replace_tables(title, harness.TABLES)
