"""`blockdsl.mlir`, as someone who writes passes in Python uses it."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import blockdsl
import blockdsl.language as tl
from blockdsl.mlir import ir
from blockdsl.mlir.dialects import block
from blockdsl.mlir.passmanager import PassManager

REFERENCE = (Path(__file__).parents[3] / "docs" / "reference.md").read_text(encoding="utf-8")


@blockdsl.jit
def product(a, b, out, K):
    i = tl.arange(0, 64)
    acc = tl.zeros((64, 64), tl.float32)
    for k in range(0, K, 64):
        lhs = tl.load(a + i[:, None] * K + k + i)
        acc = tl.dot(lhs, tl.load(b + (k + i[:, None]) * 64 + i), acc)
    tl.store(out + i[:, None] * 64 + i, tl.sqrt(acc * acc) * 3.0)


A, B = (np.random.default_rng(n).integers(-2, 3, (n, 192 - n)).astype("e") for n in (64, 128))


def stages(target="sm_90"):
    out, schedule = np.zeros((64, 64), "f"), {"producers": 1, "stages": 2}
    return product.compile(A, B, out, 128, target=target, schedule=schedule).asm


def check(module, factor=3):
    out = np.full((64, 64), np.nan, "f")
    blockdsl.compile(module)[(1,)](A, B, out, 128)
    np.testing.assert_array_equal(out, np.abs(A.astype("f") @ B.astype("f")) * factor)


def ops_of(root):
    found = []
    root.operation.walk(lambda op: found.append(op.opview) or ir.WalkResult.ADVANCE)
    return found


@pytest.fixture(autouse=True)
def context():
    with ir.Context(), ir.Location.unknown():
        yield


def test_every_op_of_every_stage_has_a_public_class():
    asm = {**stages(), **stages("cpu")}
    modules = [
        ir.Module.parse(text) for stage, text in asm.items() if stage not in ("ptx", "cubin")
    ]
    classes = {op.operation.name: type(op) for module in modules for op in ops_of(module)}
    assert {"linalg.contract", "gpu.func", "block.ring", "llvm.func"} <= set(classes)
    for name, kind in classes.items():
        dialect = importlib.import_module(f"blockdsl.mlir.dialects.{name.partition('.')[0]}")
        assert getattr(dialect, kind.__name__) is kind and kind.OPERATION_NAME == name


def test_importing_blockdsl_imports_only_the_dialects_that_the_front_end_writes():
    code = "import sys, blockdsl; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "blockdsl.mlir" not in modules
    found = set(re.findall(r"_mlir\.dialects\.([a-z]+)\b", modules))
    assert found <= {"arith", "block", "builtin", "func", "math", "scf"}


TYPED = """
from blockdsl.mlir import ir
from blockdsl.mlir.dialects import arith, block, linalg
from blockdsl.mlir.passmanager import PassManager

try:
    module = ir.Module.parse("")
except ir.MLIRError as error:
    print(error.error_diagnostics[0].location)
PassManager.parse("builtin.module(cse)").run(module.operation)
print(arith.AddFOp, block.LoadTileOp, block.FeedAttr.get(depth=2).fields, linalg.ContractOp)
module.operation.walks()
"""


def test_a_type_checker_sees_the_bindings(tmp_path):
    pytest.importorskip("mypy")
    command = [sys.executable, "-m", "mypy", "-c", TYPED]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert re.findall(r"error: (.*)  \[", printed) == ['"Operation" has no attribute "walks"']


ATTRIBUTES = {
    block.TargetAttr: 'target<chip = "sm_90", num_warps = 2, num_stages = 3, tma = false>',
    block.ChoicesAttr: "choices<>",
    block.ScheduleAttr: "schedule<warps = 8, producer_warps = 4, persistent = true>",
    block.DotPlanAttr: "dot_plan<kind = warpgroup, warps = [8, 1], swapped = true>",
    block.FeedAttr: "feed<ring = 0, kind = tma, depth = 4>",
    block.LoopPlanAttr: "loop_plan<delay_last_dot = true>",
    block.ArraysAttr: "arrays<read = [], written = [0, 2]>",
    block.TensorMapAttr: (
        MAP := "tensor_map<argument = 0, element_bytes = 2, swizzle_bytes = 128, "
        "extents = [64, 64], box = [64, 32], strides = [[array<i64: 2, 3>]]>"
    ),
    block.LaunchAttr: f"launch<threads = 128, tensor_maps = [#block.{MAP}, #block.{MAP}]>",
    block.SiteAttr: (
        SITE := 'site<kind = "load", shape = [4], element_bytes = 4, argument = -1, '
        'location = loc("a, <b = \\22.py":1:2)>'
    ),
    block.HostLaunchAttr: f"host_launch<stack_bytes = 64, sites = [#block.{SITE}]>",
    block.LayoutAttr: "layout<reg = [], lane = [8:8 d1, 4:1 d0], warp = [4:0]>",
    block.SharedAttr: "shared<[128, 64], axis = 1, panel = 64>",
    block.CacheModeAttr: "cache<cg>",
    block.EvictionAttr: "evict<last>",
}


def test_each_attribute_has_a_class_that_reads_and_builds_it():
    listed = [text.partition("<")[0] for text in ATTRIBUTES.values()]
    assert listed == re.findall(r"### `#block\.(\w+)`", REFERENCE)
    for kind, text in ATTRIBUTES.items():
        attribute = ir.Attribute.parse(f"#block.{text}")
        assert kind.get(**kind(attribute).fields) == attribute
        assert [other for other in ATTRIBUTES if other.isinstance(attribute)] == [kind]
        with pytest.raises(ValueError, match=r"unit is not a #block\."):
            kind(ir.UnitAttr.get())


def test_fields_are_python_values():
    def fields(kind):
        return kind(ir.Attribute.parse(f"#block.{ATTRIBUTES[kind]}")).fields

    plan = {"kind": block.MmaKind.Warpgroup, "warps": [8, 1], "swapped": True}
    assert fields(block.DotPlanAttr) == plan
    assert fields(block.LayoutAttr)["lane"] == [block.Digit(8, 8, axis=1), (4, 1, 0)]
    assert block.TensorMapAttr(fields(block.LaunchAttr)["tensor_maps"][1]).fields["box"] == [64, 32]
    with pytest.raises(ir.MLIRError, match="colour"):
        block.ChoicesAttr.get(colour=1)


def test_each_type_has_a_class():
    assert re.findall(r"### `!block\.(\w+)`", REFERENCE) == ["ptr", "ring"]
    module = ir.Module.parse(stages()["block"])
    pointer = block.PointerType(module.body.operations[0].arguments[0].type)
    assert pointer.pointee == ir.F16Type.get() and pointer == block.PointerType.get(pointer.pointee)
    ops = ops_of(module := ir.Module.parse(stages()["layouts"]))
    ring = block.RingType(next(op for op in ops if isinstance(op, block.RingOp)).result.type)
    assert block.SharedAttr(ring.tile.encoding).fields["shape"] == ring.tile.shape == [64, 64]
    assert ring == block.RingType.get(ring.tile) and not block.PointerType.isinstance(ring)
    with pytest.raises(ValueError, match=r"f16 is not a !block\.ptr"):
        block.PointerType(pointer.pointee)


PIPELINES = ["block-to-linalg", "block-linalg-to-layouts", "block-layouts-to-gpu"]


@pytest.mark.parametrize("place", range(5))
def test_a_pass_in_python_runs_between_any_two_stages(monkeypatch, place):
    def five_for_three(module, _):
        for op in ops_of(module):
            if op.operation.name.endswith(".constant") and "3.000000e+00" in str(op):
                op.attributes["value"] = ir.FloatAttr.get_f32(5)

    monkeypatch.setenv("BLOCKDSL_EMULATE", "sm_90")
    module, manager = ir.Module.parse(stages()["block"]), PassManager("builtin.module")
    steps = [*PIPELINES, "block-gpu-to-emulator"]
    for step in [*steps[:place], five_for_three, *steps[place:]]:
        manager.add(step)
    manager.run(module.operation)
    check(module, 5)


def test_a_pass_in_python_changes_a_plan(monkeypatch):
    monkeypatch.setenv("BLOCKDSL_EMULATE", "sm_90")
    module = ir.Module.parse(stages()["linalg"])
    PassManager.parse("builtin.module(block-plan-schedule)").run(module.operation)
    for op in ops_of(module):
        if "block.feed" in op.attributes:
            op.attributes["block.feed"] = block.FeedAttr(op.attributes["block.feed"]).replace(
                depth=5
            )
    assert "depth 5" in blockdsl.compile(module).asm["layouts"]
    check(module)


def test_a_transform_script_built_in_python():
    from blockdsl.mlir.dialects import transform
    from blockdsl.mlir.dialects.transform import interpreter, structured

    script, module = ir.Module.create(), ir.Module.parse(stages("cpu")["linalg"])
    script.operation.attributes["transform.with_named_sequence"] = ir.UnitAttr.get()
    with ir.InsertionPoint(script.body):
        sequence = transform.NamedSequenceOp("tile", [transform.AnyOpType.get()], [])
    with ir.InsertionPoint(sequence.body):
        dot = structured.MatchOp.match_op_names(sequence.bodyTarget, ["linalg.contract"])
        structured.TileUsingForOp(dot.result, sizes=[32, 0, 16])
        transform.YieldOp()
    interpreter.apply_named_sequence(module, sequence, script)
    assert "tensor.insert_slice" in str(module)
    check(module)
