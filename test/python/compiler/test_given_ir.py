"""`blockdsl.compile` of MLIR, and launches of the result."""

import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from compiler.tensors import poison

import blockdsl
import blockdsl.language as tl
from blockdsl._cli import main
from blockdsl.mlir import ir
from blockdsl.mlir.passmanager import PassManager


@blockdsl.jit
def product(a, b, out, K, stride, N: tl.constexpr):
    i = tl.arange(0, N)
    acc = tl.zeros((N, N), tl.float32)
    for k in range(0, K, N):
        lhs = tl.load(a + i[:, None] * stride + k + i)
        acc = tl.dot(lhs, tl.load(b + (k + i[:, None]) * N + i), acc)
    tl.store(out + (tl.program_id(0) * N + i[:, None]) * N + i, acc * 3.0)


def operands(device):
    a, b = (torch.randint(-2, 3, shape).to(device, torch.half) for shape in ((64, 128), (128, 64)))
    return a, b, poison(device, 3, 64, 64, dtype=torch.float32)


def stages(device="cpu", **options):
    return product.compile(*operands(device), 128, 128, 64, **options).asm


def check(compiled, device, factor):
    a, b, out = operands(device)
    compiled[(3,)](a, b, out, 128, 128)
    assert torch.equal(out, (a.float() @ b.float() * factor).expand(3, -1, -1))


def edited(text):
    assert "3.000000e+00" in text
    return text.replace("3.000000e+00", "5.000000e+00")


def code_of(ptx):
    """Without its debug information, and the numbers of the labels that come with that."""
    lines = ptx.partition(".section")[0].splitlines()
    return [line for line in lines if not re.match(r"\s*(\.loc|\.file|\$L__(tmp|func)|//|$)", line)]


def test_every_stage_launches_after_an_edit(device):
    for stage, text in stages(device).items():
        if stage not in ("ptx", "cubin"):
            check(blockdsl.compile(edited(text)), device, 5)


@blockdsl.jit
def negate(x, out):
    i = tl.program_id(0) * 32 + tl.arange(0, 32)
    tl.store(out + i, -tl.load(x + i))


def test_every_stage_of_merged_programs_launches(device):
    x = torch.randn(7 * 32, device=device)
    for stage, text in negate.compile(x, x, schedule={"merge": 4}).asm.items():
        if stage not in ("ptx", "cubin"):
            out = poison(device, 8 * 32, dtype=torch.float32)
            blockdsl.compile(text)[(7,)](x, out)
            assert torch.equal(out[: len(x)], -x) and out[len(x) :].isnan().all()


def test_every_dump_gives_its_kernel_again(tmp_path, monkeypatch):
    options = dict(num_warps=8, num_stages=2, enable_fp_fusion=False, schedule={"producers": 1})
    with monkeypatch.context() as patch:
        patch.setenv("BLOCKDSL_DUMP_DIR", str(tmp_path))
        kernel = blockdsl.jit(product.fn)
        first = kernel.compile(*operands("cpu"), 128, 128, 64, target="sm_90", **options)
    files = list(tmp_path.glob("*/*.mlir"))
    assert len(files) == 5
    for file in files:
        again = blockdsl.compile(file)
        assert code_of(again.asm["ptx"]) == code_of(first.asm["ptx"]), file.name
        assert again.schedule == first.schedule and again.metadata == first.metadata
        assert next(iter(again.asm)) == file.stem and "Spills" in again.report()
        assert "enable_fp_fusion = false" in again.asm["nvvm"]


@pytest.mark.parametrize("stage", ["block", "linalg"])
def test_early_stages_run_on_any_device_with_any_schedule(device, stage):
    text = stages(target="sm_86", schedule={"warps": 2})[stage]
    check(blockdsl.compile(text, schedule={"warps": 8}), device, 3)
    assert blockdsl.compile(text).schedule["warps"] == 2
    assert blockdsl.compile(text, "sm_90", schedule={"warps": 8}).schedule["warps"] == 8


@pytest.mark.parametrize("stage", ["layouts", "gpu", "nvvm"])
def test_later_stages_keep_their_target_and_options(stage):
    text = stages(target="sm_90")[stage]
    with pytest.raises(ValueError, match="runs only on an sm_90 GPU"):
        check(blockdsl.compile(text), "cpu", 3)
    with pytest.raises(ValueError, match="runs only on an sm_90 GPU"):
        blockdsl.compile(text, target="sm_80")
    with pytest.raises(ValueError, match="'num_warps' cannot be set"):
        blockdsl.compile(text, num_warps=8)


@pytest.mark.parametrize("producers", [0, 1])
def test_an_edited_plan_is_kept(monkeypatch, producers):
    monkeypatch.setenv("BLOCKDSL_EMULATE", "sm_90")
    with ir.Context():
        module = ir.Module.parse(stages(schedule={"stages": 2, "producers": producers})["linalg"])
        PassManager.parse("builtin.module(block-plan-schedule)").run(module.operation)
    compiled = blockdsl.compile(str(module).replace("depth = 2", "depth = 5"))
    assert "depth 5" in compiled.asm["layouts"]
    check(compiled, "cpu", 3)


def test_strides_that_tma_refuses_need_an_early_stage(monkeypatch):
    monkeypatch.setenv("BLOCKDSL_EMULATE", "sm_90")
    asm, (a, b, out) = stages(schedule={"producers": 1}), operands("cpu")
    with pytest.raises(ValueError, match="uses TMA"):
        blockdsl.compile(asm["gpu"])[(3,)](a, b, out, 128, 0)
    assert out.isnan().all()
    blockdsl.compile(asm["linalg"])[(3,)](a, b, out, 128, 0)
    assert torch.equal(out, (a[:1].float() @ b.float() * 3).expand(3, 64, -1))


@blockdsl.jit
def scale(x, out, sizes, factor, unused):
    i = tl.arange(0, 32)
    tl.store(out + i, tl.load(x + i * sizes[1], i < sizes[0]) * factor, i < sizes[0])


def compile_scale(stage):
    x = np.zeros(32, np.float32)
    return blockdsl.compile(scale.compile(x, x, (16, 1), 2.0, None).asm[stage])


def aligned(count=32, dtype=torch.float32):
    return torch.arange(count, dtype=dtype)


@pytest.mark.parametrize("stage", ["block", "linalg", "llvm"])
@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({0: aligned(33)[1:]}, ValueError, "'x' of scale: the IR promises a multiple of 16"),
        ({0: aligned(dtype=torch.int32)}, TypeError, "'x' of scale: .* an array of torch.int32"),
        ({0: 1.5}, TypeError, "'x' of scale"),
        ({0: None}, TypeError, "'x' of scale"),
        ({2: (17, 1)}, ValueError, r"'sizes\[0\]' of scale: .* multiple of 16, but got 17"),
        ({2: (-16, 1)}, ValueError, r"'sizes\[0\]' of scale: .* top bit is clear"),
        ({2: (2**32, 1)}, ValueError, r"'sizes\[0\]' of scale: .* does not fit"),
        ({2: (16, 2)}, ValueError, r"'sizes\[1\]' of scale: the IR is compiled for 1, but got 2"),
        ({2: (16,)}, TypeError, r"takes \(x, out, sizes\[0\], sizes\[1\]"),
        ({3: aligned()}, TypeError, "'factor' of scale"),
        ({4: 0}, ValueError, "'unused' of scale: the IR is compiled for None"),
    ],
)
def test_arguments_must_be_as_the_module_says(stage, change, kind, message):
    compiled, out = compile_scale(stage), poison("cpu", 32, dtype=torch.float32)
    arguments = dict(enumerate([aligned(), out, (16, 1), 2.0, None]))
    with pytest.raises(kind, match=message):
        compiled[(1,)](*(arguments | change).values())
    assert out.isnan().all()
    compiled[lambda named: (named["sizes"][1],)](*arguments.values())
    assert torch.equal(out[:16], 2 * aligned(16)) and out[16:].isnan().all()


@blockdsl.jit
def shift(x, out, n):
    for i in range(n):
        tl.store(out + i, tl.load(x) + 1)


def test_only_the_block_stage_adapts_to_overlap(device):
    x, y = torch.zeros(2, 16, device=device)
    apart = shift.compile(x, y, 16).asm
    with pytest.raises(ValueError, match="assumes that 'x' and 'out' do not overlap"):
        blockdsl.compile(apart["linalg"])[(1,)](x, x, 16)
    blockdsl.compile(apart["block"])[(1,)](x, x, 16)
    assert x.tolist() == [1] + 15 * [2]

    in_place = shift.warmup(x, x, 16).asm
    with pytest.raises(ValueError, match="'out' of shift: the IR promises the address of 'x'"):
        blockdsl.compile(in_place["linalg"])[(1,)](x, y, 16)
    blockdsl.compile(in_place["linalg"])[(1,)](x, x, 16)
    blockdsl.compile(in_place["block"])[(1,)](x, y, 16)
    assert x.tolist() == [2] + 15 * [3] and y.tolist() == 16 * [3]


def test_only_the_block_stage_adapts_to_large_arrays():
    x, out = aligned(), np.zeros(32, np.float32)
    large = np.lib.stride_tricks.as_strided(x.numpy(), (2,), (2**33,))
    asm = shift.compile(x, out, 16).asm
    with pytest.raises(ValueError, match=r"assumes that 'x'"):
        blockdsl.compile(asm["linalg"])[(1,)](large, torch.zeros(16), 16)
    launched = blockdsl.compile(asm["block"])[(1,)](large, y := torch.zeros(16), 16)
    assert "block.large" in launched.asm["block"] and y.tolist() == 16 * [1]


@blockdsl.jit
def first_tile(source, out):
    tl.store(out + tl.arange(0, 4)[:, None] * 8 + tl.arange(0, 8), source.load([0, 0]))


def test_a_descriptor_is_checked_field_by_field(device):
    x, out = torch.randn(16, 32, device=device), poison(device, 4, 8, dtype=torch.float32)
    described = blockdsl.TensorDescriptor.from_tensor(x, [4, 8])
    compiled = blockdsl.compile(first_tile.compile(described, out).asm["linalg"])
    compiled[(1,)](described, out)
    assert torch.equal(out, x[:4, :8])
    with pytest.raises(ValueError, match=r"'source.block_shape\[1\]'"):
        compiled[(1,)](blockdsl.TensorDescriptor.from_tensor(x, [4, 16]), out)


def test_checked_launches(monkeypatch):
    general, settled, short = compile_scale("block"), compile_scale("linalg"), aligned(16)
    monkeypatch.setenv("BLOCKDSL_CHECK", "1")
    with pytest.raises(blockdsl.CheckError, match="loads `x` at offset 16"):
        general[(1,)](short, aligned(), (32, 1), 2.0, None)
    with pytest.warns(RuntimeWarning, match="launched unchecked"):
        settled[(1,)](short, aligned(), (16, 1), 2.0, None)


BY_HAND = """
func.func private @twice(%x: f32) -> f32 {
  %y = arith.addf %x, %x : f32
  return %y : f32
}
func.func @by_hand(%out: !block.ptr<f32>, %x: f32) {
  %y = func.call @twice(%x) : (f32) -> f32
  block.store %out, %y : !block.ptr<f32>, f32
  return
}
"""


def test_a_module_written_by_hand_from_each_kind_of_source(device, tmp_path):
    (path := tmp_path / "by hand.mlir").write_text(BY_HAND)
    module = ir.Module.parse(BY_HAND, ir.Context())
    before = str(module)
    for source in BY_HAND, BY_HAND.encode(), path, str(path), module:
        out = torch.zeros(1, device=device)
        blockdsl.compile(blockdsl.compile(source).asm["linalg"])[(1,)](out, 1.25)
        assert out.item() == 2.5
    assert str(module) == before


@pytest.mark.parametrize(
    ("stage", "old", "new", "message"),
    [
        ("block", "arith.mulf", "arith.nothing", "custom op 'arith.nothing' is unknown"),
        ("block", "func.func @", "func.func private @", "expected one public function"),
        ("block", '"K: i32"', '"K: i64"', "but the function takes"),
        ("block", '"K: i32"', "7", "must be a list such as"),
        ("block", "block.nonnegative", "block.positive", "only for the arguments that passes add"),
        ("linalg", "blockdsl.parameters", "other.name", "needs an attribute such as"),
        ("linalg", "a: *fp16", "a: *half", "cannot have a parameter of type"),
        ("linalg", "block.version", "blockdsl.options", "blockdsl.options may only set"),
        ("layouts", "block.target =", "other.name =", "needs its block.target"),
        ("layouts", "block.arrays =", "other.name =", "needs its block.arrays"),
        ("gpu", ', "stride: i32"', "", "arguments, but the function takes"),
        ("nvvm", "blockdsl.entry", "other.name", "lacks a valid blockdsl.entry"),
        ("nvvm", 'sym_name = "product"', "sym_name = 1", "lacks a valid blockdsl.entry"),
        ("nvvm", "arg_attrs = [", "arg_attrs = [7, ", "lacks a valid blockdsl.entry"),
        ("nvvm", "divisibility = 16", "divisibility = 0", "an integer of at least 1"),
        ("nvvm", "alignment = 1024 ", "alignment = 3 ", "not a power of 2"),
        ("nvvm", "func @product(", "func @product(%more: i64, ", "no kernel is @product"),
        ("nvvm", "block.launch =", "other.name =", "needs its launch interface"),
    ],
)
def test_a_damaged_module_gets_an_error(stage, old, new, message):
    text = stages(target="sm_90")[stage]
    assert old in text
    with pytest.raises(blockdsl.CompilationError, match=message):
        blockdsl.compile(text.replace(old, new, 1))


@pytest.mark.parametrize("stage", ["block", "linalg", "llvm"])
def test_any_attribute_of_the_interface_may_be_damaged(stage):
    """Whatever still compiles also gives the right result."""
    text, choose = compile_scale("block").asm[stage], random.Random(stage).choice
    end = text.index("{\n", text.index("func @"))
    fields = list(re.finditer(r'(?<= = )(?!\w+")(\[[^][]*\]|"[^"]*"|[\w-]+( : i64)?)', text[:end]))
    for field in fields:
        value = choose(["0", "-1", '"x"', "unit", "[]", "{}", "[{}]", "1.5", "i32"])
        try:
            compiled = blockdsl.compile(text[: field.start()] + value + text[field.end() :])
        except blockdsl.CompilationError:
            continue
        out = poison("cpu", 32, dtype=torch.float32)
        compiled[(1,)](aligned(), out, (16, 1), 2.0, None)
        assert torch.equal(out[:16], 2 * aligned(16))


def test_an_error_of_a_pass_names_the_line_of_the_file(tmp_path):
    (path := tmp_path / "a.mlir").write_text(BY_HAND.replace("  return\n", "  gpu.barrier\nreturn"))
    with pytest.raises(blockdsl.CompilationError, match="cannot be part of a kernel") as caught:
        blockdsl.compile(path)
    assert "internal" not in str(caught.value) and "gpu.barrier\n" in str(caught.value)
    assert (caught.value.filename, caught.value.lineno) == (str(path), 9)


def test_sources_that_are_no_module():
    with pytest.raises(FileNotFoundError):
        blockdsl.compile("missing.mlir")
    with pytest.raises(TypeError, match="text, a path or a module"):
        blockdsl.compile(product)
    with pytest.raises(blockdsl.CompilationError, match="one public function"):
        blockdsl.compile("")


def test_the_command_writes_ptx_a_cubin_or_a_header(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    asm = stages(target="sm_80")
    for stage in "block", "gpu":
        (tmp_path / f"{stage}.mlir").write_text(asm[stage])
    main(["compile", "gpu.mlir"])
    assert code_of((tmp_path / "gpu.ptx").read_text()) == code_of(asm["ptx"])
    main(["compile", "gpu.mlir", "-o", "new/k.cubin"])
    assert (tmp_path / "new/k.cubin").read_bytes().startswith(b"\x7fELF")
    main(["compile", "block.mlir", "-o", "k.h", "--target", "sm_90"])
    header = (tmp_path / "k.h").read_text()
    assert "product for sm_90" in header and "arg3_K % 16" in header
    with pytest.raises(SystemExit, match="a header needs the block stage"):
        main(["compile", "gpu.mlir", "-o", "k.h"])


class TestOverrides:
    @pytest.fixture
    def dump(self, device, tmp_path, monkeypatch):
        with monkeypatch.context() as patch:
            patch.setenv("BLOCKDSL_DUMP_DIR", str(tmp_path))
            self.launch(device, 3)
        monkeypatch.setenv("BLOCKDSL_OVERRIDE_DIR", str(tmp_path))
        (folder,) = tmp_path.iterdir()
        return folder

    def launch(self, device, factor):
        """Twice, since a warm launch takes another way."""
        kernel = blockdsl.jit(product.fn)
        for _ in range(2):
            a, b, out = operands(device)
            kernel[(3,)](a, b, out, 128, 128, 64)
            assert torch.equal(out[2], a.float() @ b.float() * factor)

    def test_the_edited_file_runs(self, device, dump, capsys):
        self.launch(device, 3)
        assert "product runs as written" in capsys.readouterr().err
        for file in dump.glob("*.mlir"):
            file.write_text(edited(original := file.read_text()))
            self.launch(device, 5)
            assert capsys.readouterr().err.count(f"product runs {file} in place") == 1
            file.write_text(original)

    @pytest.mark.parametrize(
        ("files", "old", "new", "message"),
        [
            ("[bl][li][on]*", "3.000000e+00", "5.000000e+00", "keep only the one"),
            ("block", "divisibility = 16", "divisibility = 32", "changes the kernel's parameters"),
            ("linalg", "written = [2]", "written = [0, 2]", "writes to an array"),
        ],
    )
    def test_what_an_override_cannot_do(self, device, dump, files, old, new, message):
        for file in dump.glob(f"{files}.mlir"):
            file.write_text(file.read_text().replace(old, new))
        with pytest.raises(blockdsl.CompilationError, match=message):
            self.launch(device, 3)


def opt(text, *flags):
    tool = Path(sys.executable).with_name("blockdsl-opt")
    return subprocess.run([tool, *flags], input=text, capture_output=True, text=True, check=True)


@pytest.mark.parametrize("name", ["linalg-fuse-elementwise-ops", "linalg-fold-unit-extent-dims"])
def test_the_linalg_stage_launches_after_an_upstream_pass(device, name):
    check(blockdsl.compile(opt(stages(device)["linalg"], f"--{name}").stdout), device, 3)


@pytest.mark.parametrize("pipeline", ["--block-to-nvvm", "--block-to-cpu"])
def test_a_printed_pipeline_replays(pipeline):
    text = stages()["block"]
    whole = opt(text, pipeline, "--dump-pass-pipeline")
    printed = re.search(r"(?ms)^builtin\.module\(.*^\)", whole.stderr)[0].replace("\n", "")
    assert opt(text, f"--pass-pipeline={printed}").stdout == whole.stdout
