"""The console's forms that add a judge and calibrate it."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from casemill.lib.errors import BadInput, Conflict, explain
from casemill.platform.engines import chosen_engine, engine_id
from casemill.platform.stage import Context
from casemill.platform.web.auth import TextReader
from casemill.platform.web.pages import page, see_other
from casemill.review.judges import routes
from casemill.review.judges.prompts import versioned
from casemill.review.judges.tables.jobs import newest_jobs
from casemill.review.judges.tables.versions import JudgeRow, all_judges, find_judge
from casemill_contracts.api.judges import NewJob
from casemill_contracts.judge import JudgeFile

router = APIRouter(include_in_schema=False)


class JudgeForm(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    opened_at: AwareDatetime
    name: str
    engine: str
    model: str = Field("", max_length=200)
    criteria: str
    """One on each line."""
    system_prompt: str = ""
    like: str = ""
    """The version that the form was filled from."""

    def file(self, context: Context) -> JudgeFile:
        engine = chosen_engine(context, self.engine, self.model)
        # What the form has no field for stays as it was.
        before = find_judge(context.store, self.like).file if self.like else None
        kept = before.model_dump(include={"parameters", "timeout_seconds"}) if before else {}
        typed = {
            "name": self.name,
            "criteria": [line for line in self.criteria.splitlines() if line.strip()],
            "system_prompt": self.system_prompt.replace("\r\n", "\n") or None,
        }
        try:
            return JudgeFile.model_validate(engine.model_dump(exclude_unset=True) | kept | typed)
        except ValidationError as error:
            raise BadInput(explain(error.errors())) from None


@router.get("/judges/new")
def new_judge_page(request: Request, caller: TextReader, like: str = "") -> Response:
    context = caller.context
    before: JudgeRow | None = find_judge(context.store, like) if like else None
    return page(
        request,
        "judges/new.html",
        engines={engine_id(each): each for each in context.settings.replay.engines if each.agent is None},
        before=before,
        criteria=before.file.criteria if before else JudgeFile.model_fields["criteria"].default,
        opened_at=context.now(),
    )


@router.post("/judges/new")
def add_form(form: Annotated[JudgeForm, Form()], caller: TextReader) -> Response:
    context, file = caller.context, form.file(caller.context)
    with context.lock("judges' forms"):
        known = all_judges(context.store)
        wanted = versioned(file, known, caller.name, context.now())
        current = next((each for each in known if each.name == file.name), None)
        if current and current.judge_id != wanted.judge_id and current.added_at > form.opened_at:
            raise Conflict(
                f"This judge has changed since you opened the page: {current.added_by} added {current.title}. "
                "Add yours again to replace it."
            )
        return see_other(f"/judges#{routes.add_judge(file, caller).judge_id}")


@router.post("/judges/{name}/calibrations")
def calibrate_form(name: str, opened_at: Annotated[AwareDatetime, Form()], caller: TextReader) -> Response:
    """One that is running, or began since the page was opened, is shown instead of paying for another."""
    context = caller.context
    judge_id = find_judge(context.store, name).judge_id
    with context.lock("judges' forms"):
        for job in newest_jobs(context.store):
            if (job.kind, job.judge_id) == ("calibrate", judge_id) and (
                job.created_at > opened_at or not job.ended
            ):
                return see_other(f"/judges/jobs/{job.job_id}")
        return see_other(
            f"/judges/jobs/{routes.start_job(NewJob(kind='calibrate', judge=judge_id), caller).job_id}"
        )
