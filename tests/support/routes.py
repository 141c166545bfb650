"""The routes of the API, for tests that hold for each of them."""

from tools.generate.reference import all_routes

ROUTES = {
    f"{method} {route.path}": route
    for route, _ in all_routes()
    if route.path.startswith("/v1/")
    for method in route.methods
}
OTLP = {"POST /v1/traces", "POST /v1/logs", "POST /v1/metrics"}
"""The protocol defines their replies, and an exporter is their client."""
REPORT_FILES = {f"GET /v1/reports/{{name}}/report.{suffix}" for suffix in ("html", "md", "xml")}
