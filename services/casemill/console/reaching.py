"""What makes a pasted command reach this server, whichever folder it is run in."""

import shlex

from fastapi import Request

from casemill.platform.web.auth import Caller
from casemill.platform.web.issued import server_url


def reaching(request: Request, caller: Caller) -> str:
    """Without it, the command would make a data folder of its own. Only admins are told the folder's path."""
    settings = caller.context.settings
    if caller.may() and not (settings.clickhouse.url or settings.server.public_url):
        return f"CASEMILL_DATA_DIR={shlex.quote(str(settings.data_dir.resolve()))}"
    return f"CASEMILL_URL={shlex.quote(server_url(caller.context, str(request.base_url)))} CASEMILL_TOKEN=…"
