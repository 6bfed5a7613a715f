"""From a hook call to the cards that answer it, each on record before it is returned."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

import msgspec
from sqlalchemy import Connection
from starlette.exceptions import HTTPException

from cards import assess
from cards.engine.assessment import Assessment
from cards.engine.concerns import BY_FEEDBACK, Feedback
from cards.engine.pathway import models_of
from cards.views.card import Card, cards_for, is_for_a_card
from cards.views.describing import link_label
from cards.views.worklist import Reading, reading
from cds_service.ehr.client import FhirClient
from cds_service.ehr.identities import CLINICIANS
from cds_service.ehr.merged_records import Fetched
from cds_service.ehr.records import RecordReader
from cds_service.hooks.request import Call
from cds_service.logs import log
from cds_service.site.addresses import is_loopback, same_base
from cds_service.site.settings import EhrSettings
from cds_service.store import answers
from cds_service.store.cards import new_uuids, record_cards
from cds_service.store.database import StoreDown
from cds_service.store.feedback import Standing, standing
from cds_service.store.followed import is_followed
from cds_service.store.worklist.updates import update
from cds_service.web import metrics
from cds_service.web.app_context import app_context, with_relevant_drafts
from cds_service.web.service import Service
from fhir_mappings.chart.chart import Chart
from fhir_mappings.chart.first_look import first_searches, has_nothing_to_assess
from fhir_mappings.chart.ownership import NoPatient, own_ids
from fhir_mappings.chart.record import Record
from fhir_mappings.chart.searches import TYPES, Search, searches
from fhir_mappings.fhir.decode import Page
from fhir_mappings.fhir.resources import Resource

T = TypeVar("T")

_FETCHING_SHARE = 0.9  # of a hook's time. The rest is for scoring and recording
_FIRST_LOOK_SHARE = 0.25  # after this, the other searches start without waiting for the first three
_MANY_RESOURCES = 5000


async def _compute(record: Record, work: Callable[[], T]) -> T:
    """Work on a very large chart leaves the event loop, so that other calls go on."""
    large = len(record.resources) + len(record.drafts) > _MANY_RESOURCES
    return await asyncio.to_thread(work) if large else work()


async def _prefetched(call: Call, wanted: Sequence[Search]) -> dict[str, Page]:
    return (
        await asyncio.to_thread(call.prefetch.pages, wanted) if call.is_large else call.prefetch.pages(wanted)
    )


def _held(
    connection: Connection, ehr: str, patients: Sequence[str], user: str, now: datetime
) -> tuple[list[Resource], Standing]:
    """Her stored answers and the feedback on her concerns, in one trip to the store."""
    return answers.of_patient(connection, ehr, patients), standing(connection, ehr, patients, user, now)


class Adviser:
    """Answers one EHR's calls."""

    def __init__(self, service: Service, ehr: EhrSettings) -> None:
        self.service = service
        self.ehr = ehr
        self.site = service.sites[ehr.id]
        self._order_codes = {key: (order.system, order.code) for key, order in ehr.order_codes.items()}

    async def advise(self, call: Call, service_id: str, started: float, notes: dict[str, Any]) -> list[bytes]:
        """The cards to return, as JSON. `notes` go to the log."""
        if not call.user.startswith(CLINICIANS) or (
            call.hook != "patient-view" and not call.drafts.resources
        ):
            return []
        began, models = self.service.now(), models_of(service_id)
        chart_of = partial(self.site.chart, as_of=self.service.today(self.ehr))
        if (record := await self._read(call, chart_of, started, notes)) is None:
            notes |= {"cards": 0, "short_cut": True}
            return []
        held = partial(_held, ehr=self.ehr.id, patients=own_ids(record), user=call.user, now=began)
        stored, feedback = await self.service.store.look_up(held)
        record.resources += stored
        try:
            chart = await _compute(record, partial(chart_of, record))
        except NoPatient:
            if self.site.silent.issuperset(models):
                return []
            raise HTTPException(
                412, "The Patient in context.patientId was neither prefetched nor readable."
            ) from None
        except RecursionError:
            raise HTTPException(400, "A resource is nested too deeply.") from None

        assessments, cards = await _compute(record, partial(self._assess, chart, models, call.hook, feedback))
        listing = partial(
            self._for_worklist, record, chart, models, began, assessments, feedback.for_everyone
        )
        found = await _compute(record, listing)
        record = with_relevant_drafts(record, chart)
        rows = [self._row(card, record) for card in cards]
        await self._record(call, service_id, rows, found)
        self._count_answered(assessments, call.hook, feedback.put_aside)
        shown = [row["body"].encode() for row in rows if not row["silent"]]
        notes["cards"] = len(shown)
        if not shown:
            unread = {kind for one in assessments if one.model not in self.site.silent for kind in one.unread}
            if unread:
                raise HTTPException(
                    412,
                    f"No advice is possible, since {', '.join(sorted(unread))} could not be read in full.",
                )
        return shown

    async def _read(
        self, call: Call, chart_of: Callable[[Record], Chart], started: float, notes: dict[str, Any]
    ) -> Record | None:
        """None if a first look shows that there is nothing to assess."""
        seconds, codes = self.service.settings.limits.hook_seconds, self.site.codes
        deadline = started + seconds * _FETCHING_SHARE
        base = (call.fhir_server or "").rstrip("/") if self.service.dev else self.ehr.fhir_base
        client = self._client(call, deadline, notes)
        reader = RecordReader(client, call.patient, codes, searches(codes), call.drafts, call.selected, base)
        with closing(reader):
            if await self._is_nobodys_concern(call, reader, chart_of, seconds * _FIRST_LOOK_SHARE):
                return None
            prefetched = await _prefetched(call, reader.searches)
            fetched = await reader.read(prefetched, refused=call.documents_refused, deadline=deadline)
        fetched.record.complete -= call.filtered
        self._note_gaps(fetched, notes)
        return fetched.record

    async def _is_nobodys_concern(
        self, call: Call, reader: RecordReader, chart_of: Callable[[Record], Chart], seconds: float
    ) -> bool:
        """Whether her diagnoses and questionnaires show that the rest of her chart need not be read."""
        first = first_searches(self.site.codes)
        record = await reader.first_look(first, await _prefetched(call, first), seconds)
        if record is None:
            return False
        record.complete -= call.filtered
        if not await _compute(record, partial(has_nothing_to_assess, record, self.site.codes, chart_of)):
            return False
        return not await self.service.store.look_up(
            partial(is_followed, ehr=self.ehr.id, patient=call.patient)
        )

    def _client(self, call: Call, deadline: float, notes: dict[str, Any]) -> FhirClient | None:
        """Only for this EHR's own server: its token and its patients' ids go nowhere else."""
        if self.ehr.prefetch_only or not call.fhir_server:
            return None
        dev, limits = self.service.dev, self.service.settings.limits
        if not (is_loopback(call.fhir_server) if dev else same_base(call.fhir_server, self.ehr.fhir_base)):
            notes["fhir"] = [f"not called: fhirServer is not {'localhost' if dev else 'the fhir_base'}"]
            return None
        base = call.fhir_server if dev else self.ehr.fhir_base
        return FhirClient(self.service.pools[self.ehr.id], base, call.token, limits, deadline=deadline)

    def _note_gaps(self, fetched: Fetched, notes: dict[str, Any]) -> None:
        record = fetched.record
        if incomplete := [kind for kind in TYPES if kind not in record.complete]:
            notes["incomplete"] = incomplete
            for kind in incomplete:
                metrics.INCOMPLETE.labels(self.ehr.id, kind).inc()
        if record.broken:
            notes["malformed_resources"] = len(record.broken)
        if fetched.failures:
            notes["fhir"] = sorted({str(failure) for failure in fetched.failures})
        if fetched.text_failures:
            notes["documents"] = sorted(fetched.text_failures)

    def _assess(
        self, chart: Chart, models: list[str], hook: str, feedback: Standing
    ) -> tuple[list[Assessment], list[Card]]:
        assessments = assess(chart, self.site.options, models, feedback.for_everyone)
        cards = cards_for(chart, assessments, hook, self._order_codes)
        return assessments, [card for card in cards if card.concern.fingerprint not in feedback.put_aside]

    def _for_worklist(
        self,
        record: Record,
        chart: Chart,
        models: list[str],
        began: datetime,
        assessments: list[Assessment],
        feedback: Feedback,
    ) -> Reading | None:
        """An order that may never be signed must neither raise a row nor close one."""
        if not self.ehr.has_worklist:
            return None
        if record.drafts and with_relevant_drafts(record, chart).drafts:
            # Only a warning sign or safety check is worth assessing the chart a second time.
            if not any(concern.safety for each in assessments for concern in each.open_concerns):
                return None
            chart = self.site.chart(replace(record, drafts=(), selected=None), chart.as_of)
            assessments = assess(chart, self.site.options, models, feedback)
        return reading(chart, assessments, self.site.silent, began)

    async def _record(
        self, call: Call, service_id: str, rows: list[dict[str, Any]], found: Reading | None
    ) -> None:
        """Record the cards, and bring her rows on the worklist up to date, in one transaction."""
        if not rows and not found:
            return
        now = self.service.now()
        shared = {
            "created_at": now,
            "ehr": self.ehr.id,
            "patient": call.patient,
            "user_id": call.user,
            "service": service_id,
            "hook": call.hook,
            "hook_instance": call.instance,
        }

        # It must not refer to the call, or the store's thread would keep her whole chart and then free it.
        def work(connection: Connection) -> None:
            record_cards(connection, shared, rows)
            if found:
                update(connection, self.ehr.id, [found], "hook", now)

        try:
            await self.service.store.run(work)
        except StoreDown as error:
            if rows:
                raise
            # There is no card to put on record, and the next reading of her chart will update her rows.
            log("worklist-not-updated", logging.ERROR, ehr=self.ehr.id, reason=str(error))
        for row in rows:
            fate = "silent" if row["silent"] else "shown"
            metrics.CARDS.labels(self.ehr.id, row["model"], row["recommendation"], fate).inc()

    def _count_answered(self, assessments: list[Assessment], hook: str, put_aside: frozenset[str]) -> None:
        for assessment in assessments:
            for concern in assessment.concerns:
                answered = concern.addressed_by == BY_FEEDBACK or concern.fingerprint in put_aside
                if answered and is_for_a_card(concern, hook):
                    metrics.CARDS.labels(
                        self.ehr.id, assessment.model, concern.recommendation, "answered"
                    ).inc()

    def _row(self, card: Card, record: Record) -> dict[str, Any]:
        assessment, uuids = card.assessment, new_uuids()
        body = {"uuid": next(uuids), **card.body}
        if "suggestions" in body:
            body["suggestions"] = [{"uuid": next(uuids), **one} for one in body["suggestions"]]
        if self.ehr.smart:
            link = {
                "label": link_label(assessment),
                "url": f"{self.service.public_url}/smart/launch",
                "type": "smart",
                "appContext": app_context(assessment, record),
            }
            body["links"] = [link, *body.get("links", ())]
        return {
            "uuid": body["uuid"],
            "model": assessment.model,
            "model_version": assessment.model_version,
            "recommendation": card.concern.recommendation,
            "assessment_key": assessment.key.replace("\0", ""),  # PostgreSQL's text cannot hold a NUL
            "fingerprint": card.concern.fingerprint,
            "concern": msgspec.json.encode(card.concern).decode(),
            "assessment": msgspec.json.encode(assessment).decode(),
            "body": msgspec.json.encode(body).decode(),
            "silent": assessment.model in self.site.silent,
        }
