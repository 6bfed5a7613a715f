"""The app's addresses. Only the empty shell is fetched by GET; all else needs the session's bearer handle."""

import asyncio
from typing import Annotated, TypeVar

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from pydantic import BaseModel, Field, ValidationError
from starlette.responses import RedirectResponse
from starlette.routing import Mount

from cards.engine.case import Case
from cards.views.describing import outcome_text
from cds_service.forms.saving import keep_answers, response_to
from cds_service.forms.sheets import Sheet, to_ask_about, warning_signs
from cds_service.forms.thanks import thanks
from cds_service.forms.typed import read_answers
from cds_service.signin import launch
from cds_service.signin.vault import digest
from cds_service.smart import results
from cds_service.smart.arms import checks
from cds_service.smart.arms.page import SHEET as ARM_SHEET
from cds_service.smart.arms.typed import read_entry
from cds_service.smart.launch import open_chart
from cds_service.smart.pages import Pages
from cds_service.smart.rendering import headers, render
from cds_service.smart.saving import copy_answers, is_copied, save_once
from cds_service.smart.session import Session
from cds_service.web import bodies, problems
from cds_service.web.middleware import NOTES
from cds_service.web.pages import Assets, page_route
from cds_service.web.problems import Problem
from cds_service.web.responses import JsonResponse
from cds_service.web.service import TheService
from fhir_mappings.facts import arm_form, questionnaires
from fhir_mappings.facts.questionnaires import Question
from fhir_mappings.fhir.stored import ANSWERS_SYSTEM

Model = TypeVar("Model", bound=BaseModel)


class Ask(BaseModel, extra="forbid", strict=True):
    """What the page's script may send. It names no patient: that comes from the session alone."""

    page: str = ""
    reread: bool = False
    launched: bool = False  # this is the first page after the launch
    changes: dict[str, str] = {}
    answers: dict[str, str] = {}
    withdraw: list[str] = Field([], fail_fast=True)  # pathology questions whose saved answers are to go
    submission: str = ""
    despite_skipped: bool = False
    confirmed: str = ""  # the token of the cautions that the clinician has accepted
    shown: str = ""  # the fingerprint of the result on the screen
    seen: str = ""  # the fingerprint of the reports beside the pathology form
    saved: dict[str, str] = {}  # the saved answer that the form showed for each question
    as_read: list[str] = Field(
        [], fail_fast=True
    )  # the answers that the form offered from text, and were kept


def _show_problem(request: Request, problem: Problem) -> Response:
    template = "problem.html" if request.method == "POST" else "shell.html"
    return render(request, template, {"step": "problem", "problem": problem}, problem.status)


# Only the app's own script calls these routes, so the OpenAPI document leaves them out.
router = APIRouter(prefix="/smart", route_class=page_route(_show_problem), include_in_schema=False)
assets = Mount("/smart/static", Assets("cds_service.smart"))


async def _body(request: Request, model: type[Model]) -> Model:
    """As a route's parameter, a body would be read before the session was checked, and with no time limit."""
    try:
        async with asyncio.timeout(bodies.UPLOAD_SECONDS):
            return model.model_validate_json(await request.body())
    except (TimeoutError, ValidationError):
        raise problems.unreadable_request() from None


async def _session(
    request: Request, service: TheService, authorization: Annotated[str, Header()] = ""
) -> Session:
    session = await Session.resume(service, authorization.removeprefix("Bearer "))
    request.scope[NOTES]["ehr"] = session.ehr.id
    return session


TheSession = Annotated[Session, Depends(_session)]


async def _ask(request: Request, _: TheSession) -> Ask:
    return await _body(request, Ask)


TheAsk = Annotated[Ask, Depends(_ask)]


async def _pages(session: TheSession, ask: TheAsk) -> Pages:
    return Pages(session, *await session.chart(reread=ask.reread))


ThePages = Annotated[Pages, Depends(_pages)]


@router.get("/launch")
async def start_launch(
    request: Request,
    service: TheService,
    iss: str | None = None,
    launch_id: Annotated[str | None, Query(alias="launch")] = None,
    documents: str = "yes",
) -> Response:
    if iss is None:
        ehrs = launch.connected(service)
        if launch_id is not None or not ehrs:
            raise problems.unknown_ehr()
        if len(ehrs) > 1:
            return render(request, "shell.html", {"step": "choose", "ehrs": ehrs})
        iss = ehrs[0].fhir_base
    started = await launch.start(service, iss, launch_id or "", documents=documents != "no")
    return render(request, "shell.html", {"step": "launch", "started": started})


@router.get("/callback")
async def callback(request: Request, state: str = "") -> Response:
    if state.startswith(launch.FOR_WORKLIST):
        return RedirectResponse(f"../worklist/callback?{request.url.query}", 303, headers(request))
    return render(request, "shell.html", {"step": "callback"})


@router.get("/app")
async def shell(request: Request) -> Response:
    return render(request, "shell.html", {"step": "app"})


@router.post("/session")
async def finish_launch(request: Request, service: TheService) -> Response:
    try:
        signed_in = await launch.finish(service, await _body(request, launch.Callback))
    except launch.WithoutDocuments as again:
        return JsonResponse({"again": f"launch?{again}"}, headers=headers(request))
    session = await open_chart(service, signed_in)
    request.scope[NOTES]["ehr"] = session.ehr.id
    await copy_answers(session, wait=False)
    page = session.grant.context.pathway if session.practitioner else ""
    return JsonResponse({"session": session.handle, "page": page}, headers=headers(request))


@router.post("/sign-out")
async def sign_out(request: Request, session: TheSession) -> Response:
    await session.end()
    return Response(status_code=204, headers=headers(request))


@router.post("/page")
async def open_page(request: Request, ask: TheAsk, pages: ThePages) -> Response:
    return render(request, *pages.open(pages.linked(ask.page) if ask.launched else ask.page))


@router.post("/what-if")
async def what_if(request: Request, ask: TheAsk, pages: ThePages) -> Response:
    return render(request, *pages.what_if(ask.page, ask.changes))


@router.post("/handout")
async def check_handout(request: Request, ask: TheAsk, session: TheSession) -> Response:
    """A handout leaves with the patient, so it is drawn again from the chart as it is now."""
    session.require_practitioner()
    try:
        pages = Pages(session, *await session.chart(reread=True))
    except Problem as cause:
        raise problems.not_printed(cause) from None
    result = pages.result_as_shown(ask.page, ask.shown)
    if result is not None:
        template, context = pages.what_if(ask.page, ask.changes)
        if context["handout"]:
            return render(request, template, context)
    return render(request, *pages.open(ask.page, changed="printed"), status=409)


@router.post("/answers")
async def save_answers(request: Request, ask: TheAsk, pages: ThePages) -> Response:
    session, sheet = pages.session, pages.sheet(ask.page)
    if sheet.form.for_patients:
        return await _save_patients_answers(request, ask, pages, sheet)
    if sheet is ARM_SHEET:
        return await _save_measurement(request, ask, session)
    grant, authored = session.grant, session.service.now().astimezone(session.site.zone)
    try:
        answers = read_answers(sheet, ask.answers, ask.withdraw)
        resource = questionnaires.response(
            sheet.form.name, grant.patient, answers, authored, grant.user, ask.withdraw
        )
    except ValueError as error:
        raise problems.invalid(str(error)) from None
    value = digest((grant.patient, sheet.key, ask.submission, repr(resource["item"])))[:32]
    resource["identifier"] = {"system": ANSWERS_SYSTEM, "value": value}
    pages = await _read_before_saving(session)
    sheet = pages.sheet(sheet.key)
    kept = {name: text for name, text in ask.answers.items() if name in ask.as_read}
    overtaken = pages.answered_since(sheet, ask.saved, resource, {*answers, *ask.withdraw})
    if overtaken or not pages.is_as_seen(sheet, ask.seen, kept):
        unsaved = {name: text for name, text in ask.answers.items() if name not in kept}
        return render(request, *pages.open(sheet.key, unsaved=unsaved, overtaken=overtaken), status=409)
    cautions = pages.cautions(sheet, resource, answers, ask.withdraw)
    if cautions and ask.confirmed != (token := digest((value, *cautions))):
        return render(request, "confirm.html", {"cautions": cautions, "token": token}, 409)
    in_ehr = await save_once(session, resource, resource["identifier"])
    return await _after_saving(request, pages, sheet, {*answers, *ask.withdraw}, [], in_ehr=in_ehr)


async def _save_patients_answers(request: Request, ask: Ask, pages: Pages, sheet: Sheet) -> Response:
    """They may be urgent, so they wait on no check and do not depend on the EHR."""
    session = pages.session
    if ask.withdraw:
        raise problems.invalid("Only a pathology answer can be withdrawn")
    resource = response_to(session.service, session.given, sheet.form, ask.answers, ask.submission)
    if not (session.practitioner or ask.despite_skipped) and (left := to_ask_about(resource)):
        return render(request, "skipped.html", {"skipped": left}, 409)
    await keep_answers(session.service, session.ehr, session.given, resource, pages.chart.patient)
    await copy_answers(session, wait=True)
    if not session.practitioner:
        return render(request, *pages.sent(thanks(session.site, session.ehr, resource)))
    names = {item["linkId"] for item in resource["item"]}
    in_ehr = await is_copied(session, resource)
    return await _after_saving(request, pages, sheet, names, warning_signs(resource), in_ehr=in_ehr)


async def _after_saving(
    request: Request, before: Pages, sheet: Sheet, names: set[str], warnings: list[Question], *, in_ehr: bool
) -> Response:
    session = before.session
    try:
        after = Pages(session, *await session.chart(reread=True))
    except Problem:
        # The answers are saved. What we hold of the chart is now out of date, and must not be shown.
        await session.forget_chart()
        return render(request, "problem.html", {"problem": problems.saved_unread(), "warnings": warnings})
    template, values = after.after_saving(before, sheet, names, warnings)
    return render(request, template, values | {"in_ehr": in_ehr})


async def _save_measurement(request: Request, ask: Ask, session: Session) -> Response:
    pages = await _read_before_saving(session)
    grant, authored = session.grant, session.service.now().astimezone(session.site.zone)
    try:
        entry = read_entry(ask.answers, pages.chart)
        resource = arm_form.response(grant.patient, entry, authored, grant.user)
        value = digest((grant.patient, ask.page, ask.submission, repr(resource["item"])))[:32]
        resource["identifier"] = {"system": ANSWERS_SYSTEM, "value": value}
        before, after = (
            Case(each, pages.options) for each in (pages.chart, session.chart_with(pages.snapshot, resource))
        )
        cautions = checks.cautions(before, after, entry, ask.answers.get("corrects", ""))
    except ValueError as error:
        raise problems.invalid(str(error)) from None
    if pages.snapshot.outage:
        cautions.append(
            "The EHR is failing, so this may not have been checked against every earlier measurement."
        )
    if cautions and ask.confirmed != (token := digest((value, *cautions))):
        return render(request, "confirm.html", {"cautions": cautions, "token": token}, 409)
    in_ehr = await save_once(session, resource, resource["identifier"])
    return await _after_saving(request, pages, ARM_SHEET, set(), [], in_ehr=in_ehr)


@router.post("/risk-assessment")
async def save_result(request: Request, ask: TheAsk, session: TheSession) -> Response:
    session.require_practitioner()
    if not session.can_write("RiskAssessment"):
        raise problems.cannot_write("RiskAssessment")
    pages = await _read_before_saving(session)
    result = pages.result_as_shown(ask.page, ask.shown)
    if result is None:
        return render(request, *pages.open(ask.page, changed="saved"), status=409)
    if why := results.why_not_saved(pages.chart, result, outage=pages.snapshot.outage):
        raise problems.result_not_saved(why)
    await results.save_result(session, pages.chart, result)
    return render(request, "saved.html", {"outcome": outcome_text(result)})


async def _read_before_saving(session: Session) -> Pages:
    try:
        return Pages(session, *await session.chart(reread=True))
    except Problem as cause:
        raise problems.not_checked(cause) from None
