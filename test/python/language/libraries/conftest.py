import pytest

from blockdsl.tuning.autotuner import Autotuner


@pytest.fixture(autouse=True)
def one_configuration(monkeypatch):
    """Tuning would compile hundreds of kernels for each operator."""
    prune = Autotuner._prune
    monkeypatch.setattr(Autotuner, "_prune", lambda *arguments: prune(*arguments)[:1])
