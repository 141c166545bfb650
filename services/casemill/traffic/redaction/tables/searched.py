"""The column in which a phrase is looked for: a conversation's words, without system prompts and without JSON.

ClickHouse derives it on insert, and on reading for rows that are older than the column.
"""

_MESSAGE = "Tuple(role String, content String, tool_calls Array(Tuple(function Tuple(arguments String))))"
_SHAPE = (
    f"Tuple(messages Array({_MESSAGE}), side_exchanges Array(Tuple(prompt Array({_MESSAGE}), reply {_MESSAGE})), "
    "retrievals Array(Tuple(query String, passages Array(Tuple(text String)))), error_message String, "
    "attributes Map(String, String))"
)
# A string, a number, or the prose after it all. Were the closing quote required, its absence would take quadratic time.
_JSON_TOKEN = r"""'(?s)"(?:[^"\\\\]|\\\\.)*"?(?:\\s*:)?|-?\\d[\\d.]*|[\\]}]\\s[^\\]}"]+$'"""


def folded(text: str) -> str:
    """SQL for a text in lower case, with one space for each run of white space."""
    return rf"lowerUTF8(replaceRegexpAll({text}, '[\\t\\n\\r]\\s*| \\s+', ' '))"


def _values(texts: str) -> str:
    """SQL for an array of texts, in which each that is JSON gives way to its strings and numbers."""
    tokens = f"arrayFilter(token -> NOT endsWith(token, ':'), extractAll(text, {_JSON_TOKEN}))"
    values = f"""arrayMap(token -> if(startsWith(token, '"'), JSONExtractString(token), token), {tokens})"""
    is_json = r"""match(text, '^\\s*(\\{\\s*"|\\[\\s*[\\[{"]|"[^"]*\\\\)')"""
    return f"arrayFlatten(arrayMap(text -> if({is_json}, {values}, [text]), {texts}))"


_MESSAGES = "arrayConcat(c.1, arrayFlatten(arrayMap(side -> arrayPushBack(side.1, side.2), c.2)))"
_SAID = f"""arrayConcat(
    arrayFlatten(arrayMap(m -> arrayPushFront(arrayMap(call -> call.1.1, m.3), m.2),
        arrayFilter(m -> m.1 != 'system' AND m.1 != 'developer', {_MESSAGES}))),
    arrayFlatten(arrayMap(r -> arrayPushFront(arrayMap(passage -> passage.1, r.2), r.1), c.3)),
    [c.4], mapValues(c.5))"""
# Twice, since a tool's result often holds JSON within a string.
_TEXTS = f"arrayDistinct({_values(_values(_SAID))})"
_FOLDED = f"arrayStringConcat(arrayMap(text -> {folded('text')}, {_TEXTS}), '\\n')"

SEARCHED = (
    f"searched String MATERIALIZED arrayMap(c -> {_FOLDED},\n    [JSONExtract(conversation, '{_SHAPE}')])[1]"
)
