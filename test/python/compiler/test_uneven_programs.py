"""Programs that take unequal times: merged where they agree, or handed out by a counter."""

import pytest
import torch
from compiler.tensors import small, target_of

import blockdsl
import blockdsl.language as tl
from blockdsl import cdiv

pytestmark = pytest.mark.parametrize("device", ["sm_80", "sm_90", "cuda"], indirect=True)

NAN = float("nan")
D, PAGE, HEADS = tl.constexpr(64), tl.constexpr(16), tl.constexpr(4)
TOKENS = tl.constexpr(4)  # Of one program, which has a row for each token and head.


@blockdsl.jit
def paged_attention(q, k, v, out, pages, starts, lengths, sequences, width, HOW: tl.constexpr):
    """Each sequence's programs are followed by one that may have nothing to do."""
    program, sequence = tl.program_id(0), 0
    while (
        sequence + 1 < sequences and tl.load(starts + sequence + 1) // TOKENS + sequence < program
    ):
        sequence += 1
    start, length = tl.load(starts + sequence), tl.load(lengths + sequence)
    new = tl.load(starts + sequence + 1) - start
    first = (program - start // TOKENS - sequence) * TOKENS
    if first >= new:
        return
    row, d = tl.arange(0, TOKENS * HEADS)[:, None], tl.arange(0, D)[None, :]
    token = first + row // HEADS
    at = (start + token) * (HEADS * D) + row % HEADS * D + d
    queries = tl.load(q + at, token < new, 0)
    end = tl.minimum(length - new + first + TOKENS, length)
    peak, total = tl.full((16,), -float("inf"), tl.float32), tl.zeros((16,), tl.float32)
    acc = tl.zeros((16, D), tl.float32)
    for j in range(0, end, 32):
        n = j + tl.arange(0, 32)
        page = tl.load(pages + sequence * width + n // PAGE)
        cached = (page * PAGE + n % PAGE)[:, None] * D + d
        keys, values = (
            tl.load(k + cached, n[:, None] < end, 0),
            tl.load(v + cached, end > n[:, None], 0),
        )
        if HOW == "scaled":
            keys, values = (keys.to(tl.float32) / 2).to(tl.float16), values * 3
        scores = tl.dot(queries, keys.T) / 8
        scores = tl.where(n[None, :] <= length - new + token, scores, -float("inf"))
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        peak, total = higher, total * decay + tl.sum(weights, 1)
        acc = tl.dot(weights.to(tl.float16), values, acc * decay[:, None])
    tl.store(out + at, acc / total[:, None], token < new)


class Batch:
    """Sequences of (queries, keys, values). All the cache that they leave free is NaN."""

    def __init__(self, sequences):
        self.sequences = sequences
        self.width = 2 * cdiv(max(len(keys) for _, keys, _ in sequences), 32)
        self.pages = torch.randperm(len(sequences) * self.width, dtype=torch.int32)
        self.cache = torch.full((2, len(self.pages) * 16, 64), NAN, dtype=torch.float16)
        for pages, (_, keys, values) in zip(
            self.pages.view(-1, self.width), sequences, strict=True
        ):
            places = (pages[:, None] * 16 + torch.arange(16)).flatten()[: len(keys)]
            self.cache[:, places] = torch.stack([keys, values])

    def run(self, device, how="plain", **options):
        queries = torch.cat([each[0] for each in self.sequences]).to(device)
        counts = torch.tensor([0] + [len(each[0]) for each in self.sequences])
        lengths = torch.tensor([len(each[1]) for each in self.sequences])
        tables = [x.int().to(device) for x in (self.pages, counts.cumsum(0), lengths)]
        out, count = torch.full_like(queries, NAN), len(self.sequences)
        self.kernel = paged_attention[(len(queries) // 4 + count,)](
            queries, *self.cache.to(device), out, *tables, count, self.width, how, **options
        )
        return out.cpu().split(counts[1:].tolist())


def sequence(new, length):
    return [torch.randn(shape).half() for shape in ((new, 4, 64), (length, 64), (length, 64))]


def attend(queries, keys, values):
    scores = queries.double() @ keys.double().T / 8
    ahead = torch.arange(len(keys)) > torch.arange(len(keys) - len(queries), len(keys))[:, None]
    return (scores.masked_fill(ahead[:, None], -torch.inf).softmax(2) @ values.double()).half()


@pytest.mark.parametrize(
    ("how", "schedule"),
    [
        ("plain", {"merge": 4}),
        ("scaled", {"merge": 4}),
        ("plain", {"merge": 3, "producers": 0}),
        ("plain", {"merge": 8, "warps": 8}),
        ("plain", {"merge": 4, "persistent": 4}),
    ],
    ids=str,
)
def test_programs_of_one_sequence_share_its_tiles(device, how, schedule):
    batch = Batch([sequence(*each) for each in ((70, 70), (1, 45), (1, 64), (9, 35), (33, 130))])
    for out, (queries, keys, values) in zip(
        batch.run(device, how, schedule=schedule), batch.sequences, strict=True
    ):
        if how == "scaled":
            keys, values = keys / 2, values * 3
        torch.testing.assert_close(out, attend(queries, keys, values), atol=5e-3, rtol=5e-3)
    assert batch.kernel.schedule["merge"] == schedule["merge"]


def test_the_planner_merges_rows_for_wgmma(device):
    batch = Batch([sequence(20, 50)])
    batch.run(device)
    hopper = batch.kernel.target == "sm_90"
    assert batch.kernel.schedule["merge"] == (4 if hopper else 1)
    assert ("wgmma" in batch.kernel.asm["gpu"]) == hopper


@pytest.mark.parametrize("which", [1, 2], ids=["key", "value"])
def test_a_nan_stays_with_the_programs_that_load_it(device, which):
    tensors = sequence(48, 48)
    tensors[which][41] = NAN
    (apart,), (merged,) = (Batch([tensors]).run(device, schedule={"merge": n}) for n in (1, 4))
    assert not merged[:40].isnan().any() and merged[41:].isnan().all()
    torch.testing.assert_close(merged, apart, atol=2e-3, rtol=2e-3, equal_nan=True)


def test_a_sequence_gets_the_same_bits_in_any_batch(device):
    """What comes before it decides which of its programs run together."""
    own = sequence(75, 150)
    (alone,) = Batch([own]).run(device, schedule={"merge": 4})
    for before in 1, 4, 9:
        _, batched = Batch([sequence(before, 20), own]).run(device, schedule={"merge": 4})
        assert torch.equal(batched, alone)


@blockdsl.jit
def triangular(a, b, c, trace, ends, N, HOW: tl.constexpr):
    """Each program multiplies its 16 rows by the first rows of `b`."""
    program, i = tl.program_id(0), tl.arange(0, 16)
    rows, n = program * 16 + i[:, None], tl.arange(0, 32)[None, :]
    end = tl.load(ends + program) if HOW == "loaded ends" else program * 11 + 3
    x, acc = tl.load(a + rows * 16 + i[None, :]), tl.zeros((16, 32), tl.float32)
    for start in range(0, end, 16):
        k = start + i[:, None]
        other: tl.constexpr = 2 if HOW == "other" else 0
        y = tl.load(
            b + k * 32 + n,
            None if HOW == "whole tiles" else k < end,
            None if HOW == "whole tiles" else other,
        )
        acc = tl.dot(x, y, acc) + 1
        if HOW == "stores":
            tl.atomic_add(trace + rows % N * 32 + n, acc, sem="relaxed")
    tl.store(c + rows * 32 + n, acc)


@pytest.mark.parametrize("how", ["tiles", "whole tiles", "other", "loaded ends", "stores"])
def test_a_program_that_has_ended_its_loop_takes_no_part(device, how):
    programs = 7
    ends = [40, 0, 64, -5, 17, 17, 1] if how == "loaded ends" else list(range(3, 80, 11))
    a, b = small("cpu", 16 * programs, 16), small("cpu", 80, 32)
    expected = torch.zeros(2, 16 * programs, 32)
    for rows, end in zip(torch.arange(16 * programs).split(16), ends, strict=True):
        for start in range(0, end, 16):
            tile = b[start : start + 16].float()
            if how != "whole tiles":
                tile[end - start :] = 2 * (how == "other")
            expected[0, rows] += a[rows].float() @ tile + 1
            expected[1, rows] += expected[0, rows] * (how == "stores")
    out = torch.stack([torch.full_like(expected[0], NAN), torch.zeros_like(expected[0])]).to(device)
    inputs = a.to(device), b.to(device), *out, torch.tensor(ends, dtype=torch.int32, device=device)
    kernel = triangular[(programs,)](*inputs, 16 * programs, how, schedule={"merge": 4})
    assert "block.cut" in kernel.asm["layouts"]
    assert torch.equal(out.cpu(), expected)


@blockdsl.jit
def lower_product(a, b, c, K):
    """c = tril(a) @ b, by blocks. Each program adds its part once."""
    i = tl.arange(0, 64)
    rows, n = tl.program_id(0) * 64 + i[:, None], tl.program_id(1) * 64 + i[None, :]
    acc = tl.zeros((64, 64), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * 64, 64):
        x = tl.load(a + rows * K + start + i[None, :])
        acc = tl.dot(x, tl.load(b + (start + i[:, None]) * K + n), acc)
    tl.atomic_add(c + rows * K + n, acc, sem="relaxed")


def check_lower_product(device, blocks):
    size = 64 * blocks
    a, b, c = (
        small(device, size, size),
        small(device, size, size),
        torch.zeros(size, size).to(device),
    )
    kept = torch.ones(blocks, blocks).tril().kron(torch.ones(64, 64)).to(device)

    def launch():
        return lower_product[blocks, blocks](a, b, c, size, schedule={"dynamic": 1})

    return launch, c, ((a * kept).double() @ b.double()).float()


def test_a_counter_hands_each_program_out_once(device, monkeypatch):
    if device == "cpu":
        monkeypatch.setenv("BLOCKDSL_EMULATE", "sm_90")
    for blocks in 1, 30 if device == "cuda" else 3, 2:
        launch, c, expected = check_lower_product(device, blocks)
        assert launch().schedule["dynamic"] == 1
        launch()
        assert torch.equal(c, 2 * expected)


def test_streams_and_graphs_share_no_counter(device):
    if device != "cuda":
        pytest.skip("needs a GPU")
    cases = [check_lower_product(device, 25) for _ in range(4)]
    cases[0][0]()
    cases[0][1].zero_()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        cases[0][0]()
    torch.cuda.synchronize()
    launches = [graph.replay] + [case[0] for case in cases[1:]]
    streams = [torch.cuda.Stream() for _ in cases]
    for _ in range(20):
        for launch, stream in zip(launches, streams, strict=True):
            with torch.cuda.stream(stream):
                launch()
    torch.cuda.synchronize()
    for _, c, expected in cases:
        assert torch.equal(c, 20 * expected)


@blockdsl.jit
def chain(q, k, out, ends, big, HOW: tl.constexpr):
    """Two dots of 16 rows, which the planner merges on Hopper. Each program has its own end."""
    program, d = tl.program_id(0), tl.arange(0, 32)
    at = (program * 16 + tl.arange(0, 16)[:, None]) * 32 + d[None, :]
    end = tl.load(ends + program).to(tl.int32)
    x, acc = tl.load(q + at), tl.zeros((16, 32), tl.float32)
    for j in range(0, end, 32):
        n = j + d[:, None]
        mask = n < end
        if HOW == "columns":
            mask = d[None, :] % 16 < program
        if HOW == "overflow":
            mask = n < end * tl.num_programs(0) * 2**29 + end
        if HOW == "underflow":
            mask = n - big - big < end
        if HOW == "hash":
            u, w = n, d[:, None]
            for _ in tl.static_range(40):
                u += w
                w ^= u
            mask &= w != -77
        keys = tl.load(k + (n ^ 1) * 32 + d[None, :], mask, 0)
        acc = tl.dot(tl.dot(x, keys.T).to(tl.float16), keys, acc)
        if HOW == "while":
            left, bits = end - j, 0
            while left != 0:
                left, bits = left >> 1, bits + 1
            acc += bits
    tl.store(out + at, acc)


def check_chain(device, how, ends=(70, 100, 75, 90, 0, 33, 5, 64), high=0):
    """`high` lies in the bits of each end that the kernel drops."""
    q, k = small("cpu", 128, 32), small("cpu", 128, 32)
    expected = torch.zeros(128, 32)
    for program, (rows, end) in enumerate(zip(torch.arange(128).split(16), ends, strict=True)):
        keys = k[torch.arange(cdiv(end, 32) * 32) ^ 1].float()
        if how == "columns":
            keys[:, torch.arange(32) % 16 >= program] = 0
        elif how == "underflow":
            keys[max(end - 22, 0) :] = 0
        else:
            keys[end:] = 0
        expected[rows] = q[rows].float() @ keys.T @ keys
        if how == "while":
            expected[rows] += sum((end - j).bit_length() for j in range(0, end, 32))
    out, table = torch.full((128, 32), NAN, device=device), torch.tensor(ends) + (high << 32)
    kernel = chain[(8,)](q.to(device), k.to(device), out, table.to(device), 2**31 - 11, how)
    assert torch.equal(out.cpu(), expected)
    return kernel


def test_a_chain_of_dots_whose_programs_end_apart(device):
    check_chain(device, "plain")


def test_an_end_that_is_the_low_half_of_a_word(device):
    check_chain(device, "plain", high=5)


def test_a_mask_whose_bound_wraps_around(device):
    check_chain(device, "overflow")


def test_a_mask_whose_index_wraps_around(device):
    """In 32 bits, `n - big - big` is `n + 22`. It feeds no address."""
    check_chain(device, "underflow")


def test_a_mask_that_is_the_same_in_each_iteration(device):
    check_chain(device, "columns")


def test_a_while_loop_that_would_not_end_past_the_end(device):
    """Equal ends come first, since a program that ran on would never come back."""
    assert check_chain(device, "while", ends=[70] * 8).schedule["merge"] == 1
    check_chain(device, "while")


def test_a_mask_that_uses_each_of_its_values_twice(device):
    """There are 2**80 paths from the mask to the end."""
    check_chain(device, "hash")


@blockdsl.jit
def wide_chain(q, k, out, N):
    rows, d = tl.program_id(0) * 16 + tl.arange(0, 16)[:, None], tl.arange(0, 2048)[None, :]
    x, acc = tl.load(q + rows * 2048 + d), tl.zeros((16, 2048), tl.float32)
    for j in range(0, N, 16):
        keys = tl.load(k + (j + tl.arange(0, 16)[:, None]) * 2048 + d)
        acc = tl.dot((tl.dot(x, keys.T) > 0).to(tl.float16), keys, acc)
    tl.store(out + rows * 2048 + d, acc.to(tl.float16))


def test_programs_that_fit_only_apart(device):
    if target_of(device) in ("sm_86", "sm_89", "sm_120", "sm_121"):
        pytest.skip("needs more than 99 KB of shared memory")
    q, k = small(device, 32, 2048), small(device, 32, 2048)
    out = torch.full_like(q, NAN)
    wide_chain[(2,)](q, k, out, 32)
    assert torch.equal(out, ((q.float() @ k.float().T > 0).float() @ k.float()).half())


@blockdsl.jit
def count_visits(a, visits, length):
    """A flat grid, whose programs get longer along each row of `length`."""
    program, i = tl.program_id(0), tl.arange(0, 64)
    acc = tl.full((64, 64), 1, tl.float32)
    for j in range(tl.minimum(program % length, 2)):
        x = tl.load(a + (j * 64 + i[:, None]) * 64 + i[None, :])
        acc = tl.dot(x, x, acc)
    tl.atomic_add(visits + program * 64 + i, tl.sum(acc, 0), sem="relaxed")


@pytest.mark.parametrize("length", [3, -3, 50])
def test_longest_first_is_an_order_of_any_grid(device, length, monkeypatch):
    """The last row is not whole, or there are no rows."""
    if device == "cpu":
        monkeypatch.setenv("BLOCKDSL_EMULATE", "sm_90")
    a, visits = small(device, 128, 64), torch.zeros(11, 64, device=device)
    count_visits[(11,)](a, visits, length, schedule={"dynamic": 1})
    sums = [(x @ x).sum(0) for x in a.float().split(64)]
    for program, row in enumerate(visits):
        assert torch.equal(row, sum(sums[: program % abs(length)], torch.full_like(row, 64)))
