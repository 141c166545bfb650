"""What an engine that drives a conversation is given next, when the recording changed its setup on the way."""

from casemill_contracts.chat import Conversation, Message


class History:
    def __init__(self, recording: Conversation, start: int) -> None:
        self._recording, self._start = recording, start
        self.position = start
        """How far along the recording the engine has come."""
        self.produced: list[Message] = []
        self._since_setup = 0

    def reach(self, position: int) -> None:
        if position > self.position:
            if self._recording.setup_at(position).at > self.position:
                self._since_setup = len(self.produced)
            self.position = position

    def prompt(self) -> list[Message]:
        recording, setup = self._recording, self._recording.setup_at(self.position)
        if setup.replaces > self._start:  # the application rewrote replies, which we cannot do for new ones
            return [*recording.prompt_at(setup.at), *self.produced[self._since_setup :]]
        return list(setup.prompt((*recording.messages[: self._start], *self.produced)))
