"""How the default checks treat an equally good engine, and answers that are plainly wrong.

tau-bench ran each task several times on one model, so another trial's first reply is an equally
good answer to nearly the same question.
"""

import json
from itertools import permutations
from pathlib import Path

from casemill.lib.graders.agreement import default_expectation
from casemill.lib.graders.verdict import grade
from casemill_contracts.chat import Conversation, Message
from casemill_contracts.outputs import Output


def passes(recording, reply):
    output = Output(messages=[reply], stepwise=True)
    return grade(output, default_expectation(recording), recording).status == "passed"


def main(data: Path):
    rows = list(map(json.loads, (data / "datasets/tau_airline_conversations.jsonl").read_text().splitlines()))
    openings = [
        (row["task_id"], Conversation(messages=row["messages"][:3], history_length=2)) for row in rows
    ]
    again = [
        passes(a, b.messages[-1]) for (task, a), (other, b) in permutations(openings, 2) if task == other
    ]
    print(f"Another trial's first reply passes {sum(again)} of {len(again)}")
    for text in ("OK.", "Sure, I can help with that!", "The mitochondria is the powerhouse of the cell."):
        passed = sum(passes(each, Message(role="assistant", content=text)) for _, each in openings)
        print(f"{text!r} passes {passed} of {len(openings)}")
