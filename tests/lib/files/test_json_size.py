import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from casemill.lib.files import json_text
from casemill.lib.files.json_size import JsonSize

TEXT = st.text('"\\{}[],: é')
JSON = st.recursive(
    TEXT | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=8
)


def containers(value, depth=1):
    if isinstance(value, list | dict):
        yield depth, value
        for inner in value.values() if isinstance(value, dict) else value:
            yield from containers(inner, depth + 1)


@given(JSON, st.integers(1, 9))
def test_values_are_counted_whatever_strings_hold_and_wherever_the_text_is_cut(value, step):
    text, size, items = json.dumps(value).encode(), JsonSize(), Counter()
    for start in range(0, len(text), step):
        size.add(text[start : start + step])
    for depth, each in containers(value):
        items[depth] += 1 if not each else len(each) * isinstance(each, list)
    assert size.values == sum(len(each) or 1 for _, each in containers(value))
    assert [size.items[depth] for depth in range(8)] == [items[depth] for depth in range(8)]


def test_json_inside_a_string_has_the_same_limit(monkeypatch):
    monkeypatch.setattr(json_text, "MAX_VALUES", 10)
    assert json_text.decoded(json.dumps(["," * 20])) == ["," * 20]
    many = json.dumps([0] * 11)
    assert json_text.decoded(many) == many
    with pytest.raises(ValueError, match="more than 10 values"):
        json_text.parse_json(many)
