"""Running a user's command in bubblewrap. There is no way to run one without it."""

import hashlib
import inspect
import itertools
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from casemill.lib.engines.faults import Fault
from casemill.platform.settings.settings import Settings
from casemill.release.replay import launcher
from casemill_contracts.engine import Agent

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives", "/etc/hosts")
_SCRATCH_BYTES = 64 * 1024 * 1024
_START_SECONDS = 60


@dataclass(frozen=True)
class Sandboxed:
    process: subprocess.Popen[bytes]
    listener: socket.socket
    """The one port that the command can reach. Replay answers on it."""
    stdout: IO[bytes]
    stderr: IO[bytes]


@contextmanager
def sandboxed(agent: Agent, settings: Settings, stdin: bytes, model: str) -> Iterator[Sandboxed]:
    """Start the command. Leaving the block kills it and everything that it started."""
    bwrap = shutil.which(settings.replay.bubblewrap)
    if bwrap is None:
        raise Fault("infra_failed", "no_sandbox", f"{settings.replay.bubblewrap} was not found", fatal=True)
    with ExitStack() as stack:
        # In memory, because what a command prints is not redacted yet.
        given, stdout, stderr = (
            stack.enter_context(os.fdopen(os.memfd_create("agent"), "w+b")) for _ in "012"
        )
        given.write(stdin)
        given.seek(0)
        ours, theirs = map(stack.enter_context, socket.socketpair())
        python = [os.path.realpath(sys.executable), "-I", "-S", "-c", inspect.getsource(launcher)]
        limits = [str(theirs.fileno()), str(agent.memory_mb * 1024 * 1024)]
        process = subprocess.Popen(
            [bwrap, *_bwrap_options(agent, _secrets(settings)), "--", *python, *limits, *agent.command],
            stdin=given,
            stdout=stdout,
            stderr=stderr,
            pass_fds=[theirs.fileno()],
            env=_environment(agent, model),
        )
        stack.callback(process.wait)
        stack.callback(process.kill)
        theirs.close()
        ours.settimeout(_START_SECONDS)
        _, handed, _, _ = socket.recv_fds(ours, 1, 1)
        if not handed:
            raise Fault("infra_failed", "no_sandbox", text_of(stderr), fatal=True)
        yield Sandboxed(process, stack.enter_context(socket.socket(fileno=handed[0])), stdout, stderr)


def sandbox_problem(settings: Settings) -> str | None:
    """Why agents cannot run in this process, or None if they can."""
    try:
        with sandboxed(Agent(command=("true",), directory="/usr"), settings, b"", "") as box:
            return text_of(box.stderr) if box.process.wait(_START_SECONDS) else None
    except Fault as fault:
        return fault.detail


def text_of(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace").strip()


def _bwrap_options(agent: Agent, secrets: Sequence[Path]) -> list[str]:
    visible = [*_SYSTEM, os.path.realpath(sys.base_prefix), agent.directory, *agent.mounts]
    options = ["--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"]
    options += ["--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev"]
    options += ["--size", str(_SCRATCH_BYTES), "--tmpfs", "/tmp"]
    for path in visible:
        options += ["--ro-bind-try", path, path]
    # Nothing is covered until all is mounted, so that no later mount uncovers it.
    for mount, secret in itertools.product(map(Path, visible), secrets):
        if secret.is_relative_to(mount.resolve()):
            inside = str(mount / secret.relative_to(mount.resolve()))
            cover = ["--tmpfs", inside, "--remount-ro", inside]
            options += cover if secret.is_dir() else ["--ro-bind", os.devnull, inside]
    for name, value in agent.env.items():
        options += ["--setenv", name, value]
    for path in ("/", "/dev", "/proc"):
        options += ["--remount-ro", path]
    return [*options, "--chdir", agent.directory]


def _secrets(settings: Settings) -> list[Path]:
    """Casemill's own files, which often lie in the very folder that holds the agent."""
    config = Path(os.environ.get("CASEMILL_CONFIG") or "casemill.toml")
    paths = (settings.key_file, config, settings.data_dir)
    return [path.resolve() for path in paths if path and path.exists()]


def _environment(agent: Agent, model: str) -> dict[str, str]:
    address = f"http://127.0.0.1:{launcher.PORT}"
    return {
        "PATH": f"/usr/local/bin:/usr/bin:/bin:{os.path.realpath(sys.base_prefix)}/bin",
        "HOME": "/tmp",
        "LANG": "C.UTF-8",
        "OPENAI_BASE_URL": f"{address}/v1",
        "OPENAI_API_KEY": "none",
        "OPENAI_MODEL": model,
        "CASEMILL_TOOLS_URL": f"{address}/tools",
        "CASEMILL_RETRIEVALS_URL": f"{address}/retrievals",
    }


def program_hashes(agent: Agent) -> list[str]:
    """A hash of each file that the command names."""
    hashes = []
    for path in (Path(agent.directory, word) for word in agent.command):
        if os.path.isfile(path):  # noqa: PTH113 - unlike Path's, it takes a word too long for a path
            with path.open("rb") as file:
                hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return hashes
