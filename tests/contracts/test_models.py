import ast
from collections import Counter
from pathlib import Path
from typing import Annotated

import casemill_contracts
from casemill_contracts.base import FIRST, After, Contract


def test_no_two_contracts_share_a_name():
    """The OpenAPI document knows a model by its name alone, and so does a reader."""
    names = Counter(
        node.name
        for path in Path(casemill_contracts.__file__).parent.rglob("*.py")
        for node in ast.parse(path.read_text("utf-8")).body
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_")
    )
    assert "ListedRequest" in names
    assert [name for name, count in names.items() if count > 1] == []


def test_a_field_can_take_its_place_among_inherited_ones_and_keeps_it_in_a_subclass():
    class Shown(Contract):
        b: int = 0
        e: int = 0

    class Stored(Shown):
        f: int = 0
        a: Annotated[int, FIRST] = 0
        c: Annotated[int, After("b")] = 0
        d: int = 0

    class Joined(Stored):
        g: int = 0

    assert "".join(Joined.model_fields) == "".join(Joined().model_dump()) == "abcdefg"
