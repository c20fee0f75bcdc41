import hashlib
import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import soundfile as sf

import skcompose as sk
from skcompose.datasets import fetch_librispeech, librispeech


def make_archive(root="LibriSpeech"):
    sf.write(audio := io.BytesIO(), np.full(1600, 0.5), 16000, format="FLAC")
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as tar:
        for name in ("84/1/84-1-0.flac", "84/2/84-2-0.flac", "174/5/174-5-0.flac", "174/5/174-5.trans.txt"):
            member = tarfile.TarInfo(f"{root}/dev-clean/{name}")
            member.size = len(audio.getvalue())
            tar.addfile(member, io.BytesIO(audio.getvalue()))
    return packed.getvalue()


@pytest.fixture
def mirror(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(server.content)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.requests = []
    server.content = make_archive()
    server.url = f"http://127.0.0.1:{server.server_port}/12"
    monkeypatch.setitem(librispeech._MD5, "dev-clean", hashlib.md5(server.content).hexdigest())
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_fetch_downloads_once_and_only_when_allowed(mirror, tmp_path):
    options = {"data_home": tmp_path, "mirror": mirror.url}
    with pytest.raises(OSError, match="download_if_missing"):
        fetch_librispeech(download_if_missing=False, **options)
    bunch = fetch_librispeech(**options)
    assert list(bunch.target) == ["174", "84", "84"] and list(bunch.chapters) == ["5", "1", "2"]
    assert sk.audio.load(bunch.data[0]).mean() == 0.5 and "CC BY 4.0" in bunch.DESCR
    X, y = fetch_librispeech(n_speakers=1, return_X_y=True, **options)
    assert (X, list(y), mirror.requests) == (bunch.data[:1], ["174"], ["/12/dev-clean.tar.gz"])


def test_corrupt_download_is_refused_and_removed(mirror, tmp_path):
    whole = mirror.content
    mirror.content = whole[:-9]
    with pytest.raises(OSError, match="checksum"):
        fetch_librispeech(data_home=tmp_path, mirror=mirror.url)
    assert not [path for path in (tmp_path / "LibriSpeech").iterdir() if path.is_dir()]
    mirror.content = whole
    assert len(fetch_librispeech(data_home=tmp_path, mirror=mirror.url).data) == 3


def test_fetch_works_without_tarfile_filters(mirror, tmp_path, monkeypatch):
    """Before Python 3.11.4, `extractall` has no `filter` parameter."""
    extractall = tarfile.TarFile.extractall
    monkeypatch.setattr(tarfile.TarFile, "extractall", lambda self, path=".": extractall(self, path))
    assert len(fetch_librispeech(data_home=tmp_path, mirror=mirror.url).data) == 3


def test_member_outside_the_output_directory_is_refused(tmp_path):
    (archive_path := tmp_path / "archive.tar.gz").write_bytes(make_archive(root=".."))
    with pytest.raises(OSError, match="outside the output directory"):
        librispeech._extract_files(archive_path, tmp_path / "output")
    assert list(tmp_path.iterdir()) == [archive_path]
