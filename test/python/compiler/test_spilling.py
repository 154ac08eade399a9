"""A schedule that spills gives way to another. The tests make up what ptxas says of spills."""

import pytest
import torch

import blockdsl
import blockdsl.language as tl
from blockdsl.compiler import ptxas


def product(a, b, out, steps):
    i, j = tl.arange(0, 128)[:, None], tl.arange(0, 128)[None, :]
    acc = tl.zeros((128, 128), tl.float32)
    for step in range(steps):
        k = step * 64 + tl.arange(0, 64)
        acc = tl.dot(tl.load(a + i * 1024 + k[None, :]), tl.load(b + k[:, None] * 128 + j), acc)
    tl.store(out + i * 128 + j, acc)


@pytest.fixture
def compile_spilling(monkeypatch, tmp_path):
    """Compiles as if schedules of up to 8 warps spilled `words`, and those of 16 `others`."""
    assemble = ptxas.assemble

    def compile_spilling(words, others=0, target="sm_90", **options):
        def spilling(ptx, plan, flags, threads):
            cubin, log = assemble(ptx, plan, flags, threads)
            count = words if threads < 16 * 32 else others
            return cubin, log.replace(" 0 bytes spill stores", f" {4 * count} bytes spill stores")

        monkeypatch.setattr(ptxas, "assemble", spilling)
        monkeypatch.setattr("blockdsl.compiler.build.shared", lambda key, make: make())
        monkeypatch.setenv("BLOCKDSL_CACHE_DIR", str(tmp_path / "cache"))
        x = torch.zeros(8, dtype=torch.float16)
        return blockdsl.jit(product).compile(x, x, x, 16, target=target, **options)

    return compile_spilling


def test_the_next_schedule_is_kept_and_every_view_shows_it(compile_spilling, monkeypatch, tmp_path):
    monkeypatch.setenv("BLOCKDSL_DUMP_DIR", str(tmp_path / "dump"))
    kernel = compile_spilling(words=80)
    assert kernel.n_spills == 0 and kernel.schedule["warps"] == 16
    assert "warps = 16" in kernel.asm["layouts"] and "16 compute" in kernel.report()
    (dumped,) = tmp_path.glob("dump/*/kernel.ptx")
    assert dumped.read_text() == kernel.asm["ptx"]
    assert kernel.artifact.interface.alternatives[0]["warps"] == 8


def test_a_few_words_pass_where_that_was_timed(compile_spilling):
    assert compile_spilling(words=2).n_spills == 2
    assert compile_spilling(words=2, target="sm_100").n_spills == 0


def test_the_first_schedule_stands_if_all_spill(compile_spilling):
    assert compile_spilling(words=80, others=60).schedule["warps"] == 8


def test_a_fixed_choice_stands(compile_spilling):
    assert compile_spilling(words=80, schedule={"warps": 8}).n_spills == 80


@blockdsl.jit
def wait_for_all(x, arrived):
    j = tl.program_id(0) * 4096 + tl.arange(0, 4096)
    tl.atomic_add(arrived, 1)
    while tl.atomic_add(arrived, 0) < tl.num_programs(0):
        pass
    tl.store(x + j, 2 * tl.load(x + j))


def test_programs_that_wait_for_each_other_are_offered_no_more_warps():
    """With more, a grid that is resident all at once may no longer be."""
    arguments = torch.zeros(8), torch.zeros(1, dtype=torch.int32)
    kernel = wait_for_all.compile(*arguments, target="sm_90", launch_cooperative_grid=True)
    others = [each["warps"] for each in kernel.artifact.interface.alternatives]
    assert max(others, default=0) <= kernel.schedule["warps"]
