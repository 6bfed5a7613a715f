"""Reading a hook call. A fault is a 400 or 413 that names the field."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Generic, Literal, TypeVar, get_args

import msgspec
from msgspec import Meta, Raw, Struct
from starlette.exceptions import HTTPException

from cds_service.ehr.client import LARGE_BYTES, decode_bundle, too_many_values
from cds_service.ehr.identities import ID
from cds_service.ehr.scopes import documents_refused, unsearchable
from cds_service.hooks.prefetch import NULL, Prefetch, decoded
from cds_service.site.settings import Limits
from fhir_mappings.fhir.decode import NotFhir, Page

T = TypeVar("T")
Hook = Literal["patient-view", "order-select", "order-sign"]
HOOKS: tuple[Hook, ...] = get_args(Hook)

_USER = re.compile(rf"(?:https?://\S{{1,500}}/)?([A-Z][A-Za-z]{{1,40}}/{ID.pattern})")


class Context(Struct, rename="camel"):
    user_id: Annotated[str, Meta(examples=["Practitioner/123"])]
    patient_id: Annotated[str, Meta(examples=["p1"])]
    selections: list[str] | None = None
    draft_orders: Raw = msgspec.field(default_factory=Raw)


class FhirAuthorization(Struct):
    access_token: str
    scope: str = ""


class HookRequest(Struct, Generic[T], rename="camel"):
    hook: Hook
    hook_instance: Annotated[str, Meta(min_length=1, max_length=256)]
    context: Context
    fhir_server: str | None = None
    fhir_authorization: FhirAuthorization | None = None
    prefetch: dict[str, T] | None = None


@dataclass(slots=True, repr=False)
class Call:
    hook: str
    instance: str
    user: str
    patient: str
    fhir_server: str | None
    token: str | None
    filtered: frozenset[str]  # types of which the token's scope grants only a part, or none
    documents_refused: frozenset[str]  # the document types that it does not grant at all
    prefetch: Prefetch
    is_large: bool  # so it is decoded off the event loop
    drafts: Page
    selected: frozenset[str] | None


_request = msgspec.json.Decoder(HookRequest[Raw])


def read_call(body: bytes, limits: Limits) -> Call:
    if too_many_values(body, limits):
        raise HTTPException(413, "The body is over the limit on JSON values.")
    request = decoded(_request, body)
    context, user, ordering = request.context, _check(request), request.hook != "patient-view"
    prefetch = Prefetch(request.prefetch or {}, limits.entries)
    if ordering:
        prefetch.count(context.draft_orders, "context.draftOrders")
    try:
        drafts = decode_bundle(context.draft_orders, limits.entries) if ordering else Page()
    except NotFhir as error:
        raise HTTPException(400, f"context.draftOrders: {error}") from None
    filtered, refused = _withheld(request.fhir_authorization.scope if request.fhir_authorization else "")
    return Call(
        request.hook,
        request.hook_instance,
        user,
        context.patient_id,
        request.fhir_server,
        request.fhir_authorization.access_token if request.fhir_authorization else None,
        filtered,
        refused,
        prefetch,
        len(body) > LARGE_BYTES,
        drafts,
        frozenset(context.selections or ()) if request.hook == "order-select" else None,
    )


@lru_cache(maxsize=4)  # an EHR sends the same scope with every call
def _withheld(scope: str) -> tuple[frozenset[str], frozenset[str]]:
    return unsearchable(scope), documents_refused(scope)


def _check(request: HookRequest[Raw]) -> str:
    """Give the user as `Type/id`."""
    context = request.context
    user = _USER.fullmatch(context.user_id)
    if not user:
        raise HTTPException(400, "context.userId must be Type/id, such as Practitioner/123.")
    if not ID.fullmatch(context.patient_id):
        raise HTTPException(400, "context.patientId must be a bare FHIR id.")
    if not request.hook_instance.isprintable():
        raise HTTPException(400, "hookInstance must be a UUID.")
    if request.fhir_authorization and not request.fhir_server:
        raise HTTPException(400, "fhirServer is required when fhirAuthorization is sent.")
    if request.hook != "patient-view" and (not context.draft_orders or context.draft_orders == NULL):
        raise HTTPException(
            400,
            f"context.draftOrders is required for {request.hook}. "
            "Epic withholds it from a client that lacks the unsigned-order scopes.",
        )
    if request.hook == "order-select" and context.selections is None:
        raise HTTPException(400, "context.selections is required for order-select.")
    return user[1]
