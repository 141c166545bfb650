"""The deep pass's model on disk. Fetching it is the only network call that redaction ever makes."""

import asyncio
import logging
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from casemill.lib.errors import Unavailable

log = logging.getLogger(__name__)


class Model(NamedTuple):
    name: str
    version: str
    sha256: str
    """Of its conda-forge package."""

    def __str__(self) -> str:
        return f"{self.name}-{self.version}"


MODEL = Model("en_core_web_md", "3.8.0", "7f17980c348cfb26040533a7f94aa228740375c5645256b1861a52a546f14a6c")


def has_model(models_dir: Path) -> bool:
    return (models_dir.expanduser() / str(MODEL)).exists()


def model_folder(models_dir: Path, model: Model = MODEL) -> Path:
    """The folder of the spaCy model, fetched from conda-forge if it is not there yet."""
    folder = models_dir.expanduser() / str(model)
    if folder.exists():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                _fetch(model, folder)
    except Exception as error:
        raise Unavailable(
            f"The deep pass needs the spaCy model {model}, and fetching it from conda-forge failed "
            f"({type(error).__name__}). Try again with a network, or copy the model's folder to {folder}."
        ) from error
    return folder


def _fetch(model: Model, folder: Path) -> None:
    log.info("Fetching %s into %s", model, folder.parent)
    draft = folder.with_name(f"{model}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    try:
        # On a thread of its own, because the caller's may already run an event loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, _download(model, draft)).result()
        next(draft.rglob("config.cfg")).parent.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


async def _download(model: Model, target: Path) -> None:
    import rattler
    from rattler.package_streaming import download_and_extract

    (records,) = await rattler.Gateway().query(
        ["conda-forge"], ["noarch"], [f"spacy-model-{model.name} =={model.version}"], recursive=False
    )
    (url,) = (record.url for record in records if record.sha256 == bytes.fromhex(model.sha256))
    await download_and_extract(rattler.Client(), url, target, bytes.fromhex(model.sha256))
