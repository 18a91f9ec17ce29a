"""Measure Scenedex. Each line has a figure and its target; the exit status is 1 if one is missed."""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SECTIONS = (
    "table",
    "quality",
    "duplicates",
    "doubt",
    "audit",
    "explore",
    "datasets",
    "kernels",
    "peers",
    "formats",
    "sources",
    "deep",
    "queues",
    "serving",
    "interfaces",
    "large",
    "copies",
    "audit_speed",
    "explore_speed",
    "split_speed",
    "filters",
    "page",
    "million",
    "million_fit",
    "ten_million",
)
sys.path[1:1] = [str(ROOT / "tests/support"), str(ROOT / "tests/acceptance"), str(ROOT / "scripts")]

if __name__ == "__main__":
    data = ROOT.parent / "shared/data"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; all by default")
    parser.add_argument("--scenes", type=Path, default=data / "scene15", help="class folders to classify")
    parser.add_argument("--corel", type=Path, default=data / "corel1k", help="class folders of colour photos to search")
    parser.add_argument("--camera", type=Path, default=data / "photos", help="a folder with JPEGs of over 1 MB")
    parser.add_argument("--train-per-class", type=int, default=100)
    parser.add_argument("--test-per-class", type=int)
    parser.add_argument("--work", type=Path, help="keeps the images and stores that sections share; needs 60 GB")
    given = parser.parse_args()
    if unknown := set(given.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()}")
    for name in [name for name in os.environ if name.startswith(("SCENEDEX_", "AWS_"))]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as temporary:
        given.work = (given.work or Path(temporary)).resolve()
        given.work.mkdir(parents=True, exist_ok=True)
        for section in given.sections or SECTIONS:
            print(f"\n{section}")
            with tempfile.TemporaryDirectory(dir=given.work) as scratch:
                os.environ["SCENEDEX_CACHE"] = f"{scratch}/cache"
                importlib.import_module(f"sections.{section}").measure(given, Path(scratch))
    sys.exit(bool(importlib.import_module("measuring").missed))
