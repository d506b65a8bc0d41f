"""Run benchmark suites and print their tables as Markdown."""

import argparse
import os
from importlib import import_module

os.environ["OPENBLAS_NUM_THREADS"] = "1"

SUITES = ["scoring", "sweep", "accuracy", "deep", "faces", "library", "papers", "archives", "live"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "suites", nargs="*", help=f"of {', '.join(SUITES)}; SUITE.PART runs one part"
    )
    for name in parser.parse_args().suites or SUITES:
        suite, _, part = name.partition(".")
        module = import_module(f"benchmarks.{suite}")
        for function in [getattr(module, part)] if part else module.PARTS:
            print(f"\n### {suite}.{function.__name__}: {function.__doc__}\n", flush=True)
            function()
