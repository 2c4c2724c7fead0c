"""The first few histories. `python -m sim` plays as many more as there is time for."""

import pytest

from sim.history import Simulator


@pytest.mark.parametrize("seed", range(16))
def test_the_table_follows_the_model(calve, seed):
    Simulator(calve.binary).check(seed, steps=20)


def test_a_planted_bug_is_found_and_shrunk(faulty):
    """The planner forgets equality deletes. It takes a table, some rows and a delete by key to show that."""
    simulator = Simulator(faulty.binary, environment=(("CALVE_FAULT", "plan-drop-equality-delete"),))
    with pytest.raises(AssertionError, match="unexpected") as failure:
        for seed in range(10):
            simulator.check(seed, steps=20)
    commands = [line.split()[1] for line in str(failure.value).splitlines() if line.startswith("calve ")]
    assert len(commands) <= 4 and commands[-1] in ("upsert", "delete-keys")
