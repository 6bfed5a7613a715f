"""Drawing a page: its template, the urgent rows that every page carries, and the record of who saw it."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection
from starlette.responses import HTMLResponse, RedirectResponse

from cards.engine.concerns import digest
from cds_service.console import counted
from cds_service.files.templates import templates_of
from cds_service.store.worklist import audit, events, runs
from cds_service.store.worklist.actions import OUTCOMES
from cds_service.store.worklist.changes import CLOSINGS
from cds_service.store.worklist.listing import Listing, Pinned
from cds_service.store.worklist.rows import Row
from cds_service.web.pages import page_headers, page_route
from cds_service.web.problems import Problem
from cds_service.worklist import wording
from cds_service.worklist.freshness import Freshness, freshness
from cds_service.worklist.reaching import mail_warning
from cds_service.worklist.session import BACKGROUND, Nurse, base_path

T = TypeVar("T")

HEADERS = page_headers(form_action="'self'")

templates = templates_of("cds_service.worklist", "cds_service.forms")
templates.globals.update(wording=wording, counted=counted, OUTCOMES=OUTCOMES, CLOSINGS=CLOSINGS)


@dataclass(frozen=True, slots=True)
class Frame:
    """What every page shows around its own content."""

    stamp: str  # changes when the page should be drawn again
    freshness: Freshness
    same_day: Pinned
    reports: Pinned  # warning signs that are not same-day, and that nobody has called about

    @property
    def pinned(self) -> list[Row]:
        return [*self.same_day.rows, *self.reports.rows]


async def read(nurse: Nurse, work: Callable[[Listing], T]) -> T:
    """Run queries off the event loop, and apart from the writer that hook calls wait for."""

    def reading() -> T:
        with nurse.service.store.reading() as connection:
            return work(Listing(connection, nurse.ehr.id, nurse.site.silent, nurse.today))

    return await asyncio.to_thread(reading)


def stamp_of(nurse: Nurse, listing: Listing) -> tuple[str, Freshness]:
    connection, ehr = listing.connection, nurse.ehr
    fresh = freshness(runs.recent(connection, ehr.id), nurse.now, ehr.worklist.stale_hours)
    fresh.mail = mail_warning(nurse, connection)
    return digest(events.latest(connection, ehr.id), listing.today, fresh, nurse.csrf), fresh


def frame_of(nurse: Nurse, listing: Listing) -> Frame:
    """Call it before reading the page's own rows, so that no change can fall between them and the stamp."""
    return Frame(*stamp_of(nurse, listing), listing.same_day(), listing.new_reports())


def plain(request: Request, template: str, values: dict[str, Any], status: int = 200) -> HTMLResponse:
    """A page with no patient on it."""
    state = request.app.state
    shared = {"base": base_path(state.service), "synthetic": state.synthetic}
    return HTMLResponse(templates.get_template(template).render(values | shared), status, HEADERS)


async def render(
    request: Request,
    nurse: Nurse,
    template: str,
    values: dict[str, Any],
    *,
    page: str,
    shown: Iterable[Row],
    frame: Frame | None = None,
    status: int = 200,
) -> HTMLResponse:
    """A page that extends layout.html. It is sent only once the view of the rows `shown` is on record."""
    frame = frame or await read(nurse, lambda listing: frame_of(nurse, listing))
    now, again = nurse.now, BACKGROUND in request.headers
    seen = {page: {row.patient for row in shown}} if page else {}
    if frame.pinned:
        seen["the urgent rows"] = {row.patient for row in frame.pinned}

    def record(store: Connection) -> None:
        for where, patients in seen.items():
            audit.record_view(store, nurse.ehr.id, nurse.user, where, patients, now, again=again)

    await nurse.service.store.run(record)
    shared = {"nurse": nurse, "frame": frame, "now": now, "today": now.date()}
    return plain(request, template, values | shared, status)


def redirect(request: Request, path: str = "") -> RedirectResponse:
    """`path` follows /worklist."""
    return RedirectResponse(base_path(request.app.state.service) + path, 303, HEADERS)


def _show_problem(request: Request, problem: Problem) -> Response:
    return plain(request, "problem.html", {"problem": problem}, problem.status)


def new_router() -> APIRouter:
    """Only the worklist's own pages call its routes, so the OpenAPI document leaves them out."""
    return APIRouter(prefix="/worklist", route_class=page_route(_show_problem), include_in_schema=False)
