import pytest

from tests.traffic.drift.alerts.incidents import Scene


@pytest.fixture
def scene(casemill):
    return Scene(casemill)
