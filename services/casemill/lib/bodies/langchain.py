"""The ways in which LangChain writes messages down."""

import re
from collections.abc import Iterator
from typing import Any

from casemill.lib.bodies.shapes import as_dict, as_list, as_text, structured

_SPEAKER = re.compile(r"^(System|Human|AI|Tool|Function): ", re.MULTILINE)


def plain(item: dict[str, Any]) -> dict[str, Any]:
    """A message's own fields, from its serialised constructor or from `message_to_dict`."""
    if item.get("type") == "constructor":
        kind = (
            "".join(map(as_text, as_list(item.get("id"))[-1:])).removesuffix("Chunk").removesuffix("Message")
        )
        return as_dict(item.get("kwargs")) | {"type": kind.lower()}
    return data | {"type": item.get("type")} if isinstance(data := item.get("data"), dict) else item


def unbatched(items: list[Any]) -> list[Any]:
    """A chat model is given a batch of one conversation."""
    only = items[0] if len(items) == 1 else None
    return only if isinstance(only, list) and only and not isinstance(only[0], str) else items


def transcript(prompt: Any) -> Iterator[dict[str, Any]]:
    """Some of its tracers flatten a chat's messages to lines that start with `Human: ` and the like."""
    before, *pieces = _SPEAKER.split(as_text(prompt))
    if before or not pieces:
        yield {"role": "user", "content": prompt}
        return
    for speaker, text in zip(pieces[::2], pieces[1::2], strict=True):
        said, mark, rest = text.removesuffix("\n").partition("[{'")
        calls = structured(mark + rest) if speaker == "AI" else None
        if isinstance(calls, list) and all("args" in as_dict(call) for call in calls):
            yield {"role": speaker, "content": said, "tool_calls": calls}
        else:
            yield {"role": speaker, "content": said + mark + rest}
