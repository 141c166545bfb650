"""Finds the files of a model that the settings name, and fetches those of a Hugging Face model."""

import importlib.util
import json
import re
import shutil
from collections.abc import Collection
from pathlib import Path

from filelock import FileLock

from casemill.lib.errors import BadInput, Unavailable

_HUB_NAME = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>[\w.-]+))?")
_GRAPHS = [f"{folder}model{kind}.onnx" for kind in ("_quantized", "_int8", "") for folder in ("onnx/", "")]
"""The quicker first."""
_SMALL_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "vocab.txt")
_WEIGHTS = "model.safetensors"
_BERT: dict[str, list[object]] = {
    "architectures": [["BertForTokenClassification"]],
    "hidden_act": ["gelu"],
    "position_embedding_type": ["absolute", None],
}
"""A model like this needs no ONNX file, since one can be made from its weights."""
_EXPORT = "Export it with `optimum-cli export onnx --task token-classification`, and name that folder."


def bad_model(name: str, cause: str) -> BadInput:
    return BadInput(f"privacy.ner_models: {name} {cause}")


def folder_of(name: str, models_dir: Path) -> Path:
    if (folder := Path(name).expanduser()).is_dir():
        return folder
    if name.isidentifier() and (package := importlib.util.find_spec(name)) and package.origin:
        # A spaCy model's package holds the model in a folder named for its version.
        for config in Path(package.origin).parent.glob(f"{name}-*/config.cfg"):
            return config.parent
    if hub := _HUB_NAME.fullmatch(name):
        folder = models_dir.expanduser() / name.replace("/", "--")
        if not folder.exists():
            _fetch(hub["repository"], hub["revision"], folder)
        return folder
    raise bad_model(
        name, "is not a folder, an installed spaCy model or a Hugging Face name such as dslim/bert-base-NER."
    )


def graph_in(name: str, folder: Path) -> Path:
    files = [path.relative_to(folder).as_posix() for path in (*folder.glob("*.onnx"), *folder.glob("onnx/*"))]
    if not (graph := _graph_among(files)):
        raise bad_model(name, f"holds neither a spaCy model nor one ONNX file. {_EXPORT}")
    return folder / graph


def _graph_among(files: Collection[str]) -> str | None:
    graphs = [each for each in files if each.endswith(".onnx")]
    return next((each for each in _GRAPHS if each in graphs), graphs[0] if len(graphs) == 1 else None)


def _fetch(repository: str, revision: str | None, folder: Path) -> None:
    from huggingface_hub.errors import HfHubHTTPError

    draft = folder.with_name(f"{folder.name}.partial")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                try:
                    _download(repository, revision, draft)
                    draft.rename(folder)
                finally:
                    shutil.rmtree(draft, ignore_errors=True)
    except BadInput:
        raise
    except Exception as error:
        if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
            cause = "is not a folder, and Hugging Face has no such model or does not give access to it."
            raise bad_model(repository, cause) from None
        raise Unavailable(
            f"privacy.ner_models: {repository} could not be fetched from Hugging Face ({type(error).__name__}). "
            f"Try again with a network, or copy the model's folder to {folder}."
        ) from error


def _download(repository: str, revision: str | None, target: Path) -> None:
    from huggingface_hub import hf_hub_download, model_info

    files = [each.rfilename for each in model_info(repository, revision=revision).siblings or ()]

    def get(*wanted: str) -> None:
        for name in wanted:
            if name in files:
                hf_hub_download(repository, name, revision=revision, local_dir=target)

    get(*_SMALL_FILES, *(f"onnx/{each}" for each in _SMALL_FILES))
    if graph := _graph_among(files):
        get(graph, f"{graph}_data", f"{graph}.data")
        return
    config = json.loads((target / "config.json").read_bytes()) if "config.json" in files else {}
    if _WEIGHTS not in files or any(config.get(name) not in values for name, values in _BERT.items()):
        raise bad_model(repository, f"is not published as ONNX. {_EXPORT}")
    from casemill.lib.text.bert_graph import build

    get(_WEIGHTS)
    shape = config["num_hidden_layers"], config["num_attention_heads"]
    (target / "model_int8.onnx").write_bytes(build(target / _WEIGHTS, *shape, classifier=True))
    (target / _WEIGHTS).unlink()
