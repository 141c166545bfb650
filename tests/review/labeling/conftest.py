import pytest

from casemill.platform.settings.settings import Settings


@pytest.fixture
def settings(tmp_path):
    """No double share, so that only high-risk samples need two labels."""
    return Settings(data_dir=tmp_path / "data", labeling={"double_share": 0})
