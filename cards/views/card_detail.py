"""A card's detail, to be read in ten seconds: the reason, any figures, and then the sources."""

import re
from collections.abc import Iterator

from cards.engine.advice import ADVICE
from cards.engine.assessment import Assessment, Concern, Input
from cards.engine.pathway import PATHWAYS
from cards.engine.wording import in_sentence, source_text, value_text
from cards.views.describing import about, compared, shown_inputs, synthetic_warning
from fhir_mappings.facts.fact import FACTS
from fhir_mappings.readers.reading import quoted

_OUR_RULE = "our own rule, which no clinician has reviewed"
# The app has the method's name and the version.
_ESTIMATES = {
    "exact": "the estimate is the published model of",
    "reconstructed": "the estimate is rebuilt from the figures of",
    "refitted": "the estimate is refitted on public cohorts, by the method of",
    "site-fitted": "the estimate is this site's own fit, after",
}
# What Markdown or an autolinker would act on, in the middle of a line.
_MARKUP = re.compile(r"[\\`*_\[\]<>|#~&!@$]|:(?=/)|(?<=www)\.", re.I)


def is_from_the_model(assessment: Assessment, concern: Concern) -> bool:
    """Otherwise a rule raised it, and neither the model's figures nor its paper belong on the card."""
    has_estimate = assessment.risk_high is not None or assessment.evidence == "refitted"
    return has_estimate and concern.rests_on is None and not ADVICE[concern.recommendation].by_rule


def detail(assessment: Assessment, concern: Concern) -> str:
    modelled = is_from_the_model(assessment, concern)
    comparison = compared(assessment) if modelled else None
    warning = synthetic_warning(assessment) if modelled else ""
    parts = (
        _plain(concern.reason),
        _plain(" ".join(filter(None, comparison.sentences))) if comparison and comparison.on_card else "",
        f"**{warning}**" if warning else "",
        _plain(" ".join(assessment.notes)),
        *_inputs(assessment, concern, modelled),
        f"Evidence: {_evidence(assessment, concern, modelled)}.",
    )
    return "\n\n".join(filter(None, parts))


def _evidence(assessment: Assessment, concern: Concern, modelled: bool) -> str:
    if modelled:
        model = about(assessment)
        return f"{_ESTIMATES[assessment.evidence]} {_link(model.citation, model.url)}"
    if PATHWAYS[assessment.model].questions and (source := compared(assessment).source):
        return f"published criteria. {_link(*source)}"
    return _plain(ADVICE[concern.recommendation].evidence) or _OUR_RULE


def _link(citation: str, url: str | None) -> str:
    return f"[{citation}]({url})" if url else citation


def _inputs(assessment: Assessment, concern: Concern, modelled: bool) -> Iterator[str]:
    known, missing = (
        {name: each for name, each in given.items() if concern.rests_on is None or name in concern.rests_on}
        for given in shown_inputs(assessment)
    )
    if known:
        yield "From the chart:"
        yield "\n".join(_row(name, given) for name, given in known.items())
    outside = [name for name in missing if name in PATHWAYS[assessment.model].not_scored]
    by_note: dict[str, list[str]] = {}
    for name, given in missing.items():
        if name not in outside:
            by_note.setdefault(_with_quote(given.note or "", given), []).append(
                in_sentence(FACTS[name].label)
            )
    if by_note:
        gaps = (
            ", ".join(labels) + (f" ({_plain(note)})" if note else "") for note, labels in by_note.items()
        )
        ranged = " The range allows for this." if modelled and assessment.status == "range" else ""
        yield f"**Not known:** {'; '.join(gaps)}.{ranged}"
    reassures = ADVICE[concern.recommendation].reassures
    if outside and reassures:
        unchecked = ", ".join(in_sentence(FACTS[name].label) for name in outside)
        yield f"**Not recorded, and not in the estimates:** {unchecked}."
    if assessment.unread_reports and (reassures or any(FACTS[name].cancers for name in missing)):
        yield f"**A pathology report could not be read:** {_plain(' '.join(dict.fromkeys(assessment.unread_reports)))}"


def _row(name: str, given: Input) -> str:
    source = _with_quote(source_text(name, given), given)
    return f"- {FACTS[name].label}: **{value_text(name, given)}**" + (
        f" ({_plain(source)})" if source else ""
    )


def _with_quote(text: str, given: Input) -> str:
    return ": ".join(
        filter(None, (text, quoted(given.quote) if given.origin == "text" and given.quote else ""))
    )


def _plain(text: str) -> str:
    """Text that may quote the chart, kept from acting as Markdown or HTML."""
    return _MARKUP.sub(lambda mark: f"\\{mark[0]}", text)
