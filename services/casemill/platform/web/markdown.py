"""Markdown as HTML in which nothing can be fetched, followed or run."""

from collections.abc import Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import escape
from typing_extensions import override

from casemill.lib.text.placeholders import PLACEHOLDER

_MAX_DEPTH = 16


class _Markdown(MarkdownIt):
    """An address is only ever shown, so it stays as it was written."""

    @override
    def normalizeLink(self, url: str) -> str:
        return url

    @override
    def validateLink(self, url: str) -> bool:
        return not PLACEHOLDER.fullmatch(f"<{url}>")  # which would lose its brackets


# These rules would hide or change what was written.
_MARKDOWN = _Markdown("js-default", {"maxNesting": _MAX_DEPTH}).disable(
    ["reference", "entity", "autolink", "code", "lheading"]
)


def _html(tokens: Sequence[Token]) -> str:
    parts, targets = list[str](), list[str]()
    for token in tokens:
        text = escape(token.content)
        match token.type:
            case "inline":
                parts.append(_html(token.children or ()))
            case "softbreak" | "hardbreak":
                parts.append("<br>")
            case "code_inline":
                parts.append(f"<code>{text}</code>")
            case "fence":
                parts.append(f"<pre>{text}</pre>")
            case "image":
                parts.append(f'<span class="target">[image: {text}] ({escape(token.attrs["src"])})</span>')
            case "link_open":
                targets.append(str(token.attrs["href"]))
                parts.append("<u>")
            case "link_close":
                parts.append(f'</u> <span class="target">({escape(targets.pop())})</span>')
            case "heading_open" | "heading_close":
                parts.append('<p class="heading">' if token.nesting > 0 else "</p>")
            case "list_item_open" if token.info:
                parts.append(f'<li value="{int(token.info)}">')
            case _ if token.tag:
                parts.append("" if token.hidden else f"<{'/' * (token.nesting < 0)}{token.tag}>")
            case _:
                parts.append(text)
    return "".join(parts)


def rendered(text: str) -> tuple[str, int]:
    """The HTML, which is empty if the text is nested too deeply, and how many tokens were parsed."""
    tokens = _MARKDOWN.parse(text)
    if any(token.level >= _MAX_DEPTH - 1 for token in tokens):  # the parser drops what lies deeper
        return "", len(tokens)
    return f'<div class="markdown">{_html(tokens)}</div>', len(tokens)
