"""What the settings add to the deep pass: Presidio's country recognizers, its YAML files, and NER models."""

from pathlib import Path

from presidio_analyzer import EntityRecognizer

from casemill.privacy.plugins.countries import of_countries
from casemill.privacy.plugins.ner_models import NerModel, ner_models
from casemill.privacy.plugins.yaml_files import from_yaml
from casemill.privacy.rules import Plugins


def plugged_in(plugins: Plugins, models_dir: Path) -> list[EntityRecognizer]:
    """Raises, with the cause, if a setting is bad. Models are fetched now, and loaded at their first use."""
    return [
        *(recognizer for path in plugins.recognizer_files for recognizer in from_yaml(path)),
        *of_countries(plugins.countries),
        *ner_models(plugins.ner_models, plugins.ner_labels, models_dir),
    ]


def check(plugins: Plugins, models_dir: Path) -> None:
    """Also raises if a model does not run."""
    for recognizer in plugged_in(plugins, models_dir):
        if isinstance(recognizer, NerModel):
            recognizer.reader()
