"""The work of `casemill serve` and `casemill service`."""

import gc
import logging
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack

from casemill.admin.access.public import first_signin_url
from casemill.app import open_application
from casemill.lib.errors import BadInput, Conflict, Unavailable
from casemill.platform.data_lock import announce, hold
from casemill.platform.logs import configure_logging
from casemill.platform.server import bind, listening
from casemill.platform.settings.settings import Settings

log = logging.getLogger(__name__)

_NEW_LINK = "For a new sign-in link: casemill token link NAME --role admin"
_RETRY_SECONDS = 2


def serve_until_stopped(
    settings: Settings, service: str | None, host: str, port: int, say: Callable[[str], None]
) -> None:
    """Serve until SIGINT or SIGTERM, then finish the requests and batches in hand."""
    if service and not (settings.kafka.brokers and settings.clickhouse.url):
        raise BadInput(
            "A single service needs CASEMILL_KAFKA_BROKERS and CASEMILL_CLICKHOUSE_URL. "
            "Without them, run `casemill serve`."
        )
    configure_logging(logging.INFO)
    has_console, stop = service in (None, "console"), threading.Event()
    with ExitStack() as stack:
        if has_console and (
            other := stack.enter_context(hold(settings.data_dir, is_store=not settings.clickhouse.url))
        ):
            raise Conflict(f"Casemill already serves {settings.data_dir} at {other.url}.")
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        while True:
            try:
                # The port is let go between tries, so that senders are refused instead of left waiting.
                with ExitStack() as attempt:
                    listener = attempt.enter_context(bind(host, port))
                    application = attempt.enter_context(
                        open_application(settings, service=service, serving=True)
                    )
                    stack.enter_context(attempt.pop_all())
                break
            except Unavailable as error:
                log.warning("Cannot start yet. %s", error)
                if stop.wait(_RETRY_SECONDS):
                    return
        gc.freeze()  # or each full collection would walk the word lists and the modules
        address = stack.enter_context(listening(application.api, listener))
        if has_console:
            stack.enter_context(announce(settings.data_dir, address))
        say(f"Casemill{f' {service}' if service else ''} is listening on {address.url}")
        if has_console:
            link = None if application.stands_by else first_signin_url(application.context, address.url)
            say(f"Sign in (the link works once): {link}" if link else _NEW_LINK)
        stop.wait()
