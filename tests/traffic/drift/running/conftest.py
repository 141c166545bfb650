import shutil

import pytest

from tests.traffic.drift.running.minutes import Minutes


@pytest.fixture
def server(settings, empty_store):
    shutil.copytree(empty_store, settings.data_dir, symlinks=True, dirs_exist_ok=True)
    with Minutes(settings) as server:
        yield server
