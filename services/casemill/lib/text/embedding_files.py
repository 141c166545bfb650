"""The two embedding models, and getting their files."""

import logging
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock

from casemill.lib.errors import Unavailable

TOKENIZER = "tokenizer.json"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EmbeddingModel:
    name: str
    kind: str
    revision: str
    weights: str
    """The file as it is published."""
    graph: str
    """The file that is run. Once it is there, the model is whole."""
    megabytes: int
    command: str

    def folder(self, models_dir: Path) -> Path:
        return models_dir.expanduser() / self.name.rpartition("/")[2]

    def is_fetched(self, models_dir: Path) -> bool:
        return all((self.folder(models_dir) / name).exists() for name in (TOKENIZER, self.graph))

    def fetch(self, models_dir: Path) -> Path:
        """The model's folder. The network is used only if it is not there yet."""
        folder = self.folder(models_dir)
        if self.is_fetched(models_dir):
            return folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / ".lock"):  # the system frees it if its holder is killed
                if not self.is_fetched(models_dir):
                    self._install(folder)
        except Exception as error:
            raise Unavailable(
                f"The {self.kind} embedding model could not be fetched from {_hub()}: {_cause(error)}. "
                f"Run `{self.command}` to try again, or run it elsewhere and copy the model to {folder}."
            ) from error
        return folder

    def _install(self, folder: Path) -> None:
        from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

        # A download retries for minutes where there is no network at all, and people are waiting.
        get_hf_file_metadata(hf_hub_url(self.name, TOKENIZER, revision=self.revision))
        log.warning(
            "Fetching the %s embedding model from %s, once: %d MB.", self.kind, _hub(), self.megabytes
        )
        work = folder / ".partial"
        shutil.rmtree(work, ignore_errors=True)  # what a killed process left
        try:
            for name in (TOKENIZER, self.weights):
                hf_hub_download(self.name, name, revision=self.revision, local_dir=work)
            if self.graph != self.weights:
                from casemill.lib.text.bert_graph import build

                (work / self.graph).write_bytes(build(work / self.weights))
            for name in (TOKENIZER, self.graph):
                with (work / name).open("rb") as file:
                    os.fsync(file.fileno())
                (folder / name).parent.mkdir(exist_ok=True)
                (work / name).replace(folder / name)
        finally:
            shutil.rmtree(work, ignore_errors=True)


def _hub() -> str:
    """Without the password that a mirror's address may hold."""
    return urlsplit(os.environ.get("HF_ENDPOINT", "")).netloc.rpartition("@")[2] or "huggingface.co"


def _cause(error: Exception) -> str:
    import httpx2

    if status := getattr(getattr(error, "response", None), "status_code", None):
        return f"it answered {status}"
    if isinstance(error, httpx2.TimeoutException):
        return "it did not answer in time"
    if isinstance(error, httpx2.ConnectError | httpx2.ProxyError | ConnectionError):
        return "it cannot be reached"
    if isinstance(error, httpx2.TransportError):
        return "the download broke off"
    if isinstance(error, OSError) and error.strerror:
        return f"it cannot be saved ({error.strerror})"
    return f"no usable model came ({type(error).__name__})"


ENGLISH = EmbeddingModel(
    name="Xenova/all-MiniLM-L6-v2",
    kind="English",
    revision="751bff37182d3f1213fa05d7196b954e230abad9",
    weights="onnx/model_quantized.onnx",
    graph="onnx/model_quantized.onnx",
    megabytes=23,
    command="casemill models",
)
MULTILINGUAL = EmbeddingModel(
    name="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    kind="multilingual",
    revision="e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    weights="model.safetensors",
    graph="model_int8.onnx",
    megabytes=480,
    command="casemill models --multilingual",
)
