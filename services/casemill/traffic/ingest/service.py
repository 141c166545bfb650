from casemill.platform.service import Service
from casemill.traffic.ingest import routes
from casemill.traffic.ingest.imports import routes as imports
from casemill.traffic.ingest.imports.tables import ImportItem, ImportRow, UndoRow
from casemill.traffic.ingest.otlp import http
from casemill.traffic.ingest.otlp.collector import Collector
from casemill.traffic.ingest.otlp.grpc import grpc_listener
from casemill.traffic.ingest.refusals import refusal_writer
from casemill.traffic.ingest.resend import Resend
from casemill.traffic.ingest.uptime import Heartbeat, Uptime

SERVICE = Service(
    "casemill.traffic.ingest",
    tables=(Uptime, ImportRow, ImportItem, UndoRow),
    stages=(Collector, Heartbeat, Resend),
    routers=(http.router, routes.router, imports.router),
    listeners=(refusal_writer, grpc_listener),
)
