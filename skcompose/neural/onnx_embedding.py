"""Pretrained speaker models in ONNX, with the features that their makers trained them on."""

from __future__ import annotations

import os
import re
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from .._rules import require_one_of
from .runtime import create_session

_HUB_URL_PATTERN = re.compile(r"hf://(?P<repo_id>[^/@]+/[^/@]+)(?:@(?P<revision>[^/]+))?/(?P<filename>.+)")
_MAX_MODEL_BYTES = 2 << 30  # The size limit of a Protocol Buffers message.
# Both toolkits use Kaldi's mean-normalized filterbank. They differ in the window and in the samples' full scale.
_FRONT_ENDS = {"wespeaker": ("hamming", 32768), "3d-speaker": ("povey", 1)}
_INPUT_DTYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(double)": np.float64}


def _import_extra(module_name: str) -> Any:
    try:
        return import_module(module_name)
    except ImportError as error:
        raise ImportError(f"OnnxEmbedding needs {module_name}: install skcompose's 'embedding' extra.") from error


def resolve_model_path(model: str) -> Path:
    """Return the local path of `model`. An ``hf://`` URL is downloaded from the Hugging Face hub first."""
    if not model.startswith("hf:"):
        return Path(model)
    if not (match := _HUB_URL_PATTERN.fullmatch(model)):
        raise ValueError(f"model={model!r} names no file on the Hugging Face hub. Write hf://OWNER/MODEL/FILE.onnx.")
    download_file = _import_extra("huggingface_hub").hf_hub_download
    try:
        return Path(download_file(**match.groupdict()))
    except Exception as error:  # The errors of the hub and of its HTTP client have no common base class.
        raise ValueError(f"model={model!r} could not be fetched: {str(error).splitlines()[0]}") from error


class OnnxEmbedding:
    """A WeSpeaker or 3D-Speaker model in ONNX, for any ``embedding=``. It needs the ``embedding`` extra.

    Parameters
    ----------
    model : path or str
        A file, or ``hf://OWNER/MODEL/FILE.onnx`` on the Hugging Face hub, with any ``@REVISION`` after the model.
        Nothing else is ever downloaded. A local file may have external data beside it, and may take float16.
    maker : {"wespeaker", "3d-speaker"}, optional
        Whose features it takes. By default the file's metadata says. Without any, a model whose input is called
        ``feats`` is WeSpeaker's, and any other 3D-Speaker's.
    """

    __module__ = "skcompose"

    sample_rate = 16000

    def __init__(self, model: str | os.PathLike[str], *, maker: str | None = None) -> None:
        require_one_of(*_FRONT_ENDS).as_optional().check_value("maker", maker)
        self.model = os.fspath(model)
        self.maker = maker
        _import_extra("kaldi_native_fbank")
        self._session  # noqa: B018 Rejects an invalid file at construction.

    def __repr__(self) -> str:
        return f"OnnxEmbedding({self.model!r})"

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self.model, "maker": self.maker}

    @cached_property
    def _session(self) -> Any:
        path = resolve_model_path(self.model)
        if (byte_count := path.stat().st_size) > _MAX_MODEL_BYTES:
            raise ValueError(f"{self.model} is not an ONNX model: it has {byte_count} bytes, and the limit is 2 GiB.")
        try:
            session = create_session(path)
        except Exception as error:  # ONNX Runtime's errors have no common base class.
            raise ValueError(
                f"{self.model} is not an ONNX model, is damaged, or lacks its external data file. {error}"
            ) from error
        inputs = session.get_inputs()
        shapes = [model_input.shape for model_input in inputs]
        if len(shapes) != 1 or len(shapes[0]) != 3 or isinstance(shapes[0][1], int):
            raise ValueError(
                f"{self.model} is not a WeSpeaker or 3D-Speaker model: it takes {shapes}, "
                "not (batch, any number of frames, mel bands)."
            )
        if inputs[0].type not in _INPUT_DTYPES:
            raise ValueError(f"{self.model} takes {inputs[0].type}; expected one of {', '.join(_INPUT_DTYPES)}.")
        metadata = session.get_modelmeta().custom_metadata_map
        sample_rate, framework = metadata.get("sample_rate", "16000"), metadata.get("framework", "wespeaker")
        if sample_rate != "16000" or framework not in _FRONT_ENDS:
            raise ValueError(
                f"{self.model} is not a WeSpeaker or 3D-Speaker model of 16 kHz audio, by its metadata: "
                f"sample_rate={sample_rate}, framework={framework!r}."
            )
        return session

    def _compute_features(self, waveform: np.ndarray) -> np.ndarray:
        (model_input,) = self._session.get_inputs()
        framework = self._session.get_modelmeta().custom_metadata_map.get("framework")
        default_maker = "wespeaker" if model_input.name == "feats" else "3d-speaker"
        window, full_scale = _FRONT_ENDS[self.maker or framework or default_maker]
        kaldi = _import_extra("kaldi_native_fbank")
        options = kaldi.FbankOptions()
        options.frame_opts.dither = 0
        options.frame_opts.window_type = window
        options.mel_opts.num_bins = model_input.shape[2] if isinstance(model_input.shape[2], int) else 80
        fbank = kaldi.OnlineFbank(options)
        fbank.accept_waveform(self.sample_rate, (full_scale * np.asarray(waveform, np.float32)).tolist())
        fbank.input_finished()
        frames = np.array([fbank.get_frame(i) for i in range(fbank.num_frames_ready)], np.float32)
        if not len(frames):
            raise ValueError(f"waveform must hold at least 25 ms (400 samples); got {len(waveform)} samples.")
        return (frames - frames.mean(axis=0)).astype(_INPUT_DTYPES[model_input.type])

    def __call__(self, waveform: np.ndarray) -> np.ndarray:
        """Embed a waveform.

        Parameters
        ----------
        waveform : ndarray of shape (n_samples,)
            Mono, at 16 kHz.

        Returns
        -------
        ndarray of shape (n_dimensions,)
        """
        (model_input,) = self._session.get_inputs()
        outputs = self._session.run(None, {model_input.name: self._compute_features(waveform)[None]})
        return outputs[-1][0].astype(np.float32)
