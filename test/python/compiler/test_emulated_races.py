"""The emulator notices when one kind of synchronisation is taken out of a right kernel."""

import pytest
import torch
from compiler import test_across_threads as threads
from compiler import test_quantised_products as products
from compiler.tensors import assert_close, has_tma, poison

import blockdsl
from blockdsl._mlir import ir
from blockdsl.compiler import build
from blockdsl.compiler.pipeline import Lowering

F16, I8 = torch.float16, torch.int8


def schedule():
    """Rings that wrap around, with producers and a loop over programs where there can be."""
    on_hopper = int(has_tma("cpu"))
    return {"warps": 4, "stages": 3, "producers": on_hopper, "persistent": on_hopper}


def reduction():
    threads.check_reduction("cpu", (2, 1024), 1, 8)


def histogram():
    threads.check_histogram("cpu", torch.int32, (12, 70), 37, 3)


def plain():
    products.check_mixed(
        "cpu", (F16, F16), "nn", (64, 64, 32), (128, 128, 256), schedule=schedule()
    )


def without_tma():
    """No tensor map has a row stride of 0."""
    a, c = torch.randn(1, 64).half().expand(64, 64), poison("cpu", 64, 64, dtype=torch.float32)
    products.mixed_matmul[(1, 1)](
        a, a, c, 64, 64, 64, 0, 1, 0, 1, (64, 64, 32), False, schedule=schedule()
    )
    assert_close(c, a.double() @ a.double())


def converted():
    products.check_mixed("cpu", (F16, I8), "nn", (32, 64, 32), (32, 64, 256), schedule=schedule())


def erase(module, name):
    def visit(op):
        if op.name == name:
            found.append(op)
        return ir.WalkResult.ADVANCE

    found = []
    module.operation.walk(visit)
    assert found
    for op in found:
        op.erase()


@pytest.mark.parametrize(
    ("target", "launch", "erased", "race"),
    [
        ("sm_80", reduction, "gpu.barrier", "no barrier or wait .* a store"),
        ("sm_80", histogram, "gpu.barrier", "no barrier or wait .* an atomic"),
        ("sm_80", plain, "nvvm.cp.async.wait.group", "no barrier or wait .* a cp.async .* a load"),
        ("sm_90", plain, "nvvm.wgmma.wait.group.sync.aligned", "a wgmma .* and a TMA load"),
        ("sm_90", plain, "nvvm.cp.async.bulk.wait_group", "a TMA store .* and a store"),
        ("sm_90", plain, "nvvm.fence.proxy", "no proxy fence .* a store .* and a TMA store"),
        ("sm_90", without_tma, "nvvm.fence.proxy", "no proxy fence .* a cp.async .* and a wgmma"),
        ("sm_90", converted, "nvvm.fence.proxy", "no proxy fence .* a load .* and a TMA load"),
        ("sm_90", converted, "nvvm.bar.warp.sync", "no barrier or wait .* a load .* a TMA load"),
    ],
)
def test_missing_synchronisation_is_a_race(target, launch, erased, race, monkeypatch, tmp_path):
    monkeypatch.setenv("BLOCKDSL_EMULATE", target)
    launch()

    def damage_and_run(lowering, passes, run=Lowering._run):
        if passes == "block-gpu-to-emulator":
            erase(lowering.module, erased)
        run(lowering, passes)

    # The damaged code must stay out of the kernels and the cache that other tests use.
    monkeypatch.setenv("BLOCKDSL_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(build, "shared", lambda key, generate: generate())
    for module, name in [(threads, "totals"), (threads, "count"), (products, "mixed_matmul")]:
        monkeypatch.setattr(module, name, blockdsl.jit(getattr(module, name).fn))
    monkeypatch.setattr(Lowering, "_run", damage_and_run)
    with pytest.raises(RuntimeError, match=f"a race on shared memory: .*{race}"):
        launch()
