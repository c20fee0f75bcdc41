from pathlib import Path

import matplotlib
import pytest
from threadpoolctl import threadpool_limits

import skcompose as sk
import skcompose.neural.runtime

matplotlib.use("Agg")

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def _one_thread_per_test_process():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def data():
    """Real recordings, which are not part of the repository."""
    if not DATA.is_dir():
        pytest.skip(f"no evaluation audio in {DATA}")
    return DATA


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """Each PyTorch device that there is."""
    if not pytest.importorskip("torch").cuda.is_available() and request.param == "cuda":
        pytest.skip("no CUDA GPU")
    return request.param


@pytest.fixture(scope="session")
def voices():
    return sk.datasets.make_speakers(3, 4, 2.0)


@pytest.fixture(scope="session")
def bank():
    return sk.SourceBank(*sk.datasets.make_noises(["white", "pink", "hum", "machine"], 5))


@pytest.fixture(scope="session")
def noisy():
    """One recording of each of `voices`, who talks from 1 to 3 s."""
    noises = ["pink", "hum", "machine"]
    return [sk.datasets.make_conversation([(i, 1, 3)], 4 + i / 4, noise=noise, snr=5) for i, noise in enumerate(noises)]


@pytest.fixture(scope="session")
def analyzer(bank):
    """Shared, so a test that changes it must take a copy."""
    return sk.Analyzer(noise=bank).fit(*sk.datasets.make_speakers(5, 4, 3.0))
