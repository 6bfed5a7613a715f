"""Options that several commands share."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", envvar="ONCO_CDS_CONFIG", help="Settings file (TOML)."),
]
EhrId = Annotated[
    str | None, typer.Option("--ehr", metavar="ID", help="Which configured EHR, where there are several.")
]
AsOf = Annotated[
    datetime | None,
    typer.Option("--as-of", metavar="DATE", formats=["%Y-%m-%d"], help="Assess as on this date, not today."),
]
