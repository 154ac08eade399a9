"""`blockdsl reduce`, with shell commands as the tests."""

import pytest

import blockdsl
import blockdsl.language as tl
from blockdsl._cli import main
from blockdsl.compiler import shrinking
from blockdsl.mlir import ir


@blockdsl.jit
def kernel(x, n):
    i = tl.arange(0, 64)
    total = tl.load(x + i, i < n)
    for step in range(n):
        if step % 3:
            total += tl.sin(total * 2) + tl.sum(total)
        while n > 7:
            n -= 2
    tl.store(x + i, tl.exp(total))


@pytest.fixture
def file(tmp_path):
    text = kernel.compile(blockdsl.MockTensor(tl.float32), 9, target="sm_90").asm["block"]
    (path := tmp_path / "a.mlir").write_text(text)
    return path


def count_ops(text):
    return shrinking.count_ops(ir.Module.parse(text, ir.Context()))


def reduce(file, script, *options):
    main(["reduce", str(file), *options, "--", "sh", "-c", script, "test"])
    return file.with_suffix(".reduced.mlir").read_text()


def test_only_what_the_failure_needs_is_left(file):
    before = file.read_text()
    text = reduce(file, '! grep -q math.sin "$1"')
    assert "math.sin" in text and "scf." not in text
    assert count_ops(text) == 4  # with the function, an operand and the return
    assert file.read_text() == before


@pytest.mark.parametrize(
    ("script", "options"),
    [
        ('grep -q math.exp "$1" && exit 3; exit 4', []),
        ('grep -q math.exp "$1" && echo "error: $(wc -l < "$1") lines"; echo error: x; exit 1', []),
        ('echo "error: $(cat "$1")" | tr -d "\\n"; exit 1', ["--match", r"math\.exp"]),
    ],
    ids=["status", "message", "match"],
)
def test_it_does_not_slip_to_another_failure(file, script, options):
    text = reduce(file, script, *options)
    assert "math.exp" in text and count_ops(text) == 4


def test_a_hang_is_a_failure(file):
    file.write_text("func.func private @hangs()\nfunc.func private @other()")
    text = reduce(file, 'if grep -q hangs "$1"; then sleep 600; fi', "--timeout", "1")
    assert "hangs" in text and "other" not in text


@pytest.mark.parametrize("stage", ["linalg", "layouts", "gpu"])
def test_every_stage_shrinks(stage):
    text = kernel.compile(blockdsl.MockTensor(tl.float32), 9, target="sm_90").asm[stage]
    module = ir.Module.parse(text, ir.Context())
    *_, smallest = shrinking.shrink(module, lambda candidate: "math.sin" in candidate)
    assert "math.sin" in str(smallest) and shrinking.count_ops(smallest) <= 8


def test_the_values_of_a_dump_keep_their_names(file, monkeypatch):
    monkeypatch.setenv("BLOCKDSL_DUMP_DIR", str(file.parent))
    blockdsl.jit(kernel.fn).compile(blockdsl.MockTensor(tl.float32), 9, target="cpu")
    (dump,) = file.parent.glob("*/block.mlir")
    text = reduce(dump, '! grep -q block.arange "$1"')
    assert "%i = block.arange" in text and "loc(" not in text


def test_mistakes(file):
    with pytest.raises(SystemExit, match="succeeds on"):
        reduce(file, "true")
    with pytest.raises(SystemExit, match="prints nothing that matches 'x'"):
        reduce(file, "false", "--match", "x")
    with pytest.raises(SystemExit, match="2"):
        reduce(file, "false", "-o", str(file))
    file.write_text("nonsense")
    with pytest.raises(SystemExit, match=r"a\.mlir:1"):
        reduce(file, "false")
    assert list(file.parent.iterdir()) == [file]
