"""The same random operations on a mount and on ext4."""

import random

import pytest
from harness.operations import SEEDS, STEPS, Actor, random_operation
from harness.trees import describe, describe_exactly, walk

STEPS_BETWEEN_RESTARTS = 300


@pytest.mark.parametrize("seed", SEEDS)
def test_random_operations_with_restarts_give_what_ext4_gives(disk, store, mount, seed):
    rng = random.Random(seed)
    model = disk.path / "model"
    model.mkdir()
    for start in range(0, STEPS, STEPS_BETWEEN_RESTARTS):
        kill_at = start + rng.randrange(STEPS_BETWEEN_RESTARTS)
        with Actor(mount) as actual, Actor(model) as expected:
            for step in range(start, start + STEPS_BETWEEN_RESTARTS):
                if step == kill_at:
                    store.kill_server()
                operation = random_operation(rng, paths := walk(model))
                if len(paths) > 150:  # Keeps a long run inside the model's disk.
                    operation = rng.choice(["rmdir", "unlink"]), rng.choice(paths)
                results = actual(*operation), expected(*operation)
                if results[0] != results[1]:
                    pytest.fail(f"step {step}, {operation}: {results[0]!r:.300} but ext4 {results[1]!r:.300}")
        before = describe_exactly(mount)
        store.assert_use_equals_a_recount()
        assert describe_exactly(store.remount()) == before
        assert describe(mount) == describe(model)
