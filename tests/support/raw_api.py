"""The API as plain JSON, for tests that pin what is on the wire."""

import json

from casemill.calls.http import send
from casemill.client import Client


class Api:
    """Calls return the decoded reply, and raise the server's error as the client does."""

    def __init__(self, http):
        self.http = http

    def get(self, path, /, **query):
        return self.call("GET", path, **query)

    def post(self, path, body=None, /, **query):
        return self.call("POST", path, body, **query)

    def call(self, method, path, body=None, /, **query):
        with send(self.http, method, path, body, query) as response:
            return json.loads(response.read())

    def rows(self, path, /, **query):
        with send(self.http, "GET", path, None, query) as response:
            yield from map(json.loads, response.read().splitlines())

    def settle(self):
        Client(self.http).settle()
