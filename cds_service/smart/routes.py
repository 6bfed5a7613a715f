"""The app's addresses. Only the empty shell is fetched by GET; all else needs the session's bearer handle."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from cards.resources import risk_assessment
from cds_service.hooks import bodies
from cds_service.middleware import NOTES, json_response
from cds_service.smart import forms, launch, problems
from cds_service.smart.pages import Pages
from cds_service.smart.problems import Problem
from cds_service.smart.rendering import headers, render
from cds_service.smart.saving import save_once
from cds_service.smart.session import Session
from cds_service.smart.vault import digest
from cds_service.store.database import StoreDown
from fhir_mappings import questionnaires

T = TypeVar("T")
Endpoint = Callable[[Request], Awaitable[Response]]

ANSWERS_SYSTEM = "urn:onco-cds:questionnaire-response"


class Ask(msgspec.Struct, forbid_unknown_fields=True):
    """What the page's script may send. It names no patient: that comes from the session alone."""

    page: str = ""
    reread: bool = False
    changes: dict[str, str] = {}
    answers: dict[str, str] = {}
    submission: str = ""


async def _launch(request: Request) -> Response:
    service, query = request.app.state.service, request.query_params
    ehrs, iss = launch.connected(service), query.get("iss")
    if iss is None:
        if "launch" in query or not ehrs:
            raise problems.unknown_ehr()
        if len(ehrs) > 1:
            return render(request, "shell.html", {"step": "choose", "ehrs": ehrs})
        iss = ehrs[0].fhir_base
    started = await launch.start(service, iss, query.get("launch", ""))
    return render(request, "shell.html", {"step": "launch", "started": started})


async def _callback(request: Request) -> Response:
    return render(request, "shell.html", {"step": "callback"})


async def _app(request: Request) -> Response:
    return render(request, "shell.html", {"step": "app"})


async def _session(request: Request) -> Response:
    session = await launch.finish(request.app.state.service, await _body(request, launch.Callback))
    request.scope[NOTES]["ehr"] = session.ehr.id
    page = session.grant.context.pathway if session.practitioner else ""
    return json_response({"session": session.handle, "page": page}, headers=headers(request))


async def _page(request: Request) -> Response:
    ask, pages = await _opened(request)
    return render(request, *pages.open(ask.page))


async def _what_if(request: Request) -> Response:
    ask, pages = await _opened(request)
    return render(request, *pages.what_if(ask.page, ask.changes))


async def _answers(request: Request) -> Response:
    ask, pages = await _opened(request)
    session, sheet = pages.session, pages.sheet(ask.page)
    grant, answers = session.grant, forms.read_answers(sheet, ask.answers)
    authored = session.service.now().astimezone(session.site.zone)
    try:
        resource = questionnaires.response(sheet.form.name, grant.patient, answers, authored, grant.user)
    except ValueError as error:
        raise problems.invalid(str(error)) from None
    value = digest((grant.patient, sheet.key, ask.submission, repr(sorted(answers.items()))))[:32]
    resource["identifier"] = {"system": ANSWERS_SYSTEM, "value": value}
    await save_once(session, resource, resource["identifier"])

    warnings = [each for each in sheet.questions if each.warning and answers.get(each.link_id) is True]
    if session.practitioner:
        try:
            pages = Pages(session, *await session.chart(reread=True))
        except Problem:
            # The answers are in the chart. What we hold of it is now out of date, and must not be shown.
            await session.forget_chart()
            return render(request, "problem.html", {"problem": problems.saved_unread(), "warnings": warnings})
    return render(request, *pages.open(pages.after_saving(sheet, answers), saved=sheet, warnings=warnings))


async def _risk_assessment(request: Request) -> Response:
    ask, pages = await _opened(request)
    resource = risk_assessment(pages.chart, pages.assessment(ask.page))
    resource["performer"] = {"reference": pages.session.grant.user}
    await save_once(pages.session, resource, resource["identifier"][0])
    return render(request, "saved.html", {})


async def _opened(request: Request) -> tuple[Ask, Pages]:
    handle = request.headers.get("authorization", "").removeprefix("Bearer ")
    session = await Session.resume(request.app.state.service, handle)
    request.scope[NOTES]["ehr"] = session.ehr.id
    ask = await _body(request, Ask)
    return ask, Pages(session, *await session.chart(reread=ask.reread))


async def _body(request: Request, kind: type[T]) -> T:
    try:
        async with asyncio.timeout(bodies.UPLOAD_SECONDS):
            return msgspec.json.decode(await request.body(), type=kind)
    except (TimeoutError, msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise problems.unreadable_request() from None


class _Assets(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["cache-control"] = "no-cache"  # or an upgrade's pages could meet the old script
        return response


def _route(method: str, name: str, endpoint: Endpoint) -> Route:
    async def answer(request: Request) -> Response:
        try:
            return await endpoint(request)
        except (Problem, StoreDown) as error:
            problem = error if isinstance(error, Problem) else problems.store_down()
            request.scope[NOTES]["reason"] = problem.title
            template = "shell.html" if method == "GET" else "problem.html"
            return render(request, template, {"step": "problem", "problem": problem}, problem.status)

    return Route(f"/smart/{name}", answer, methods=[method])


ROUTES: list[BaseRoute] = [
    _route("GET", "launch", _launch),
    _route("GET", "callback", _callback),
    _route("GET", "app", _app),
    _route("POST", "session", _session),
    _route("POST", "page", _page),
    _route("POST", "what-if", _what_if),
    _route("POST", "answers", _answers),
    _route("POST", "risk-assessment", _risk_assessment),
    Mount("/smart/static", _Assets(directory=Path(__file__).parent / "static")),
]
