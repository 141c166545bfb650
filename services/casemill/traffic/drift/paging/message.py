"""An alert in words, for a person who has not opened the console."""

import re
import unicodedata
from typing import NamedTuple
from urllib.parse import quote

from casemill.traffic.drift.alert_text import affected_text, moment, place_text, rise_text
from casemill.traffic.drift.signals import SIGNALS
from casemill_contracts.api.drift import Alert

TEST_SIGNAL = "test"

_LONGEST_LINE, _LONGEST_TITLE = 400, 140
_OWN_ADDRESS = "http://127.0.0.1:4318"
_HEADINGS = {"warn": "WARNING", "page": "PAGE", "headline": "UPDATE"}

# Names come from traffic, and each service has markup of its own with no escape that all its clients
# honour. So whatever could begin a tag, mention, link or emphasis is replaced by a look-alike.
_LOOK_ALIKES = str.maketrans("<>[]*`~&\\", "‹›［］∗ˋ∼＆＼")
_AT_WORD_EDGE = re.compile(r"(?<![^\W_])[@_]")
_ADDRESS = re.compile(r":(?=//)|(?<=\bwww)\.", re.IGNORECASE)
_WIDE = {"@": "＠", "_": "＿", ":": "：", ".": "．"}


def inert(text: str, longest: int = _LONGEST_LINE) -> str:
    """One line that stays text in Slack, Teams, Feishu, e-mail and Alertmanager's templates."""
    line = " ".join("".join(" " if unicodedata.category(c)[0] == "C" else c for c in text).split())
    for pattern in (_AT_WORD_EDGE, _ADDRESS):
        line = pattern.sub(lambda match: _WIDE[match[0]], line)
    line = line.translate(_LOOK_ALIKES)
    return line if len(line) <= longest else f"{line[: longest - 1]}…"


class ConsoleLinks(NamedTuple):
    public_url: str | None

    @property
    def url(self) -> str:
        return (self.public_url or _OWN_ADDRESS).rstrip("/")

    def link(self, alert: Alert | None) -> str:
        has_page = alert and alert.signal != TEST_SIGNAL
        return f"{self.url}/drift" + (f"/alerts/{quote(alert.alert_id)}" if alert and has_page else "")


class Message(NamedTuple):
    """All of it but the link is inert."""

    title: str
    summary: str
    lines: list[str]
    link: str


def message(alert_id: str, alert: Alert | None, state: str, links: ConsoleLinks) -> Message:
    """`state` is that of a notice."""
    heading = _HEADINGS.get(state, state.upper())
    lines: list[str]
    if alert is None:
        what, summary, lines = (
            alert_id,
            "This alert has been deleted, for example because its import was undone.",
            [],
        )
    elif alert.signal == TEST_SIGNAL:
        heading, what, summary, lines = f"TEST {heading}", "nothing is wrong", alert.summary, []
    else:
        where = place_text(alert.slices)
        silent = alert.signal == "volume" and not alert.after.value
        what = f"{'No requests' if silent else SIGNALS[alert.signal].named(alert.category)} in {where}"
        summary = alert.summary
        lines = [*_status(alert, state), *_facts(alert, where)]
    if not links.public_url:
        lines.append("The link works only on Casemill's own machine, since server.public_url is not set.")
    title = inert(f"Casemill {heading}: {what}", _LONGEST_TITLE)
    return Message(title, inert(summary), [inert(line) for line in lines], links.link(alert))


def _status(alert: Alert, state: str) -> list[str]:
    """What people wrote as their reason may quote traffic, and is never sent."""
    if not alert.is_open:
        end, raised = alert.step_to(alert.state), alert.step_to(alert.severity)
        return [
            f"It was raised at {moment(raised.window_end or raised.at)}, "
            f"and was {alert.state} by {end.by} at {moment(end.window_end or end.at)}.",
            *([f"Why: {end.why}"] if end.window_end else []),
        ]
    if state == "muted" and alert.muted_until:
        return [f"It is still open, and is muted until {moment(alert.muted_until)}."]
    if alert.state == "acknowledged":
        people = dict.fromkeys(each.by for each in alert.history if each.state == "acknowledged")
        return [f"Acknowledged by {', '.join(people)}."]
    return ["It is not confirmed yet."] if alert.severity == "warn" else []


def _facts(alert: Alert, where: str) -> list[str]:
    facts = {
        "Where": where + (", in imported traffic" if alert.origin != "live" else ""),
        "Applications": ", ".join(alert.apps),
        "Tenants affected": ", ".join(alert.affected.tenants if alert.affected else ()),
        "Since": moment(alert.began_at),
        "Affected": affected_text(alert),
        "What rose": "; ".join(map(rise_text, alert.rose[:3])),
        "New version": ", ".join(alert.new_versions),
        "Alert": alert.alert_id,
    }
    return [f"{name}: {value}" for name, value in facts.items() if value]
