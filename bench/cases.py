"""The command line of a suite that is a list of named cases."""

import argparse
from collections.abc import Collection


def chosen(suite: str, description: str | None, known: Collection[str]) -> list[str]:
    """The cases named, or all of them. An unknown name exits 2."""
    parser = argparse.ArgumentParser(prog=f"python -m bench.{suite}", description=description)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"default: {' '.join(known)}")
    names: list[str] = parser.parse_args().cases or list(known)
    if unknown := set(names) - set(known):
        parser.error(f"unknown case: {', '.join(sorted(unknown))}")
    return names
