"""Model judges and their jobs."""

from casemill.calls.http import Calls, Rows
from casemill_contracts.api.judges import JudgeJob, JudgeVersion, ListedJudge, NewJob, Opinion
from casemill_contracts.judge import JudgeFile


class JudgeCalls(Calls):
    def add(self, file: JudgeFile) -> ListedJudge:
        return self._one(ListedJudge, "POST /v1/judges", body=file)

    def list(self) -> Rows[ListedJudge]:
        return self._rows(ListedJudge, "GET /v1/judges")

    def get(self, name: str) -> JudgeVersion:
        return self._one(JudgeVersion, "GET /v1/judges/{}", name)

    def start_job(self, wanted: NewJob) -> JudgeJob:
        return self._one(JudgeJob, "POST /v1/judge-jobs", body=wanted)

    def jobs(self) -> Rows[JudgeJob]:
        return self._rows(JudgeJob, "GET /v1/judge-jobs")

    def job(self, job_id: str) -> JudgeJob:
        return self._one(JudgeJob, "GET /v1/judge-jobs/{}", job_id)

    def stop_job(self, job_id: str) -> JudgeJob:
        return self._one(JudgeJob, "POST /v1/judge-jobs/{}/stop", job_id)

    def verdicts(self, job_id: str, limit: int | None = None) -> Rows[Opinion]:
        return self._rows(Opinion, "GET /v1/judge-jobs/{}/verdicts", job_id, query={"limit": limit})
