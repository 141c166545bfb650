"""An output as people and judges see it: with nothing that tells which side made it."""

from casemill.lib.graders.passages import sources
from casemill_contracts.chat import Conversation, Message, Passage, Retrieval
from casemill_contracts.outputs import Output


def shown(recording: Conversation, output: Output) -> Conversation:
    """The case's input, followed by the output."""
    messages = (*recording.opening, *anonymous_messages(output))
    own = {"messages": messages, "retrievals": given_passages(recording, output)}
    return recording.model_copy(update=own | {"side_exchanges": (), "setups": (), "error_message": None})


def given_passages(recording: Conversation, output: Output) -> tuple[Retrieval, ...]:
    """The passages that this output rests on, without the index's version or scores."""
    found = sources(output, recording)
    passages = tuple(Passage(id=each.id, text=each.text) for each in found.given) if found else ()
    return (Retrieval(passages=passages),) if passages else ()


def anonymous_messages(output: Output) -> tuple[Message, ...]:
    """Without call ids, whose form differs from engine to engine, or what only a recording has."""
    messages = list(output.messages)
    while messages and messages[-1].role != "assistant":
        messages.pop()
    return tuple(
        Message(
            role=message.role,
            content=message.content,
            tool_calls=tuple(call.model_copy(update={"id": ""}) for call in message.tool_calls),
        )
        for message in messages
    )
