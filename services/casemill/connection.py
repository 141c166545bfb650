"""Finding a server: a remote one, the one that holds the data folder, or one of our own."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import httpx2 as httpx

from casemill.lib.errors import BadInput
from casemill.lib.proxies import DIRECT_TO_LOOPBACK
from casemill.platform.data_lock import Address, hold
from casemill.platform.settings.settings import Settings


@contextmanager
def reach(
    settings: Settings, *, only: str | None = None, as_guest: bool = False
) -> Iterator[tuple[httpx.Client, bool]]:
    """A connection, and whether its server is our own.

    With `only`, the one listing that will be asked for, such as `cases`, a server of our own starts sooner.
    `as_guest` is for the user's own program, whose logging we leave alone.
    """
    with ExitStack() as stack:
        running = (
            Address(settings.url, "")
            if settings.url
            else stack.enter_context(hold(settings.data_dir, is_store=not settings.clickhouse.url))
        )
        address = running or stack.enter_context(_own_server(settings, only, as_guest))
        token = settings.token.get_secret_value().strip() if settings.token else address.token
        if not (token.isascii() and token.isprintable()):
            raise BadInput("The token has characters that no token has, such as quotes. Copy it again.")
        http = httpx.Client(
            base_url=address.url,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(None, connect=10),
            trust_env=bool(settings.url),  # the folder's own server is on this machine, whatever its address
            mounts=DIRECT_TO_LOOPBACK,
        )
        yield stack.enter_context(http), running is None


@contextmanager
def _own_server(settings: Settings, only: str | None, as_guest: bool) -> Iterator[Address]:
    # Imported late, because it is slow and a client of a running server needs none of it.
    from casemill.platform.db.engine import engine_starting

    embedded = settings.clickhouse.url is None
    with ExitStack() as stack:
        wait = stack.enter_context(engine_starting(settings.data_dir)) if embedded else lambda: None
        from casemill.platform.logs import configure_logging
        from casemill.platform.server import bind, listening

        configure_logging(as_guest=as_guest)
        api = None
        if only and embedded and not settings.token:  # a token may be limited to tenants, in every table
            from casemill.listings import open_listing, prepare

            listing = prepare(only)
            wait()
            api = stack.enter_context(open_listing(settings, listing))
        if api is None:
            from casemill.app import open_application

            # On Kafka the steps have processes of their own.
            service = "console" if settings.kafka.brokers and not embedded else None
            wait()
            application = stack.enter_context(open_application(settings, service=service))
            api = application.api
            if not settings.kafka.brokers:
                application.catch_up()
        yield stack.enter_context(listening(api, bind("127.0.0.1", 0), private=True))
