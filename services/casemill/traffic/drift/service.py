from casemill.platform.service import NavItem, Service
from casemill.traffic.drift import forms, pages, routes
from casemill.traffic.drift.paging.stage import PagingStage
from casemill.traffic.drift.paging.tables import Delivered
from casemill.traffic.drift.stage import DriftStage
from casemill.traffic.drift.tables.alerts import AlertChangeRow, AlertRow
from casemill.traffic.drift.tables.clocks import WrongClock
from casemill.traffic.drift.tables.mutes import MuteRow
from casemill.traffic.drift.tables.profiles import ProfileRow
from casemill.traffic.drift.tables.rewinds import Rewind
from casemill.traffic.drift.tables.series import ImportPlan, PinRow, Series

SERVICE = Service(
    "casemill.traffic.drift",
    tables=(
        AlertRow,
        AlertChangeRow,
        MuteRow,
        Delivered,
        ProfileRow,
        Series,
        ImportPlan,
        PinRow,
        WrongClock,
        Rewind,
    ),
    stages=(DriftStage, PagingStage),
    routers=(routes.router, pages.router, forms.router),
    nav=(NavItem("Alerts", "/drift", "Monitor"),),
)
