import pytest

from training import corpus


@pytest.fixture(scope="session")
def clips():
    """A corpus of synthetic sources alone."""
    clips = corpus.build(list(corpus.synthetic_sources(2)), seed=0, n_jobs=1)[0]
    clips["readers"] = clips["synthesised"]
    return clips
