"""The uncertainty of a rate."""

import math

from bisector.records.symptom import Tally

Z_95 = 1.959964


def interval(tally: Tally) -> tuple[float, float]:
    """Wilson's 95% interval, which stays honest at rates near 0 and 1."""
    if not tally.total:
        return 0.0, 1.0
    rate, weight = tally.rate, Z_95**2 / tally.total
    centre = (rate + weight / 2) / (1 + weight)
    half = math.sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    return (centre - half if tally.shown else 0.0), (centre + half if rate < 1 else 1.0)
