"""Presidio as it comes, with `en_core_web_lg`, which is fetched once from conda-forge."""

import asyncio

import rattler
import tldextract
from presidio_analyzer import AnalyzerEngine
from presidio_analyzer.nlp_engine import SpacyNlpEngine
from rattler.package_streaming import download_and_extract

from tests.support.tools import CACHE

PACKAGE = "spacy-model-en_core_web_lg"
SHA256 = bytes.fromhex("7f327ddbca8c1a72d9e2540dfdb11c1a6a0d2303b56d0f0f9420a8c8565850c5")


def stock_presidio():
    # Its e-mail check would otherwise fetch the list of public suffixes.
    tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)
    folder = CACHE / PACKAGE
    if not (folder / ".complete").exists():
        asyncio.run(_download(folder))
        (folder / ".complete").touch()
    model = {"lang_code": "en", "model_name": str(next(folder.rglob("config.cfg")).parent)}
    engine = AnalyzerEngine(nlp_engine=SpacyNlpEngine([model]))
    return lambda text: engine.analyze(text, "en")


async def _download(folder):
    (records,) = await rattler.Gateway().query(["conda-forge"], ["noarch"], [PACKAGE], recursive=False)
    (url,) = (record.url for record in records if record.sha256 == SHA256)
    await download_and_extract(rattler.Client(), url, folder, SHA256)
