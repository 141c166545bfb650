from itertools import chain

import numpy as np
import pytest

from casemill_contracts.events.traffic import ImportClosed
from tests.support.drift_traffic import HOUR, START, Window, made_up_material


class Feeder:
    """Stores simulated hours as assembly would have."""

    def __init__(self, casemill):
        self.casemill, self.material = casemill, made_up_material()

    def window(self, hour, mood):
        return Window(np.random.default_rng(hour), self.material, mood)

    def store(self, moods, first=0, origin="import", text=False):
        hours = enumerate(moods, first)
        rows = (self.window(hour, mood).rows(START + hour * HOUR, origin, text=text) for hour, mood in hours)
        self.casemill.store.insert(chain.from_iterable(rows))

    def close_import(self):
        event = ImportClosed(closed_at=self.casemill.clock())
        self.casemill.commit(events=[event])
        return event

    def imported(self, moods, first=0, text=False):
        self.store(moods, first, text=text)
        return self.close_import()

    def tick_at(self, hour):
        self.casemill.clock.offset += START + hour * HOUR - self.casemill.clock()
        self.casemill.clock.advance(minutes=5)
        self.casemill.tick()

    def alerts(self):
        return self.casemill.cli("drift", "--json").rows


@pytest.fixture
def feeder(casemill):
    return Feeder(casemill)
