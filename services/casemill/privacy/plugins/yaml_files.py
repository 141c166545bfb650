"""Recognizers from a file in Presidio's YAML format."""

from pathlib import Path
from typing import Any

import regex
import yaml
from presidio_analyzer import EntityRecognizer
from presidio_analyzer.input_validation.yaml_recognizer_models import (
    CustomRecognizerConfig,
    RecognizerRegistryConfig,
)
from presidio_analyzer.recognizer_registry.recognizers_loader_utils import RecognizerListLoader
from pydantic import ValidationError

from casemill.lib.errors import BadInput, explain
from casemill.privacy.plugins.countries import PREDEFINED
from casemill.privacy.plugins.guards import guarded
from casemill.privacy.recognizers.base import LANGUAGE

_MAX_BYTES = 1_000_000
_MAX_NODES = 200_000
_FILE_KEYS = {*RecognizerRegistryConfig.model_fields, "supported_countries"}
_BUILT_IN = {"EmailRecognizer", "IbanRecognizer"}
"""Left to the built-in ones. Presidio's first calls the network, and its second skips a slow match."""
_LOCAL = ("generic", "country_specific")


def from_yaml(path: Path) -> list[EntityRecognizer]:
    place = f"privacy.recognizer_files: {path}"
    try:
        file = _read(path.expanduser())
        flags = RecognizerRegistryConfig.model_fields["global_regex_flags"].default
        flags, found, whole = file.get("global_regex_flags", flags), [], place
        for number, entry in enumerate(file["recognizers"], 1):
            place = f"{whole}, recognizer {number}"
            found += _recognizers(entry, flags)
        place = whole
        if countries := file.get("supported_countries"):
            return RecognizerListLoader.filter_by_countries(found, countries)
        return found
    except OSError as error:
        raise BadInput(f"{place} cannot be read: {error.strerror}") from None
    except ValidationError as error:
        raise BadInput(f"{place}: {explain(error.errors())}") from None
    except (yaml.YAMLError, ValueError, TypeError, regex.error) as error:
        raise BadInput(f"{place}: {' '.join(str(error).split())}") from None
    except RecursionError:
        raise BadInput(f"{place} is nested too deeply") from None


def _read(path: Path) -> dict[str, Any]:
    with path.open("rb") as stream:
        if len(stream.read(_MAX_BYTES + 1)) > _MAX_BYTES:
            raise ValueError(f"it has more than {_MAX_BYTES:,} bytes")
        stream.seek(0)
        file = yaml.safe_load(stream)
    if not isinstance(file, dict) or not isinstance(file.get("recognizers"), list) or not file["recognizers"]:
        raise ValueError("it needs a list under `recognizers`")
    nodes: list[Any] = [file]
    for node in nodes:  # aliases can make a small file stand for a huge one
        nodes += node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
        if len(nodes) > _MAX_NODES:
            raise ValueError(f"it has more than {_MAX_NODES:,} values")
    _require_known(file, _FILE_KEYS)
    return file


def _recognizers(entry: Any, flags: int) -> list[EntityRecognizer]:
    entry = {"name": entry} if isinstance(entry, str) else entry
    if not isinstance(entry, dict):
        raise TypeError("it must be a name or a mapping")
    if entry.get("enabled") is False:
        return []
    _require_known(entry, set(CustomRecognizerConfig.model_fields))
    checked = RecognizerRegistryConfig(
        recognizers=[entry], supported_languages=[LANGUAGE], global_regex_flags=flags
    )
    (config,) = checked.recognizers
    assert not isinstance(config, str)
    is_custom, name = isinstance(config, CustomRecognizerConfig), config.class_name or config.name
    if not is_custom:
        if name in _BUILT_IN:
            return []
        if name not in PREDEFINED or PREDEFINED[name].__module__.split(".")[2] not in _LOCAL:
            raise ValueError(f"{name} needs a model or a service. Name a model under privacy.ner_models")
    # One recognizer serves all languages. Presidio would drop `context` beside a list of languages.
    languages = [each for each in config.supported_languages or () if not isinstance(each, str)]
    context = [*(config.context or ()), *(word for each in languages for word in each.context or ())]
    fields = config.model_dump(exclude_none=True, exclude={"supported_language", "context"})
    fields["supported_languages"] = [{"language": LANGUAGE, "context": context or None}]
    if is_custom and not context and not config.score_thresholds:
        fields["score_thresholds"] = {"default": 0.0}  # nothing could raise a low score
    return [guarded(each) for each in RecognizerListLoader.get([fields], [LANGUAGE], flags)]  # type: ignore[arg-type]


def _require_known(mapping: dict[Any, Any], keys: set[str]) -> None:
    """Presidio ignores a misspelt key, and would then find less than was meant."""
    if unknown := sorted(map(str, mapping.keys() - keys)):
        raise ValueError(f"unknown key `{unknown[0]}`; the keys are {', '.join(sorted(keys))}")
