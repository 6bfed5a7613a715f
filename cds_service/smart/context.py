"""A card's `appContext`: which pathway to open, and the unsigned orders that the FHIR server does not hold."""

from typing import TYPE_CHECKING

import msgspec

from cards.assessment import Assessment
from fhir_mappings.resources import Resource

if TYPE_CHECKING:
    from fhir_mappings.record import Record

_MAX_LENGTH = 1 << 18


class Context(msgspec.Struct, omit_defaults=True):
    pathway: str = ""  # an Assessment.key, or a model id
    drafts: list[Resource] = []
    selected: list[str] | None = None


def app_context(assessment: Assessment, record: "Record") -> str:
    context = Context(assessment.key)
    if assessment.drafted:
        context.drafts = list(record.drafts)
        context.selected = None if record.selected is None else sorted(record.selected)
    return msgspec.json.encode(context).decode()


def read_context(text: str | None) -> Context:
    """A site's own menu entry may send a bare model id, or anything at all."""
    if not text or len(text) > _MAX_LENGTH:
        return Context()
    try:
        return msgspec.json.decode(text, type=Context)
    except (msgspec.DecodeError, RecursionError):
        return Context(text[:200])
