"""The demo's own data folder. Generated traffic must never mix with real traffic."""

import shutil
from pathlib import Path

from casemill.demo.shop import PRICES
from casemill.lib.errors import BadInput, Conflict
from casemill.platform.data_lock import hold
from casemill.platform.settings.sampling import SamplingSettings
from casemill.platform.settings.settings import Settings

_MARK = "demo"
_SAMPLING = SamplingSettings(budget=80)  # fewer cases to replay, for a shorter demo


def fresh_settings(given: Settings) -> Settings:
    """The demo's settings, on an empty folder: the one that was named, or else `.casemill-demo`."""
    folder = given.data_dir if "data_dir" in given.model_fields_set else Path(".casemill-demo")
    if folder.is_dir() and any(folder.iterdir()) and not (folder / _MARK).exists():
        raise BadInput(f"{folder} holds other data. Set CASEMILL_DATA_DIR to a new folder, or unset it.")
    with hold(folder) as server:
        if server:
            raise Conflict(f"The last demo is being served at {server.url}. Stop that server first.")
        shutil.rmtree(folder / "clickhouse", ignore_errors=True)
        (folder / _MARK).touch()
    return Settings.model_construct(
        data_dir=folder, models_dir=given.models_dir, prices=PRICES, sampling=_SAMPLING
    )
