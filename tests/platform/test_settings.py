import pytest

from tests.support.harness import run_cli


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"CASEMILL_KEY_FILE": "."}, "Cannot use the key file"),
        ({"CASEMILL_SERVER_PUBLIC_URL": "casemill.test"}, "server.public_url"),
        ({"CASEMILL_GRACE": "99999999999d"}, "grace: must be at most"),
        ({"CASEMILL_SAMPLING_WINDOW": "0s"}, "sampling.window: must be at least 1s"),
        ({"CASEMILL_DRIFT_WINDOW": "2d"}, "drift.window: must be at most 1d"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_with_its_cause(tmp_path, variables, cause):
    printed = run_cli("redact", env={"CASEMILL_DATA_DIR": str(tmp_path)} | variables)
    assert (printed.code, cause in printed.err) == (2, True)
