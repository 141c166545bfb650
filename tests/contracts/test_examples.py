"""The payloads in contracts/examples are frozen: what other programs already send must keep its meaning."""

import json
from pathlib import Path

import jsonschema
import pytest

from casemill_contracts.feedback import NativeFeedback
from casemill_contracts.native import NativeRequest
from casemill_contracts.topics import TOPICS

CONTRACTS = Path(__file__).parents[2] / "contracts"
MODELS = {
    "native_request": NativeRequest,
    "native_feedback": NativeFeedback,
    **{e.model_fields["type"].default: e for topic in TOPICS if not topic.foreign for e in topic.events},
}


@pytest.mark.parametrize("name", sorted({*MODELS, *(path.stem for path in CONTRACTS.glob("examples/*"))}))
def test_every_payload_has_an_example_that_is_read_whole(name):
    example, schema = (
        json.loads((CONTRACTS / of / f"{name}.json").read_text()) for of in ("examples", "schemas")
    )
    jsonschema.validate(example, schema)
    assert MODELS[name].model_validate(example).model_dump(mode="json", exclude_unset=True) == example
