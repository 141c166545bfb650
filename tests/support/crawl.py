"""Walks the console as one person would, from its first page: one of each kind of link, and of each form."""

import re
from collections import deque
from html.parser import HTMLParser
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urljoin, urlsplit

_FLAG_OR_PATH = re.compile(
    r"(?<![\w-])--[a-z]+|\b(labeling|replay|curation|sampling|ingest|server)\.[a-z]+_|\w\.\d+: "
)


_LEAVING = ("/signout", "/people/revocations")


class Form(NamedTuple):
    page: str
    method: str
    action: str
    fields: list


class Parsed(HTMLParser):
    """`prose` is the page's text without its blocks to paste, which hold whole commands."""

    def __init__(self, address, html):
        super().__init__()
        self.address, self.links, self.forms, self.ids, self.prose, self._in_pre = (
            address,
            [],
            [],
            set(),
            "",
            False,
        )
        self._form = self._select = None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        own = {name: value or "" for name, value in attributes}
        self.ids.add(own.get("id"))
        self._in_pre |= tag == "pre"
        if target := own.get("href") or own.get("src"):
            self.links.append(urljoin(self.address, target))
        if tag == "form" and "data-post" not in own:
            action = urljoin(self.address, own.get("action", ""))
            self._form = Form(self.address, own.get("method", "get").upper(), action, [])
            self.forms.append(self._form)
        elif self._form and "formaction" in own:
            self.forms.append(self._form._replace(action=urljoin(self.address, own["formaction"])))
        elif self._form and tag == "input" and "name" in own:
            if own.get("type") not in ("checkbox", "radio") or "checked" in own:
                self._form.fields.append((own["name"], own.get("value", "")))
        elif tag == "select":
            self._select = own.get("name")
        elif self._form and tag == "option" and self._select and "value" in own:
            self._form.fields.append((self._select, own["value"]))
            self._select = None

    def handle_endtag(self, tag):
        self._in_pre &= tag != "pre"
        if tag == "form":
            self._form = None

    def handle_data(self, data):
        self.prose += "" if self._in_pre else data


def _parameters(address, source):
    added = set(parse_qsl(urlsplit(address).query)) - set(parse_qsl(urlsplit(source).query))
    return frozenset(name for name, _ in added) - {"since", "until"}


class Crawl:
    """A link's kind is its route. If `thorough`, it is also the names of the parameters that the link sets."""

    def __init__(self, casemill, client, *, thorough=False):
        self._routes, self._client = casemill.application.api.state.routes, client
        self.downloads, self.forms, self.faults = set(), {}, []
        self.pages = {}
        """`pages` has an address for each page's function."""
        waiting, seen = deque([("the start", "/")]), set()
        while waiting:
            source, address = waiting.popleft()
            kind = self._route("GET", address), thorough and _parameters(address, source)
            if kind not in seen:
                seen.add(kind)
                waiting += self._visit(source, address)

    def _route(self, method, address):
        path = unquote(urlsplit(address).path)
        route = self._routes.find(method, path)
        return route.endpoint if route else path if path.startswith("/static/") else path.rpartition("/")[0]

    def _visit(self, source, address):
        reply = self._client.get(address, follow_redirects=True)
        if reply.status_code != 200 or reply.url.path == "/signin":
            self.faults.append(f"{source} offers {address}, which answers {reply.status_code}")
            return []
        if reply.url.path.startswith("/v1/") or "text/html" not in reply.headers["content-type"]:
            self.downloads.add(self._route("GET", address))
            return []
        address = reply.url.raw_path.decode()
        page = self._read(address, reply.text)
        self.pages.setdefault(self._route("GET", address), address)
        targets = []
        for link in page.links:
            path, _, anchor = link.partition("#")
            if anchor and path == address and anchor not in page.ids:
                self.faults.append(f"{address} links to #{anchor}, which is not on it")
            targets.append(path)
        for form in page.forms:
            if form.method == "GET":
                targets.append(f"{form.action.partition('?')[0]}?{urlencode(form.fields)}")
            else:
                self.forms.setdefault(self._route("POST", form.action), form)
        return [(address, each) for each in targets if each.startswith("/")]

    def _read(self, address, html):
        page = Parsed(address, html)
        if found := _FLAG_OR_PATH.search(page.prose):
            self.faults.append(f"{address} says {page.prose[found.start() : found.end() + 30]!r}")
        return page

    def send_forms(self):
        """As they stand, so many are refused. That must bring back the form, and never be about the role."""
        for form in sorted(self.forms.values(), key=lambda form: form.action in _LEAVING):
            headers = {
                "Referer": str(self._client.base_url.join(form.page)),
                "Content-Type": "application/x-www-form-urlencoded",
            }
            reply = self._client.post(form.action, content=urlencode(form.fields), headers=headers)
            came_back = reply.status_code in (400, 409) and 'class="notice bad refusal"' in reply.text
            if not (came_back or reply.status_code in (200, 303)):
                self.faults.append(
                    f"{form.page} has a form for {form.action}, which answers {reply.status_code}"
                )
            self._read(form.action, reply.text)
            if reply.status_code == 303 and form.action not in _LEAVING:
                self._visit(form.action, reply.headers["location"])
