import pytest

import skcompose as sk
from tests.cli.helpers import write_audio


@pytest.fixture(scope="session")
def conversations():
    return {
        "one.wav": sk.datasets.make_conversation([(1, 1, 4)], 5, noise="hum"),
        "two.wav": sk.datasets.make_conversation([(0, 1, 4), (2, 5, 8)], 9),
    }


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch, analyzer, conversations):
    """Run each test in a directory with a model, a recording of voice-1, and one of voice-0 and voice-2."""
    monkeypatch.chdir(tmp_path)
    analyzer.save("model")
    for name, samples in conversations.items():
        write_audio(name, samples)
