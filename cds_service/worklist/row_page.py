"""One row's page: why it is listed, her other concerns, her history, and recording what was done."""

from datetime import date, timedelta
from typing import Any, Literal

from fastapi import Request, Response
from pydantic import BaseModel, Field, ValidationError
from sqlalchemy import Connection

from cards.engine.pathway import PATHWAYS
from cds_service.store.feedback import override_days
from cds_service.store.worklist import actions, events, rows
from cds_service.store.worklist.listing import Listing
from cds_service.store.worklist.rows import Row
from cds_service.worklist import problems
from cds_service.worklist.reaching import reaching
from cds_service.worklist.rendering import frame_of, new_router, read, redirect, render
from cds_service.worklist.session import Nurse, TheForm, TheNurse

router = new_router()

LONGEST_NOTE = 4000
LONGEST_NAME = 120
_CALL_BACKS = {"Tomorrow": 1, "In a week": 7, "In 4 weeks": 28}
_MISTAKES = {
    "note": f"A note can have at most {LONGEST_NOTE:,} characters.",
    "clinician": f"A name can have at most {LONGEST_NAME} characters.",
    "call_back": "The call-back date is not a date.",
}
_OVERTAKEN = (
    "This row changed after you opened it. Read its history, then save again if your record still applies."
)


class Sent(BaseModel):
    do: Literal["take", "release", "record", "undo"] = "record"
    version: int
    outcome: str = ""
    assessed: bool = False
    clinician: str = Field("", max_length=LONGEST_NAME)
    note: str = Field("", max_length=LONGEST_NOTE)
    call_back: date | None = None


def row_in(listing: Listing, row_id: str) -> Row:
    row = rows.get(listing.connection, listing.ehr, row_id) if row_id.isalnum() else None
    if row is None or row.model in listing.silent:
        raise problems.no_such_row()
    return row


async def the_row(nurse: Nurse, row_id: str) -> Row:
    """A row of this nurse's EHR, or a `Problem`."""
    return await read(nurse, lambda listing: row_in(listing, row_id))


def _quiet_days(nurse: Nurse) -> dict[str, int]:
    days = override_days(nurse.service.settings)
    return {
        "declined": days["patient-declined"],
        "fills-elsewhere": days["already-done"],
        "resolved": days["already-done"],
        "passed-on": nurse.ehr.worklist.passed_on_days,
    }


def _about(nurse: Nurse, listing: Listing, row_id: str) -> dict[str, Any]:
    frame, row = frame_of(nurse, listing), row_in(listing, row_id)
    hers = rows.of_patients(listing.connection, listing.ehr, row.ids)
    hidden = {each.id for each in hers if each.model in listing.silent}
    history = [
        each for each in events.of_patient(listing.connection, listing.ehr, row.ids) if each.row not in hidden
    ]
    others = [each for each in hers if each.is_open and each.id not in (row.id, *hidden)]
    return {
        "frame": frame,
        "row": row,
        "about": PATHWAYS[row.model].about if row.model in PATHWAYS else None,
        "others": sorted(others, key=lambda each: (each.rank, each.due, each.id)),
        "her_rows": {each.id: each for each in hers},
        "history": history,
        "reaching": reaching(nurse, listing.connection, row),
        "undoable": None if actions.is_superseded(row, hers) else actions.undoable(row, history),
        "outcomes": actions.outcomes_for(row),
        "closes": actions.closes,
        "quiet_days": _quiet_days(nurse),
        "latest_call_back": actions.latest_call_back(row, listing.today),
        "call_backs": {label: listing.today + timedelta(days) for label, days in _CALL_BACKS.items()},
        "longest": {"note": LONGEST_NOTE, "clinician": LONGEST_NAME},
    }


async def _page(
    request: Request,
    nurse: Nurse,
    row_id: str,
    status: int = 200,
    typed: dict[str, str] | None = None,
    mistake: tuple[str, str] | None = None,
) -> Response:
    """`mistake` is the field that was wrong, and why."""
    values = await read(nurse, lambda listing: _about(nurse, listing, row_id))
    values |= {"typed": typed, "mistake": mistake}
    frame, shown = values["frame"], [values["row"]]
    return await render(
        request, nurse, "row.html", values, page="the row's page", shown=shown, frame=frame, status=status
    )


@router.get("/rows/{row_id}")
async def show_row(request: Request, nurse: TheNurse, row_id: str) -> Response:
    return await _page(request, nurse, row_id)


@router.post("/rows/{row_id}")
async def change_row(request: Request, nurse: TheNurse, form: TheForm, row_id: str) -> Response:
    # The buttons share one form. What she has typed is for Save alone.
    wanted = form if form.get("do", "record") == "record" else ("do", "version")
    try:
        sent = Sent.model_validate({name: value for name, value in form.items() if value and name in wanted})
    except ValidationError as error:
        field = str(error.errors()[0]["loc"][0])
        why = _MISTAKES.get(field, f"The form's {field} is missing or wrong.")
        return await _page(request, nurse, row_id, 422, form, (field, why))
    await the_row(nurse, row_id)
    action, by = actions.Action(**sent.model_dump()), actions.Actor(nurse.user, nurse.name, nurse.now)
    days = _quiet_days(nurse)

    def work(store: Connection) -> tuple[int, str, str] | None:
        """A refusal is returned, since raising it would make other requests' work run again."""
        try:
            actions.act(store, nurse.ehr.id, row_id, action, by, days)
        except actions.Overtaken:
            return 409, "", _OVERTAKEN
        except actions.Refused as refusal:
            return 422, refusal.args[0], refusal.args[1]
        return None

    if refused := await nurse.service.store.run(work):
        return await _page(request, nurse, row_id, refused[0], form, refused[1:])
    return redirect(request, f"/rows/{row_id}")
