"""Checks every page of the console on the demo's installation. A new page is found by the links to it."""

from casemill.demo.engine import scripted_engine
from tests.support.browser import console_page
from tests.support.crawl import Crawl
from tests.support.replay import engine_file
from tools.generate.reference import all_routes

_TENANT = "outlet"
_READERS = "viewer", "labeler", "curator", "release"
_NOT_LINKED = {
    "/signin",
    "/search",
    "/labeling/amend",
    "/labeling/showable",
    "/labeling/sheets/uploads/{upload_id}",
    "/requests/{trace_key}/label",
    "/requests/actions",
    "/requests/actions/done",
    "/requests/{trace_key}/step",
}
"""These follow a form or signing out, or a script fetches them."""


def _add_what_the_demo_lacks(casemill):
    """An open alert that names the canary, a shadow, and flagged words."""
    release = f"/v1/releases/{next(casemill.api.rows('/v1/releases'))['name']}"
    casemill.api.post(f"{release}/traffic", {"model": _TENANT})
    assert "Open the alert" in casemill.http.get(release.removeprefix("/v1")).text
    with scripted_engine(lambda request: "Yes.") as server:
        casemill.api.post("/v1/shadows", {"name": "next", "engine": engine_file(server), "share": 0.1})
    casemill.api.post(
        "/v1/requests", {"request_id": "leaky", "messages": [{"role": "user", "content": "zq7vorn"}]}
    )
    casemill.settle()
    casemill.api.post("/v1/leaks", {"id": "leaky", "words": "zq7vorn"})
    casemill.settle()


def assert_console_is_whole(casemill):
    _add_what_the_demo_lacks(casemill)
    grants = [(role, tenants) for role in _READERS for tenants in ((_TENANT,), ())]
    crawls = {
        grant: Crawl(
            casemill, casemill.client(casemill.token_for(grant[0], *grant)), thorough=grant[0] == "admin"
        )
        for grant in (*grants, ("admin", ()))
    }
    reached = crawls["admin", ()].pages
    pages = [route for route, _ in all_routes() if "GET" in route.methods and not route.include_in_schema]
    unreached = {
        route.path for route in pages if route.endpoint not in {*reached, *crawls["admin", ()].downloads}
    } - _NOT_LINKED

    too_wide = []
    with console_page(casemill) as page:
        page.set_viewport_size({"width": 390, "height": 800})
        for address in reached.values():
            page.goto(address)
            if page.evaluate("document.documentElement.scrollWidth") > 390:
                too_wide.append(address)
        page.get_by_role("button", name="Menu").click()
        page.get_by_role("link", name="Alerts", exact=True).click()
        page.get_by_role("heading", name="Alerts and drift").wait_for()

    for crawl in crawls.values():
        crawl.send_forms()
    faults = [f"{grant}: {fault}" for grant, crawl in crawls.items() for fault in crawl.faults]
    faults += [f"{address} is wider than a phone" for address in too_wide]
    faults += [f"No link leads to {path}" for path in unreached]
    assert not faults, "\n".join(faults)
