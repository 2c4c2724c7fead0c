"""The `calve` command of a wheel, which hands the process over to the native one."""

import os
import sys
from typing import NoReturn

from calve._native import FOLDER


def main() -> NoReturn:
    os.execv(FOLDER / "calve", ["calve", *sys.argv[1:]])


if __name__ == "__main__":
    main()
