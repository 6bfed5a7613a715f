"""`onco-cds serve`: the CDS Hooks service, the SMART app and the nurses' worklist."""

from typing import Annotated

import typer

from cds_service.cli.options import Config, EhrId


def command(
    config: Config = None,
    ehr: EhrId = None,
    dev: Annotated[
        bool, typer.Option("--dev", help="No client authentication, a throwaway store, and loopback only.")
    ] = False,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Processes. One for each core suits.")] = 1,
) -> None:
    """Run the CDS Hooks service, the SMART app and the nurses' worklist."""
    from cds_service.server.processes import serve
    from cds_service.site.settings import load_settings

    serve(load_settings(config), ehr_id=ehr, dev=dev, host=host, port=port, workers=workers)
