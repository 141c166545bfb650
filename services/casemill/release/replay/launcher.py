"""The first program inside the sandbox. It is run as source, by a Python that cannot import Casemill.

It opens a port in the sandbox's own network, hands that socket out to replay, lowers its limits
for good, and becomes the user's command.
"""

import os
import resource
import socket
import sys

PORT = 8080
MAX_FILE_BYTES = 16 * 1024 * 1024
MAX_PROCESSES = 512


def launch(channel_fd: int, memory_bytes: int, command: list[str]) -> None:
    with socket.socket(fileno=channel_fd) as channel, socket.create_server(("127.0.0.1", PORT)) as listener:
        socket.send_fds(channel, [b"."], [listener.fileno()])
    # Not RLIMIT_AS: Node, Go and Java reserve far more address space than they use.
    for limit, most in (
        (resource.RLIMIT_DATA, memory_bytes),
        (resource.RLIMIT_FSIZE, MAX_FILE_BYTES),
        (resource.RLIMIT_NPROC, MAX_PROCESSES),
        (resource.RLIMIT_CORE, 0),
    ):
        resource.setrlimit(limit, (most, most))
    try:
        os.execvp(command[0], command)
    except OSError as error:
        sys.exit(f"Cannot run {command[0]}: {error.strerror}. Is its folder among the agent's mounts?")


if __name__ == "__main__":
    launch(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
