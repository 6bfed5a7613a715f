from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from cds_service.cli.options import Config, EhrId
from cds_service.errors import UserError
from cds_service.modelling.layouts import layout_of
from cds_service.modelling.options import Model, Out, Replace, fit_extra, settings_for
from risk_models.site import SiteModel, SiteModelError, load_site_model


def command(
    model: Model,
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="A CSV table of your patients. See `fit MODEL --template`.")
    ],
    out: Out = Path(),
    recalibrate: Annotated[
        bool, typer.Option("--recalibrate", help="Also write a site model, calibrated to these patients.")
    ] = False,
    site_model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Measure this site model, not the model in use.")
    ] = None,
    shipped: Annotated[
        bool, typer.Option("--shipped", help="Measure the shipped model, even if a site model is installed.")
    ] = False,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="RISK", help="Report at this risk, such as 0.1. It changes no card."),
    ] = None,
    replace: Replace = False,
    config: Config = None,
    ehr: EhrId = None,
) -> None:
    """Measure a model on your own patients, and write a report."""
    layout = layout_of(model)
    if site_model and shipped:
        raise UserError("give --site-model or --shipped, not both")
    if threshold is not None and not 0 < threshold < 1:
        raise UserError("--threshold is a risk between 0 and 1: write 10% as 0.1")
    settings = settings_for(config, ehr)
    paths = [site_model] if site_model else [] if shipped else settings.site_models
    site = next((each for each in map(read_site_model, paths) if each.model == layout.model), None)
    if site_model and not site:
        raise UserError(f"{site_model} is not a model of {layout.model}")
    with fit_extra():
        from cds_service.modelling import commands
    today = datetime.now(settings.zone).date()
    commands.validate(
        layout, data, out, today, site=site, threshold=threshold, recalibrate=recalibrate, replace=replace
    )


def read_site_model(path: Path) -> SiteModel:
    try:
        return load_site_model(path.read_bytes(), allow_synthetic=True)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except SiteModelError as error:
        raise UserError(f"{path}: {error}") from None
