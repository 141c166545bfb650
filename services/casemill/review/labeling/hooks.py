"""What labeling hands to a later service."""

from collections.abc import Callable

from casemill.platform.hooks import Hook
from casemill.platform.web.auth import Caller
from casemill_contracts.api.leases import PrivacyFlag

WORDS_FLAGGED = Hook[Callable[[Caller, str, str, PrivacyFlag], str]]()
"""Withholds whatever holds the words that were seen in a sample, by whom. Erasure answers, with the flag's id."""
