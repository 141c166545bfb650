"""Settings, from `CASEMILL_*` variables and then from `casemill.toml`."""

import os
import tomllib
from datetime import timedelta
from pathlib import Path

from pydantic import SecretStr, ValidationError
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from casemill.lib.errors import BadInput, explain
from casemill.platform.settings.clickhouse import ClickHouseSettings
from casemill.platform.settings.curation import CurationSettings
from casemill.platform.settings.drift import DriftSettings
from casemill.platform.settings.ingest import IngestSettings
from casemill.platform.settings.judges import JudgeSettings
from casemill.platform.settings.kafka import KafkaSettings
from casemill.platform.settings.labeling import LabelingSettings
from casemill.platform.settings.privacy import PrivacySettings
from casemill.platform.settings.replay import ReplaySettings
from casemill.platform.settings.sampling import SamplingSettings
from casemill.platform.settings.server import ServerSettings
from casemill.platform.settings.topics import TopicSettings
from casemill_contracts.duration import Duration
from casemill_contracts.prices import Price


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="CASEMILL_",
        env_nested_delimiter="_",
        env_nested_max_split=1,
        env_ignore_empty=True,
        frozen=True,
        hide_input_in_errors=True,
    )

    data_dir: Path = Path(".casemill")
    """The folder in which data is stored, unless `clickhouse.url` is set."""
    models_dir: Path = Path("~/.cache/casemill/models")
    """Where models are read from. A missing one is downloaded there once."""
    url: str | None = None
    """The server that the CLI talks to, instead of the data folder."""
    token: SecretStr | None = None
    """The CLI's token."""
    key: SecretStr | None = None
    """The redaction key. Without it, the key is read from `key_file`."""
    key_file: Path | None = None
    """Where the redaction key is kept, by default `redaction.key` in the data folder."""
    grace: Duration = timedelta(minutes=2)
    """How long a window of live traffic waits for late spans and feedback."""
    prices: dict[str, Price] = {}
    """By model, in US dollars for a million tokens: `input`, `output`, and optionally `cached_input` and
    `cache_write`. A name may have `*` in it. Other models are priced from a list that ships with Casemill."""

    server: ServerSettings = ServerSettings()
    clickhouse: ClickHouseSettings = ClickHouseSettings()
    kafka: KafkaSettings = KafkaSettings()
    ingest: IngestSettings = IngestSettings()
    privacy: PrivacySettings = PrivacySettings()
    topics: TopicSettings = TopicSettings()
    sampling: SamplingSettings = SamplingSettings()
    labeling: LabelingSettings = LabelingSettings()
    drift: DriftSettings = DriftSettings()
    curation: CurationSettings = CurationSettings()
    replay: ReplaySettings = ReplaySettings()
    judges: JudgeSettings = JudgeSettings()

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def load_settings() -> Settings:
    """Read the environment, and the file that `CASEMILL_CONFIG` names or else `./casemill.toml`."""
    named = os.environ.get("CASEMILL_CONFIG")
    path = Path(named or "casemill.toml")
    try:
        return Settings(**(tomllib.loads(path.read_text("utf-8-sig")) if named or path.exists() else {}))
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise BadInput(f"Cannot read {path}: {error}") from None
    except SettingsError as error:
        raise BadInput(f"A CASEMILL_* variable that holds a list or a table must be JSON: {error}") from None
    except ValidationError as error:
        raise BadInput(f"Bad setting in {path} or a CASEMILL_* variable: {explain(error.errors())}") from None
