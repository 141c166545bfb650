"""What assembly must know of draws and labels. Sampling and labeling answer."""

from collections.abc import Callable, Iterable

from casemill.platform.db.store import Store
from casemill.platform.hooks import Hook

DRAWN_AS = Hook[Callable[[Store, Iterable[str]], dict[str, str]]]()
"""For those of the trace keys that have been drawn, the sample id of the first draw."""

LABELS = Hook[str]()
"""SQL for the label that stands for each labelled sample: its `sample_id`, `passed` and failure `codes`."""
