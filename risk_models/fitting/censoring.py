"""Outcomes at a horizon, when some patients' follow-up ends before it."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


def outcome_at(horizon: float, months: Floats, event: Flags) -> tuple[Flags, Floats]:
    """Who had the event by the horizon, and each patient's inverse probability of censoring weight.

    A patient censored earlier has weight 0: she is not counted as event-free. Dropping her and no more would
    overstate the risk, since early events are never dropped; the weights pass her share to those who stayed.
    """
    happened = event & (months <= horizon)
    lost = ~event & (months < horizon)
    times, counts = np.unique(months[lost], return_counts=True)
    # At a tie, events come before censorings, as in Kaplan-Meier.
    at_risk = len(months) - np.searchsorted(np.sort(months), times, side="right") + counts
    followed = np.concatenate([[1.0], np.cumprod(1 - counts / at_risk)])
    chance = followed[np.searchsorted(times, np.minimum(months, horizon), side="left")]
    return happened, np.divide(1, chance, out=np.zeros(len(months)), where=~lost)
