"""A real Label Studio on loopback, installed once in an environment of its own."""

import os
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2 as httpx

from tests.support.tools import CACHE, free_port

VERSION = "1.23"
_QUIET = {
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
}


def installed():
    home, uv = CACHE / f"label-studio-{VERSION}", Path(sys.executable).with_name("uv")
    if not (home / ".complete").exists():
        subprocess.run([uv, "venv", "--quiet", "--clear", "--python", sys.executable, home], check=True)
        wanted = f"label-studio=={VERSION}.*"
        subprocess.run([uv, "pip", "install", "--quiet", "--python", home / "bin/python", wanted], check=True)
        (home / ".complete").touch()
    return home / "bin/label-studio"


@contextmanager
def label_studio(folder):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [installed(), "start", "--no-browser", "--internal-host", "127.0.0.1", "--port", str(port)]
    env = os.environ | _QUIET | {"LABEL_STUDIO_BASE_DATA_DIR": str(folder), "XDG_CONFIG_HOME": str(folder)}
    with (folder / "server.log").open("w") as log:
        process = subprocess.Popen(command, env=env, stdout=log, stderr=log, stdin=subprocess.DEVNULL)
    try:
        deadline = time.monotonic() + 600
        while not _answers(url):
            assert process.poll() is None, (folder / "server.log").read_text()
            assert time.monotonic() < deadline
            time.sleep(1)
        yield url
    finally:
        process.terminate()
        process.wait()


def _answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/health", trust_env=False, timeout=60).is_success
    return False


@contextmanager
def signed_up(url, email):
    """A new user's session."""
    with httpx.Client(base_url=url, trust_env=False, timeout=120) as session:
        session.get("/user/signup/")
        fields = {"email": email, "password": secrets.token_urlsafe(), "how_find_us": "Other"}
        reply = session.post(
            "/user/signup/", data=fields | {"csrfmiddlewaretoken": session.cookies["csrftoken"]}
        )
        assert reply.is_redirect
        session.headers["X-CSRFToken"] = session.cookies["csrftoken"]
        yield session
