import os
from pathlib import Path

import pytest
import torch

import blockdsl


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    """Keeps the tests out of the user's cache, and gives subprocesses this same blockdsl."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BLOCKDSL_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("BLOCKDSL_VERIFY", "1")
        patch.setenv("PYTHONPATH", str(Path(blockdsl.__file__).parents[1]), prepend=os.pathsep)
        yield


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(params=["cpu", "sm_80", "sm_90", "cuda"])
def device(request, monkeypatch):
    """The torch device for a test's tensors. The sm ids emulate that GPU on CPU tensors."""
    if request.param.startswith("sm_"):
        monkeypatch.setenv("BLOCKDSL_EMULATE", request.param)
        return "cpu"
    monkeypatch.delenv("BLOCKDSL_EMULATE", raising=False)
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return request.param
