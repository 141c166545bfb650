"""The two embedding models, and getting their files."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from casemill.lib.errors import Unavailable

TOKENIZER = "tokenizer.json"


@dataclass(frozen=True)
class EmbeddingModel:
    name: str
    kind: str
    revision: str
    weights: str
    """The file as it is published."""
    graph: str
    """The file that is run. Once it is there, the model is whole."""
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
                f"The {self.kind} embedding model could not be fetched ({type(error).__name__}). Run "
                f"`{self.command}` where huggingface.co can be reached and copy its folder to {folder}, "
                "or turn curation.embeddings off."
            ) from error
        return folder

    def _install(self, folder: Path) -> None:
        from huggingface_hub import hf_hub_download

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


ENGLISH = EmbeddingModel(
    name="Xenova/all-MiniLM-L6-v2",
    kind="English",
    revision="751bff37182d3f1213fa05d7196b954e230abad9",
    weights="onnx/model_quantized.onnx",
    graph="onnx/model_quantized.onnx",
    command="casemill models",
)
MULTILINGUAL = EmbeddingModel(
    name="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    kind="multilingual",
    revision="e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    weights="model.safetensors",
    graph="model_int8.onnx",
    command="casemill models --multilingual",
)
