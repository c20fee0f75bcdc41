import pytest


@pytest.fixture(autouse=True)
def _working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Audio").mkdir()
    for name in ("a.wav", "b.wav"):
        (tmp_path / "Audio" / name).touch()
