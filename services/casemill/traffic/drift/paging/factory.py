"""The sender for each kind of receiver."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from casemill.platform.stage import Context
from casemill.traffic.drift.paging.alertmanager import Alertmanager
from casemill.traffic.drift.paging.message import ConsoleLinks
from casemill.traffic.drift.paging.news import RECENT
from casemill.traffic.drift.paging.receivers import Receiver, receivers
from casemill.traffic.drift.paging.sender import Sender
from casemill.traffic.drift.paging.webhook import Webhook


def sender_for(context: Context, receiver: Receiver, lease: timedelta = RECENT) -> Sender:
    """It raises `BadInput` for an address that cannot work, and contacts nobody."""
    links, settings = ConsoleLinks(context.settings.server.public_url), receiver.settings
    if settings.url:
        from casemill.traffic.drift.paging.chat import Chat  # Apprise is slow to import

        return Chat(receiver, settings.url, links)
    return (
        Webhook(receiver, settings.webhook, links)
        if settings.webhook
        else Alertmanager(receiver, links, lease)
    )


@contextmanager
def checked_at_start(context: Context) -> Iterator[None]:
    """Only a server is refused: a command that reads the data folder needs no receiver's secret."""
    for receiver in receivers(context):
        sender_for(context, receiver).close()
    yield
