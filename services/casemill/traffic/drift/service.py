from casemill.platform.service import NavItem, Service
from casemill.traffic.drift import routes
from casemill.traffic.drift.fast.running.stage import FastStage
from casemill.traffic.drift.paging import routes as paging_routes
from casemill.traffic.drift.paging.factory import checked_at_start
from casemill.traffic.drift.paging.gauges import PagingGauges
from casemill.traffic.drift.paging.stage import PagingStage
from casemill.traffic.drift.paging.tables import Notice, ReceiverRow
from casemill.traffic.drift.stage import DriftStage
from casemill.traffic.drift.tables.alerts import AlertChangeRow, AlertRow
from casemill.traffic.drift.tables.clocks import WrongClock
from casemill.traffic.drift.tables.fast import FastRow
from casemill.traffic.drift.tables.mutes import MuteRow
from casemill.traffic.drift.tables.profiles import ProfileRow
from casemill.traffic.drift.tables.rewinds import Rewind
from casemill.traffic.drift.tables.series import ImportPlan, PinRow, Series
from casemill.traffic.drift.views import forms, pages

SERVICE = Service(
    "casemill.traffic.drift",
    tables=(
        AlertRow,
        AlertChangeRow,
        MuteRow,
        Notice,
        ReceiverRow,
        ProfileRow,
        Series,
        ImportPlan,
        PinRow,
        WrongClock,
        Rewind,
        FastRow,
    ),
    stages=(FastStage, DriftStage, PagingStage),
    routers=(routes.router, paging_routes.router, pages.router, forms.router),
    listeners=(checked_at_start,),
    collectors=(PagingGauges,),
    nav=(NavItem("Alerts", "/drift", "Monitor"),),
)
