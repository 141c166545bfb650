"""Cases made of traffic. Their checks come from labels, or from the recording."""

from collections import Counter
from collections.abc import Sequence

from casemill.lib.errors import Unavailable
from casemill.lib.graders.agreement import default_expectation
from casemill.lib.ids import derive_id
from casemill.platform.stage import Context, Outcome
from casemill.release.replay.chosen import ChosenCases, slice_names, too_many
from casemill.release.replay.inferred import with_tools
from casemill.release.replay.limit import reweighted, within
from casemill.release.replay.tables.manifest import RunCase
from casemill.release.replay.traffic import Request, count_of, requests_of
from casemill.review.curation.public import (
    cut,
    sealed_samples,
)
from casemill.review.labeling.public import LabelRow, accepted_labels
from casemill.review.sampling.public import production_weights
from casemill.traffic.assembly.public import FRICTION, SCORES, THRESHOLD, topics_of_samples
from casemill.traffic.redaction.public import SampleRow, content_hashes
from casemill_contracts.api.replay import BEYOND_LIMIT, CaseSource
from casemill_contracts.chat import Conversation
from casemill_contracts.checks import Expectation
from casemill_contracts.dimensions import OF_CASES, TOPIC
from casemill_contracts.events.samples import DrawRequested
from casemill_contracts.topics import DRAWS

_LOOKED_AT_PER_CASE = 20
_ALL = 2**32 - 1
_DEEP_PASS_SECONDS = 900


def from_requests(context: Context, source: CaseSource) -> ChosenCases:
    store = context.store
    requests, left_out = (_of_samples if source.kind == "samples" else _of_traffic)(context, source)
    frozen = content_hashes(store, (request.sample_id for request in requests))
    if keys := tuple(request.trace_key for request in requests if request.sample_id not in frozen):
        draw = DrawRequested(
            purpose="shadow", source_kind="replay", source_id=derive_id("rpl", keys), trace_keys=keys
        )
        context.pipeline.commit("replay.draw", Outcome(events=[draw]))
        if not context.pipeline.settle(_DEEP_PASS_SECONDS, DRAWS):
            raise Unavailable("The chosen requests are still being redacted. Run the command again.")
    return from_samples(context, source, requests, left_out)


def _of_samples(context: Context, source: CaseSource) -> tuple[list[Request], Counter[str]]:
    """All are looked at, to count them and to find the critical ones."""
    found = requests_of(context, source, _ALL)
    requests, left_out = replayable(context, found, len(found))
    labels = accepted_labels(context.store, (request.sample_id for request in requests))
    critical = {sample_id for sample_id, each in labels.items() if each.label.critical}
    most = context.settings.replay.max_cases
    if not source.limit and len(requests) > most:
        raise too_many(most)
    taken = within(requests, source.limit, lambda request: request.sample_id in critical)
    return taken, left_out + Counter({BEYOND_LIMIT: len(requests) - len(taken)})


def _of_traffic(context: Context, source: CaseSource) -> tuple[list[Request], Counter[str]]:
    settings = context.settings.replay
    wanted = source.limit or settings.traffic_cases
    looked_at = min(_LOOKED_AT_PER_CASE * wanted, 2 * settings.max_cases) + 1000
    found = requests_of(context, source, looked_at)
    requests, left_out = replayable(context, found, wanted)
    others = count_of(context, source) - len(requests) - left_out.total()
    return requests, left_out + Counter({"not drawn": others})


def replayable(
    context: Context, requests: Sequence[Request], most: int
) -> tuple[list[Request], Counter[str]]:
    """The first requests that something can be checked on, and why others were passed over."""
    labels = accepted_labels(context.store, (request.sample_id for request in requests))
    held_out = sealed_samples(context.store)
    kept: list[Request] = []
    left_out: Counter[str] = Counter()
    for request in requests:
        if len(kept) == most:
            break
        label = labels[request.sample_id].label if request.sample_id in labels else None
        if request.unreplayable:
            left_out[f"unreplayable ({request.unreplayable})"] += 1
        elif request.sample_id in held_out:
            left_out["sealed in a holdout"] += 1
        elif label and not label.passed and not _has_checks(label):
            left_out["labelled as failed, with no checks"] += 1
        elif label is None and _shows_failure(request):
            left_out["with signs of failure and no label"] += 1
        else:
            kept.append(request)
    return kept, left_out


def _shows_failure(request: Request) -> bool:
    feedback = request.feedback
    return (
        request.error is not None
        or request.finish_reason in ("length", "content_filter")
        or request.safety_blocked
        or request.json_valid is False
        or bool(request.repetitive)
        or any(feedback.get(kind, 0) >= THRESHOLD for kind in (*FRICTION, "safety_block"))
        or any(feedback.get(kind, 1) < THRESHOLD for kind in SCORES)
    )


def _has_checks(label: LabelRow) -> bool:
    return label.checks is not None and not label.checks.is_empty


def expectation_of(recording: Conversation, label: LabelRow | None) -> Expectation:
    """A label's checks, or else agreement with a recording that nobody has called wrong."""
    if label and label.checks and _has_checks(label):
        return label.checks
    return default_expectation(recording) if label is None or label.passed else Expectation()


def from_samples(
    context: Context, source: CaseSource, requests: Sequence[Request], left_out: Counter[str]
) -> ChosenCases:
    store, ids = context.store, [request.sample_id for request in requests]
    samples = {sample.sample_id: sample for sample in store.among(SampleRow, "sample_id", ids)}
    labels = {sample_id: found.label for sample_id, found in accepted_labels(store, ids).items()}
    weights = production_weights(store, ids) if source.kind == "samples" else {}
    topics = topics_of_samples(context, ids)
    cases = []
    for request in requests:
        sample, label = samples.get(request.sample_id), labels.get(request.sample_id)
        if sample.unreplayable if sample else request.rootless_since:
            left_out[f"unreplayable ({sample.unreplayable})" if sample else "still running"] += 1
            continue
        if sample is None or (expectation := expectation_of(sample.conversation, label)).is_empty:
            left_out["with no recorded answer"] += 1
            continue
        conversation, stubs = cut(sample.conversation, label)
        # What production took for the whole request says nothing of a part of it.
        whole = conversation == sample.conversation
        cases.append(
            RunCase(
                **sample.model_dump(include={"sample_id", "request_id", "tenant"}),
                run_id="",
                case_id=sample.sample_id,
                # Without a session, requests that ask the very same thing are not independent.
                group_id=sample.session_id
                or context.key.digest("group", sample.conversation.user_text or sample.sample_id),
                slices=slice_names(
                    sample.model_dump(include=set(OF_CASES)) | {TOPIC: topics.get(sample.sample_id, "")}
                ),
                high_risk=bool(label and label.critical),
                critical=bool(label and label.critical),
                weight=weights.get(sample.sample_id),
                recorded_latency_ms=round(request.latency_ms)
                if whole and request.latency_ms is not None
                else None,
                recorded_input_tokens=request.input_tokens if whole else None,
                recorded_output_tokens=request.output_tokens if whole else None,
                conversation=conversation,
                stubs=stubs,
                expectation=expectation,
                created_at=context.now(),
            )
        )
    cases = reweighted(with_tools(cases), left_out[BEYOND_LIMIT])
    return ChosenCases(source.model_copy(update={"left_out": dict(left_out)}), cases)
