import pytest
import torch


@pytest.fixture(scope="session", autouse=True)
def inductor_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path_factory.mktemp("inductor")))
        yield


@pytest.fixture(autouse=True)
def nothing_traced():
    torch.compiler.reset()


@pytest.fixture(params=["cpu", "cuda"])
def place(request):
    """The torch device for a test's tensors."""
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return request.param
