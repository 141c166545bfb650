"""How many independent cases a paired comparison needs, and what a given number can show."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from casemill.lib.stats.paired import effective_size, null_variance
from casemill_contracts.policy import KNOWN_BUGS, Policy

KNOWN_BUGS_HINT = (
    f"To check only that known bugs stay fixed, take the policy {KNOWN_BUGS}, which any size can pass."
)

POWER = 0.8
USUAL_DISCORDANCE = 0.1
"""The share of cases on which two configurations are assumed to differ, until a run has measured it."""
MOST_CASES = 10**7
_MOST_TO_ENUMERATE = 20_000


def fewest_cases(policy: Policy) -> int | None:
    """With fewer, not even a candidate that matches the baseline on every case passes. None: no size does."""
    if not policy.margin:
        return None
    if policy.margin == 1:
        return 1
    if policy.interval == "exact":
        return math.ceil(math.log(policy.alpha_per_look / 4) / math.log1p(-policy.margin))
    return math.ceil(
        float(scipy.special.ndtri(policy.alpha_per_look / 2)) ** 2 * (1 - policy.margin) / policy.margin
    )


def cases_needed(
    policy: Policy, discordance: float = USUAL_DISCORDANCE, difference: float = 0.0, power: float = POWER
) -> int | None:
    """The size at which a candidate that truly differs by `difference` passes with this power.

    None means that no practical size would do.
    """
    if policy.margin is None or (room := policy.margin + difference) <= 0:
        return None
    discordance = max(discordance, abs(difference))
    # Some of the runs that pass overall are refused for a slice that looks worse by chance.
    wanted = min(power + policy.alpha_per_look / 2, (1 + power) / 2)
    spread = _spread(policy, discordance, difference, policy.margin, wanted)
    if spread > room * math.sqrt(MOST_CASES):
        return None
    size = max(1, math.ceil((spread / room) ** 2))
    while size < _MOST_TO_ENUMERATE and chance_to_pass(policy, size, discordance, difference) < wanted:
        size += math.ceil(size / 100)
    return size


def detectable_effect(
    policy: Policy, cases: float, discordance: float = USUAL_DISCORDANCE, power: float = POWER
) -> float:
    """The smallest drop in pass rate that this many cases rule out, with this power, for an equal candidate."""

    def room(margin: float) -> float:
        return margin - _spread(policy, discordance, 0.0, margin, power) / math.sqrt(cases)

    return float(scipy.optimize.brentq(room, 1e-12, 1)) if room(1) > 0 else 1.0


def _spread(policy: Policy, discordance: float, difference: float, margin: float, power: float) -> float:
    """The normal approximation: a size n has the power when margin + difference = this / sqrt(n)."""
    gain, loss = (discordance + difference) / 2, (discordance - difference) / 2
    deviation = math.sqrt(null_variance(gain, loss, -margin))
    bound = -scipy.special.ndtri(policy.alpha_per_look / 2) * deviation
    if policy.interval == "exact":
        apart = math.sqrt(gain * (1 - gain)) + math.sqrt(loss * (1 - loss))
        bound = -scipy.special.ndtri(policy.alpha_per_look / 4) * max(apart, deviation)
    return float(bound + scipy.special.ndtri(power) * math.sqrt(discordance - difference**2))


def chance_to_pass(policy: Policy, cases: int, discordance: float, difference: float = 0.0) -> float:
    """The probability of passing the paired rule, summed over every likely count of gains and losses."""
    margin, alpha = policy.margin or 0.0, policy.alpha_per_look
    rates = (discordance + difference) / 2, (discordance - difference) / 2, 1 - discordance
    gain, loss = _likely_counts(cases, rates[0])[:, None], _likely_counts(cases, rates[1])[None, :]
    counts = gain, loss, np.maximum(cases - gain - loss, 0)
    log_chance = scipy.special.gammaln(cases + 1) + sum(
        scipy.special.xlogy(count, rate) - scipy.special.gammaln(count + 1)
        for count, rate in zip(counts, rates, strict=True)
    )
    if policy.interval == "exact":
        least_gain = np.where(gain > 0, scipy.special.betaincinv(gain, cases - gain + 1, alpha / 4), 0)
        most_loss = np.where(loss < cases, scipy.special.betaincinv(loss + 1, cases - loss, 1 - alpha / 4), 1)
        passes = least_gain - most_loss >= -margin
    else:
        deviation = np.sqrt(null_variance(gain / cases, loss / cases, -margin) / cases)
        room = (gain - loss) / cases + margin
        passes = (room > 0) & (room >= -scipy.special.ndtri(alpha / 2) * deviation)
    return float(np.exp(log_chance)[passes & (gain + loss <= cases)].sum())


def _likely_counts(cases: int, rate: float) -> Any:
    reach = 6 * math.sqrt(cases * rate) + 5
    return np.arange(max(0, int(cases * rate - reach)), min(cases, int(cases * rate + reach)) + 1)


def size_warning(policy: Policy, group_sizes: Sequence[int]) -> str | None:
    """What to say before money is spent on a set whose groups hold these numbers of cases."""
    fewest, worth = fewest_cases(policy), effective_size(group_sizes)
    if fewest is None or worth >= fewest:
        return None
    related = f", worth {worth:,.0f} independent ones" if len(group_sizes) < sum(group_sizes) else ""
    needed = cases_needed(policy)
    return (
        f"This set is too small ever to pass, unless the candidate beats the baseline: it has "
        f"{sum(group_sizes):,} cases{related}, and a margin of {policy.margin:g} needs {fewest:,} even if "
        f"both agree on every one{f' (about {needed:,} if they differ on a tenth)' if needed else ''}. "
        f"Add cases, or widen the policy's margin. {KNOWN_BUGS_HINT}"
    )
