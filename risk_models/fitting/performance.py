"""How well predictions match outcomes. Every figure is weighted for censoring, and intervals are 95%."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit
from sklearn.metrics import roc_curve
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.stats.proportion import proportion_confint

from risk_models.fitting.censoring import Flags, Floats
from risk_models.fitting.refusals import EVENTS_TO_MEASURE

Ints = NDArray[np.intp]
Figures = dict[str, Any]
Z = 1.959963984540054


@dataclass(frozen=True)
class Cases:
    patient: Ints  # a patient may have several cases: two tumours, or two visits
    happened: Flags
    weight: Floats
    score: Floats
    flagged: Flags
    is_risk: bool = True  # whether the score is a probability, or only a ranking

    def where(self, chosen: Flags) -> "Cases":
        columns = self.patient, self.happened, self.weight, self.score, self.flagged
        patient, happened, weight, score, flagged = (column[chosen] for column in columns)
        return Cases(patient, happened, weight, score, flagged, self.is_risk)  # type: ignore[arg-type]

    @property
    def events(self) -> tuple[int, int]:
        """How many patients are known to have had the outcome, and not to have had it."""
        return count_events(self.patient, self.happened, self.weight)


def count_events(patient: Ints, happened: Flags, weight: Floats) -> tuple[int, int]:
    return len(np.unique(patient[happened])), len(np.unique(patient[~happened & (weight > 0)]))


def estimate(value: float, error: float) -> dict[str, float]:
    return {"value": float(value), "low": float(value - Z * error), "high": float(value + Z * error)}


def clustered_errors(influence: Floats, patient: Ints) -> Floats:
    """Standard errors from each row's influence on each estimate, with a patient's rows taken together."""
    return np.array([np.linalg.norm(np.bincount(patient, column)) for column in influence.T])


def logistic_regression(
    design: Floats, happened: Flags, weight: Floats, patient: Ints, offset: Floats | None = None
) -> tuple[Floats, Floats]:
    """Coefficients and their robust errors. Under separation they run away, which callers look for."""
    with warnings.catch_warnings(action="ignore"):
        fit = GLM(happened.astype(float), design, Binomial(), offset, var_weights=weight).fit(tol=1e-10)
        residual = weight * (happened - fit.mu)
    influence = (design * residual[:, None]) @ fit.normalized_cov_params
    errors = clustered_errors(influence, patient)
    # A sandwich shrinks to nothing under separation, where the model's own error explodes.
    naive = np.sqrt(np.abs(np.diag(fit.normalized_cov_params)))
    return fit.params, np.where(naive > 100 * errors, naive, errors)


def auc(cases: Cases) -> dict[str, float]:
    """With DeLong's interval, taken on the logit scale."""
    levels, rank = np.unique(cases.score, return_inverse=True)
    with_event, without = (
        np.bincount(rank, cases.weight * group, len(levels)) for group in (cases.happened, ~cases.happened)
    )
    controls_below = (np.cumsum(without) - without / 2) / without.sum()
    events_above = 1 - (np.cumsum(with_event) - with_event / 2) / with_event.sum()
    value = float(with_event @ controls_below / with_event.sum())
    if not 1e-9 < value < 1 - 1e-9:
        return estimate(round(value), 0)
    influence = cases.weight * np.where(
        cases.happened,
        (controls_below[rank] - value) / with_event.sum(),
        (events_above[rank] - value) / without.sum(),
    )
    error = clustered_errors(influence[:, None], cases.patient)[0] / (value * (1 - value))
    return {key: float(expit(end)) for key, end in estimate(logit(value), error).items()}


def youden_threshold(score: Floats, happened: Flags, weight: Floats) -> float:
    """Midway between two scores: patients share scores, and rounding must not decide a tie with the cut."""
    false_positive, true_positive, cuts = roc_curve(happened, score, sample_weight=weight)
    lowest_flagged = cuts[1:][np.argmax((true_positive - false_positive)[1:])]
    below = score[score < lowest_flagged - 1e-12]
    return float((lowest_flagged + below.max()) / 2 if len(below) else lowest_flagged)


def _share(of: Flags, among: Flags, weight: Floats) -> dict[str, float] | None:
    """With Wilson's interval, on the effective sample size."""
    weight = weight[among]
    if not weight.any():
        return None
    value, size = float(np.average(of[among], weights=weight)), weight.sum() ** 2 / (weight @ weight)
    low, high = proportion_confint(value * size, size, method="wilson")
    return {"value": value, "low": min(float(low), value), "high": max(float(high), value)}


def _calibration(cases: Cases) -> Figures:
    """The slope of the outcome's logit on the predicted logit; and the intercept, with the slope at 1."""
    predicted, ones = logit(np.clip(cases.score, 1e-9, 1 - 1e-9)), np.ones((len(cases.score), 1))
    outcome = cases.happened, cases.weight, cases.patient
    intercept, intercept_error = logistic_regression(ones, *outcome, offset=predicted)
    slope, slope_error = logistic_regression(np.column_stack([ones, predicted]), *outcome)
    estimable = np.ptp(predicted) > 1e-9 and slope_error[1] < 100
    return {
        "calibration_intercept": estimate(intercept[0], intercept_error[0]),
        "calibration_slope": estimate(slope[1], slope_error[1]) if estimable else None,
    }


def measure(cases: Cases) -> Figures:
    """The counts, and every figure that they are large enough for."""
    known = cases.where(cases.weight > 0)
    happened, flagged, weight = known.happened, known.flagged, known.weight
    figures: Figures = {
        "cases": len(cases.score),
        "events": int(happened.sum()),
        "censored": len(cases.score) - len(known.score),
    }
    if min(known.events) < EVENTS_TO_MEASURE:
        return figures
    everyone = np.ones_like(happened)
    figures |= {
        "observed": _share(happened, everyone, weight),
        "auc": auc(known),
        "flagged": float(cases.flagged.mean()),
        "accuracy": _share(flagged == happened, everyone, weight),
        "sensitivity": _share(flagged, happened, weight),
        "specificity": _share(~flagged, ~happened, weight),
        "ppv": _share(happened, flagged, weight),
        "npv": _share(~happened, ~flagged, weight),
    }
    if cases.is_risk:
        figures["predicted"] = float(np.average(known.score, weights=weight))
        figures["brier"] = float(np.average((happened - known.score) ** 2, weights=weight))
        figures |= _calibration(known)
    return figures


def curves(cases: Cases, threshold: float | None) -> Figures:
    """The points of the ROC, calibration and decision curves."""
    cases = cases.where(cases.weight > 0)
    if min(cases.events) < EVENTS_TO_MEASURE:
        return {}
    happened, weight, score = cases.happened, cases.weight, cases.score
    false_positive, true_positive, _ = roc_curve(happened, score, sample_weight=weight)
    kept = np.unique(np.linspace(0, len(true_positive) - 1, 200).round().astype(int))
    observed = float(np.average(happened, weights=weight))

    def net_benefit(treated: Flags, cut: float) -> float:
        return float(np.average(treated * np.where(happened, 1, -cut / (1 - cut)), weights=weight))

    # Without a probability the model offers one decision, whatever the reader's threshold.
    top = min(90, round(100 * max(0.3, 2.5 * observed, 2 * (threshold or 0))))
    points: Figures = {
        "roc": np.column_stack([false_positive, true_positive])[kept].round(4).tolist(),
        "decision_curve": [
            {
                "threshold": cut,
                "model": net_benefit(score >= cut if cases.is_risk else cases.flagged, cut),
                "everyone": observed - (1 - observed) * cut / (1 - cut),
            }
            for cut in (percent / 100 for percent in range(1, top + 1))
        ],
    }
    if cases.is_risk:
        groups = min(10, max(3, min(cases.events) // EVENTS_TO_MEASURE))
        group = np.searchsorted(np.quantile(score, np.arange(1, groups) / groups), score)
        points["calibration_curve"] = [
            {
                "cases": int(among.sum()),
                "predicted": float(np.average(score[among], weights=weight[among])),
                "observed": _share(happened, among, weight),
            }
            for among in (group == number for number in np.unique(group))
        ]
    return points
