"""A schedule changes no result: each random one is refused, or gives what torch gives.

BLOCKDSL_TEST_SCHEDULES=0:2000 chooses the range of seeds.
"""

import itertools
import os
import random
import re

import pytest
from compiler import test_attention as attention
from compiler import test_matmul as matmul
from compiler import test_quantised_products as quantised
from compiler import test_scaled_products as scaled

import blockdsl
from blockdsl._mlir import ir
from blockdsl._mlir.passmanager import PassManager
from blockdsl.compiler.pipeline import Lowering

SEEDS = range(*map(int, os.environ.get("BLOCKDSL_TEST_SCHEDULES", "18").split(":")))
REFUSAL = "cannot follow its|such a feed|inline feed|out of resources"
MOST_ATTEMPTS = 60

# Each kernel, and what launches it and checks its result.
KERNELS = [
    (matmul, "matmul", lambda: matmul.check("cpu", 200, 144, 208, tile=(128, 64, 64))),
    (matmul, "matmul", lambda: matmul.check("cpu", 100, 144, 144, transposed=(True, True))),
    (attention, "attention", lambda: attention.check("cpu")),
    (attention, "backward", lambda: attention.check_backward("cpu", (64, 64, 64))),
    (scaled, "scaled", lambda: scaled.check("cpu", "contiguous", (64, 64, 32))),
    (
        quantised,
        "packed_matmul",
        lambda: quantised.check_packed("cpu", "k", 64, 128, 256, (64, 64, 64)),
    ),
]


def record(name, **fields):
    return f"#block.{name}<{', '.join(f'{k} = {str(v).lower()}' for k, v in fields.items())}>"


def reschedule(rng, text):
    """Replaces every choice in a module that the planner has annotated."""

    def chance(odds=0.5):
        return rng.random() < odds

    warps = rng.choice([2, 4, 4, 4, 8, 8])
    has_producers = "block.feed" in text and chance(0.7)
    persistent = chance()
    rings, inline_depth, store_buffers = itertools.count(), rng.randint(2, 4), rng.randint(1, 3)

    def schedule(_):
        producer_warps = rng.randint(1, 4) if has_producers else 0
        return record(
            "schedule",
            warps=warps,
            producer_warps=producer_warps,
            persistent=persistent,
            waves=rng.choice([0, 0, 2]) if persistent else 0,
            order=rng.choice([1, 2, 8]) if persistent else 1,
            consumers_recompute=chance(),
            producers_recompute=chance(),
        )

    def dot_plan(_):
        kind = rng.choice(["warpgroup"] * 5 + ["warp"] * 3 + ["fma"])
        splits = [[4, 1], [warps, 1]] + [[1, 1], [1, warps], [2, warps // 2]] * (
            kind != "warpgroup"
        )
        return record(
            "dot_plan",
            kind=kind,
            warps=rng.choice(splits),
            swapped=chance(0.3),
            lhs_in_registers=kind != "fma" and chance(),
            rhs_in_registers=kind == "warp" and chance(),
            columns=rng.choice([64, 256]),
        )

    def feed(_):
        if chance(0.15):
            return ""
        kind = rng.choice(["tma", "tma", "async"]) if has_producers else "inline"
        depth = rng.randint(1, 4) if has_producers else inline_depth
        multicast = kind == "tma" and persistent and chance(0.3)
        fields = record("feed", ring=next(rings), kind=kind, depth=depth, multicast=multicast)
        return f"block.feed = {fields}, "

    def loop_plan(_):
        return record(
            "loop_plan",
            delay_last_dot=chance(0.7),
            spare_slot=chance(),
            operand_registers=rng.choice([0, 200]),
            prefetch_registers=rng.choice([0, 200]),
        )

    def store(_):
        return f"block.tma_buffers = {store_buffers}, " if has_producers and chance(0.7) else ""

    for pattern, replace in [
        ("#block.schedule<.*?>", schedule),
        ("#block.dot_plan<.*?>", dot_plan),
        ("#block.loop_plan<.*?>", loop_plan),
        ("block.feed = .*?>, ", feed),
        ("block.tma_buffers = .*?, ", store),
    ]:
        text = re.sub(pattern, replace, text)
    return text


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_schedule_gives_the_right_result(seed, monkeypatch, tmp_path):
    rng, tried = random.Random(seed), []

    def run_with_a_random_schedule(lowering, passes, run=Lowering._run):
        if passes != "block-linalg-to-gpu":
            return run(lowering, passes)
        run(lowering, "block-prepare-for-gpu,block-plan-schedule")
        planned, context = str(lowering.module), lowering.module.context
        manager = PassManager.parse(f"builtin.module({passes})", context)
        for _ in range(MOST_ATTEMPTS):
            tried.append(reschedule(rng, planned))
            (tmp_path / "linalg.mlir").write_text(tried[-1])
            lowering.module = ir.Module.parse(tried[-1], context)
            try:
                return manager.run(lowering.module.operation)
            except ir.MLIRError as error:
                if not re.search(REFUSAL, str(error)):
                    raise
        pytest.fail("every schedule was refused")

    # The kernels that this compiles must stay out of those that other tests use.
    module, name, check = KERNELS[seed % len(KERNELS)]
    monkeypatch.setattr(module, name, blockdsl.jit(getattr(module, name).fn))
    monkeypatch.setenv("BLOCKDSL_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("BLOCKDSL_EMULATE", "sm_90")
    monkeypatch.setattr(Lowering, "_run", run_with_a_random_schedule)
    print(f"the schedule is in {tmp_path / 'linalg.mlir'}")
    check()
    assert tried
