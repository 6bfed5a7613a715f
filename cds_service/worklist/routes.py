"""The worklist's addresses."""

from starlette.routing import Mount

from cds_service.web.pages import Assets
from cds_service.worklist import link_page, list_page, phone_page, programme_page, row_page, signing_in

routers = (
    signing_in.router,
    list_page.router,
    row_page.router,
    link_page.router,
    phone_page.router,
    programme_page.router,
)
assets = Mount("/worklist/static", Assets("cds_service.worklist"))
