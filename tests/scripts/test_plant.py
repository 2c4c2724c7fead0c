"""The planted faults keep up with the sources that they patch."""

import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_plant_still_changes_the_sources():
    script = runpy.run_path(str(ROOT / "scripts" / "plant.py"))
    for plant in script["PLANTS"]:
        for name, text in script["patched"](plant).items():
            assert text != (ROOT / "src" / name).read_text(), plant.effect
