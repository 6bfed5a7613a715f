"""A patient's addresses. Only an empty page is fetched by GET, so a mail scanner uses nothing up."""

import asyncio
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field, ValidationError
from sqlalchemy import Connection
from starlette.routing import Mount

from cds_service.files.templates import templates_of
from cds_service.forms.saving import keep_answers, response_to
from cds_service.forms.sheets import is_heard, to_ask_about
from cds_service.forms.thanks import thanks
from cds_service.outreach.invitations import PATH
from cds_service.patient import birth_dates, problems
from cds_service.signin.vault import Vault
from cds_service.site.settings import EhrSettings
from cds_service.store import answers, links, outbox
from cds_service.store.answers import Given
from cds_service.store.links import MOST_WRONG_TRIES, Link
from cds_service.store.worklist import events
from cds_service.web import bodies
from cds_service.web.middleware import NOTES
from cds_service.web.pages import Assets, page_headers, page_route
from cds_service.web.problems import Problem
from cds_service.web.service import Service, TheService
from fhir_mappings.facts.questionnaires import Form, forms

_VISIT = timedelta(hours=1)  # after which she gives her date of birth again
_MOST_SUBMISSIONS = 50  # through one link

_templates = templates_of("cds_service.patient", "cds_service.forms")


class Ask(BaseModel, extra="forbid", strict=True):
    """What the page's script may send. It names no patient: that comes from the link alone."""

    token: str = ""
    birth_date: str = ""
    visit: str = ""  # given in return for the right date of birth
    page: str = ""
    answers: dict[str, str] = Field({}, max_length=100)
    submission: str = ""
    despite_skipped: bool = False


def _render(template: str, status: int = 200, **values: Any) -> Response:
    return HTMLResponse(_templates.get_template(template).render(values), status, page_headers())


def _show_problem(request: Request, problem: Problem) -> Response:
    clinic = getattr(request.state, "clinic", None)  # none until the link says whose patient she is
    return _render("problem.html", problem.status, problem=problem, clinic=clinic)


router = APIRouter(
    prefix=PATH, route_class=page_route(_show_problem, for_staff=False), include_in_schema=False
)
assets = Mount(f"{PATH}/static", Assets("cds_service.patient"))


async def _ask(request: Request) -> Ask:
    try:
        async with asyncio.timeout(bodies.UPLOAD_SECONDS):
            return Ask.model_validate_json(await request.body())
    except (TimeoutError, ValidationError):
        raise problems.not_sent("The page could not be read. Please reload it and try again.") from None


TheAsk = Annotated[Ask, Depends(_ask)]


@dataclass(frozen=True, slots=True)
class Visit:
    """A link that works."""

    service: Service
    ehr: EhrSettings
    link: Link
    forms: dict[str, Form]

    @classmethod
    def of(cls, request: Request, service: Service, link: Link | None) -> "Visit":
        ehr = next((each for each in service.settings.ehr if link and each.id == link.ehr), None)
        if not link or not ehr:
            raise problems.no_link()
        request.scope[NOTES]["ehr"], request.state.clinic = ehr.id, ehr.patients
        if link.locked:
            raise problems.locked()
        silent = service.sites[ehr.id].silent
        heard = {name: forms()[name] for name in link.form_names if is_heard(forms()[name], silent)}
        if not (ehr.patients.links and heard and link.works(service.now())):
            raise problems.no_link()
        return cls(service, ehr, link, heard)

    async def page(self, name: str, handle: str = "") -> Response:
        """A form, or `sent:` and a form for what she last sent on it. Otherwise, the page that fits best."""
        sent = await self.service.store.run(partial(answers.of_link, link=self.link))
        if not name and len(self.forms) == 1:
            [name] = self.forms
            name = f"sent:{name}" if name in sent else name
        values: dict[str, Any] = {
            "clinic": self.ehr.patients,
            "forms": self.forms,
            "sent": sent,
            "visit": handle,
        }
        if name in self.forms:
            return _render("form.html", form=self.forms[name], submission=secrets.token_hex(16), **values)
        if name.startswith("sent:") and (given := sent.get(name.removeprefix("sent:"))):
            told = thanks(self.service.sites[self.ehr.id], self.ehr, given[-1])
            return _render("sent.html", thanks=told, **values)
        return _render("choose.html", **values)


async def _visit(request: Request, service: TheService, ask: TheAsk) -> Visit:
    link = await service.store.run(partial(links.by_token, token=ask.token))
    visit = Visit.of(request, service, link)
    if await Vault(service).get(("patient", ask.visit), str) != visit.link.id:
        raise problems.timed_out()
    return visit


TheVisit = Annotated[Visit, Depends(_visit)]


@router.get("/")
async def shell() -> Response:
    return _render("shell.html")


@router.post("/open")
async def open_link(request: Request, service: TheService, ask: TheAsk) -> Response:
    typed, now = birth_dates.readings(ask.birth_date), service.now()
    if not typed:
        raise problems.unreadable_date()

    def attempt(connection: Connection) -> tuple[Link | None, bool]:
        return links.try_birth_date(connection, ask.token, partial(birth_dates.is_among, found=typed), now)

    link, opened = await service.store.run(attempt)
    visit = Visit.of(request, service, link)
    if not opened:
        raise problems.wrong_date(MOST_WRONG_TRIES - visit.link.wrong_tries)
    handle = secrets.token_urlsafe(24)
    await Vault(service).put(("patient", handle), visit.link.id, datetime.now(UTC) + _VISIT)
    return await visit.page(ask.page, handle)


@router.post("/page")
async def open_page(ask: TheAsk, visit: TheVisit) -> Response:
    return await visit.page(ask.page)


@router.post("/send")
async def send_answers(ask: TheAsk, visit: TheVisit) -> Response:
    service, link = visit.service, visit.link
    if not (form := visit.forms.get(ask.page)):
        raise problems.not_sent("These questions are not part of your link.")
    given = Given(link.ehr, link.patient, "link", link=link.id)
    try:
        resource = response_to(service, given, form, ask.answers, ask.submission)
    except Problem as problem:
        raise problems.not_sent(problem.happened) from None
    if not ask.despite_skipped and (left := to_ask_about(resource)):
        return _render("skipped.html", 409, skipped=left)
    sent = await service.store.run(partial(answers.of_link, link=link))
    if sum(map(len, sent.values())) >= _MOST_SUBMISSIONS:
        raise problems.too_many()
    await keep_answers(service, visit.ehr, given, resource)
    sent.setdefault(form.name, []).append(resource)
    told = thanks(service.sites[link.ehr], visit.ehr, resource)
    return _render(
        "sent.html", thanks=told, clinic=visit.ehr.patients, forms=visit.forms, sent=sent, visit=""
    )


@router.post("/stop")
async def stop_email(service: TheService, ask: TheAsk) -> Response:
    """It needs no date of birth, since the email may have reached a stranger. An expired link will do."""
    now = service.now()

    def opt_out(connection: Connection) -> bool:
        events.take_turn(connection)
        if not (link := links.by_token(connection, ask.token)):
            return False
        mailed = outbox.of_patient(connection, link.ehr, [link.patient])
        address = next((each.recipient for each in mailed if each.about == link.id), "")
        if links.opt_out(connection, link.ehr, link.patient, address, now):
            text = "Asked for no more email"
            events.append(connection, events.event(link.ehr, link.patient, "opted-out", text, "patient", now))
        return True

    if not await service.store.run(opt_out):
        raise problems.no_link()
    return _render("stopped.html")
