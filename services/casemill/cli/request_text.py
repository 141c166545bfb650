"""`casemill requests text`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from casemill.cli.common import AsJson, connect, print_json, say
from casemill.cli.options import RequestId, WhichApp
from casemill.lib.errors import NotFound

if TYPE_CHECKING:
    from casemill_contracts.chat import Conversation, Message

commands = typer.Typer()


@commands.command()
def text(
    request_id: RequestId,
    app: WhichApp = None,
    step: Annotated[
        int | None, typer.Option(min=0, help="Only this step's input and output, by its number in `show`.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print a request's redacted text and comments. The audit log records that you read it."""
    from casemill_contracts.api.texts import WHY_NO_TEXT

    with connect() as client:
        found = client.requests.text(request_id, app, step)
    if as_json:
        print_json([found])
    elif found.conversation is None:
        raise NotFound(WHY_NO_TEXT.get(found.state, "That step's own text is not known. Leave out --step."))
    else:
        parts = [*_parts(found.conversation), *(("comment", each.comment) for each in found.feedback)]
        said = "\n\n".join(f"[{speaker}]\n{words}" for speaker, words in parts if words)
        say(said or "It was traced without its text.")


def _parts(chat: "Conversation") -> Iterator[tuple[str, str | None]]:
    def of(message: "Message", by: str = "") -> Iterator[tuple[str, str | None]]:
        yield f"{by}{message.role}", message.content
        for call in message.tool_calls:
            yield f"{by}calls {call.function.name}", call.function.arguments

    for message in chat.messages:
        yield from of(message)
    yield "error", chat.error_message
    for retrieval in chat.retrievals:
        yield "retrieved for", retrieval.query
        yield from (("passage", passage.text) for passage in retrieval.passages)
    for exchange in chat.side_exchanges:
        for message in (*exchange.prompt, exchange.reply):
            yield from of(message, f"{exchange.agent or 'another call'}: ")
    yield from ((f"attribute {name}", value) for name, value in chat.attributes.items())
