"""What every page that holds patient data is served with."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi.routing import APIRoute
from starlette.requests import Request
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from cds_service.store.database import StoreDown
from cds_service.web.middleware import NOTES
from cds_service.web.problems import Problem, store_down


def page_headers(*, ancestors: str = "'none'", form_action: str = "'none'") -> dict[str, str]:
    """The keywords say, as CSP sources, who may frame the page and where its forms may be sent."""
    return {
        "content-security-policy": (
            "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
            f"base-uri 'none'; form-action {form_action}; frame-ancestors {ancestors}"
        ),
        "cache-control": "no-store",
        "referrer-policy": "no-referrer",
        "x-content-type-options": "nosniff",
        "onco-cds-app": "1",  # tells the script that this is not a proxy's error page
    }


def page_route(show: Callable[[Request, Problem], Response], *, for_staff: bool = True) -> type[APIRoute]:
    """A kind of route that has `show` draw a `Problem` as a page, since a person is looking at it.

    Only staff are told that the store is down. A patient's page has its own words for any failure.
    """
    shown = (Problem, StoreDown) if for_staff else (Problem,)

    class PageRoute(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def respond(request: Request) -> Response:
                try:
                    return await handle(request)
                except shown as error:
                    problem = error if isinstance(error, Problem) else store_down()
                    request.scope[NOTES] |= {"reason": problem.title, **problem.notes}
                    return show(request, problem)

            return respond

    return PageRoute


class Assets(StaticFiles):
    """A door's static files, with those that all doors share."""

    def __init__(self, package: str) -> None:
        super().__init__(
            packages=[(each, "static") for each in (package, "cds_service.forms", "cds_service.web")]
        )

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["cache-control"] = "no-cache"  # or an upgrade's pages could meet the old script
        return response
