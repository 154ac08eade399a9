import types

import pytest

import blockdsl
from blockdsl import testing
from blockdsl.runtime import timing
from blockdsl.runtime.arrays import HOST
from blockdsl.runtime.place import Place


def test_do_bench_against_a_scripted_clock(monkeypatch):
    clock, tensor = [0.0], types.SimpleNamespace(grad=None)
    monkeypatch.setattr(timing, "time", types.SimpleNamespace(perf_counter=lambda: clock[0]))
    monkeypatch.setattr(testing, "default_place", lambda: Place(HOST))
    gradients = []

    def call():
        clock[0] += 0.125
        gradients.append(tensor.grad)
        tensor.grad = 1

    assert testing.do_bench(call, grad_to_none=[tensor]) == 125
    assert not any(gradients)
    assert testing.do_bench(call, rep=500, return_mode="all") == [125] * 4
    assert testing.do_bench(call, quantiles=[0.5, 0.2]) == [125, 125]
    with pytest.raises(ValueError, match="return_mode must be one of"):
        testing.do_bench(call, return_mode="best")


def test_perf_report(capsys):
    table = testing.Benchmark(
        ["m", "n"], [2, (3, 4)], "power", [1, 2], ["A", "B"], "areas", {"c": 1}
    )

    @testing.perf_report(table)
    def area(m, n, power, c):
        return (m * n) ** power + c, 0, 0

    area.run(print_data=True)
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert rows == [
        ["areas:"],
        ["m", "n", "A", "B"],
        ["2", "2", "5", "17"],
        ["3", "4", "13", "145"],
    ]


def test_host_arithmetic():
    assert [blockdsl.cdiv(n, 4) for n in (0, 1, 4, 5)] == [0, 1, 1, 2]
    assert [blockdsl.next_power_of_2(n) for n in (0, 1, 2, 3, 64, 65)] == [0, 1, 2, 4, 64, 128]
