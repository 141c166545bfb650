"""Every version of the guideline that labelers have been given."""

from casemill.platform.db.table import Row, Table
from casemill_contracts.api.team import GuidelineFacts


class GuidelineRow(Row, GuidelineFacts):
    """What one version said. It never changes."""

    table = Table(
        "guidelines",
        owner="labeling",
        order_by="version, recovered",
        keep_earliest="since",
        retention=(),
        erase_by=(),
    )
    recovered: bool = False
    """Made by the upgrade from format 1, which kept only a version's name and the codes that its labels used."""
    settings_version: str = ""
    """With the next two, hashes of what the settings said when it was made. They show what has changed there since."""
    settings_text: str = ""
    settings_codes: str = ""
    edited: bool = False
    """It is an edit, or keeps a part of one."""
