import csv
import json
import subprocess
import sys
from random import Random

import pandas as pd
import pytest
from lifelines import KaplanMeierFitter
from pytest import approx

from cards.engine.pathway import OUTCOMES
from cds_service.modelling.layouts import layout_of
from risk_models.fitting.examples import EXAMPLES
from risk_models.published import elmo, mskcc, recurrence
from tests.cds_service.modelling.conftest import simulated
from tests.support.browser import PHONE
from tests.support.floats import close_to

LOGISTIC = ["lymphedema-preop", "lymphedema-postop", "melanoma-sln", "impc-nodes"]


def within(estimate, truth):
    """Inside the interval, widened by half so that one unlucky seed in twenty does not matter."""
    return abs(estimate["value"] - truth) < 0.75 * (estimate["high"] - estimate["low"])


@pytest.mark.parametrize("model", LOGISTIC)
def test_known_miscalibration_is_recovered_and_then_removed_on_new_patients(study, model):
    first, new = (simulated(model, 6000, seed, miscalibration=(0.4, 0.6)) for seed in (1, 2))
    run = study("validate", model, first, "--recalibrate")
    assert within(run.figures["calibration_slope"], 0.6)
    assert run.figures["calibration_slope"]["high"] < 0.8
    assert "too low on average and too extreme" in run.out
    assert (run.model.equation.offset, run.model.equation.slope) == approx((0.4, 0.6), abs=0.15)
    assert (run.model.threshold, run.model.synthetic) == (layout_of(model).model.threshold, False)

    after = study("validate", model, new, "--site-model", run.model_file).figures
    assert after["calibration_slope"]["value"] == approx(1, abs=0.15)
    assert after["calibration_intercept"]["value"] == approx(0, abs=0.12)


def test_a_known_shift_is_recovered_as_the_intercept(study):
    figures = study("validate", "impc-nodes", simulated("impc-nodes", 5000, miscalibration=(-0.7, 1))).figures
    assert within(figures["calibration_intercept"], -0.7)
    assert within(figures["calibration_slope"], 1)


def test_the_svm_has_no_probability_until_recalibrated_and_then_flags_the_same_patients(study):
    rows = simulated("recurrence", 4000)
    run = study("validate", "recurrence", rows, "--recalibrate")
    assert not {"brier", "predicted", "calibration_slope"} & set(run.figures)
    model = run.model
    assert [model.risk(row) > model.threshold for row in rows] == [
        recurrence.svm_score(row) > 0 for row in rows
    ]
    after = study("validate", "recurrence", simulated("recurrence", 4000, 2), "--site-model", run.model_file)
    assert within(after.figures["calibration_slope"], 1)
    assert within(after.figures["calibration_intercept"], 0)


def test_patients_censored_before_five_years_are_not_counted_as_free_of_recurrence(study):
    rows = simulated("recurrence", 600)
    lost = [
        row | {"patient_id": f"lost{n}", "follow_up_months": 0, "recurred": False}
        for n, row in enumerate(rows)
    ]
    alone, with_lost = (study("validate", "recurrence", each).figures for each in (rows, rows + lost))
    assert with_lost["censored"] == alone["censored"] + 600
    for key in ("observed", "specificity", "npv", "auc"):
        assert with_lost[key] == approx(alone[key])


def test_biopsies_avoided_and_positives_missed_by_t_category(study):
    rows = simulated("melanoma-sln", 1500)
    table = study("validate", "melanoma-sln", rows).report["by_t_category"]
    t2a = [row for row in rows if 1 < row["breslow_mm"] <= 2 and not row["ulceration"]]
    under = [row for row in t2a if elmo.MODEL.risk(row) < 0.05]
    both = [row for row in under if mskcc.risk(row) < 0.05]
    counted = [
        count
        for group in (t2a, under, both)
        for count in (len(group), sum(row["node_positive"] for row in group))
    ]
    assert list(table["T2a"].values()) == counted
    assert table["T1a"]["biopsies"] + table["T1b and above"]["biopsies"] == 1500


def test_a_subgroup_has_the_figures_of_its_own_patients_and_a_tiny_one_has_none(study):
    rows = simulated("impc-nodes", 900)
    rows[0]["age_years"], rows[1]["age_years"] = 50, 65
    groups = study("validate", "impc-nodes", rows).report["evaluations"][0]["subgroups"]
    for kind, name, members in [
        ("race", "black", [row for row in rows if row["race"] == "black"]),
        ("age", "50 to 64", [row for row in rows if 50 <= row["age_years"] < 65]),
    ]:
        alone = study("validate", "impc-nodes", members).figures
        assert all(groups[kind][name]["performance"][key] == approx(alone[key]) for key in alone)
    few = study("validate", "impc-nodes", rows[:100]).report["evaluations"][0]["subgroups"]["race"]["other"]
    assert (set(few["performance"]), few["curves"]) == ({"cases", "events", "censored"}, {})


def test_rows_that_cannot_be_used_are_counted_and_nothing_is_imputed(study):
    rows = simulated("lymphedema-preop", 400)
    rows[0]["weight_kg"] = rows[1]["weight_kg"] = rows[2]["lymphedema"] = rows[3]["race"] = None
    rows[4]["age_years"] = 12
    report = study("validate", "lymphedema-preop", [*rows, rows[9]]).report
    assert report["data"]["rows_used"] == 396
    assert report["data"]["left_out"] == {
        "repeating another row": 1,
        "aged under 18": 1,
        "with no weight_kg": 2,
        "with no lymphedema": 1,
    }
    assert report["evaluations"][0]["subgroups"]["race"]["not recorded"]["performance"]["cases"] == 1


def test_patients_too_recent_for_their_outcome_are_left_out(study, tmp_path):
    rows = simulated("lymphedema-preop", 400)
    path = tmp_path / "extracted.csv"
    pd.DataFrame(rows).assign(too_recent=["no"] * 300 + ["yes"] * 100).to_csv(path, index=False)
    run = study("validate", "lymphedema-preop", path)
    assert run.report["data"]["left_out"] == {"too recent for the outcome to be known": 100}
    assert run.figures == close_to(study("validate", "lymphedema-preop", rows[:300]).figures)


def test_the_installed_site_model_is_the_one_measured_unless_told_otherwise(study, tmp_path):
    rows = simulated("impc-nodes", 600)
    run = study("validate", "impc-nodes", rows, "--recalibrate")
    config = tmp_path / "site.toml"
    config.write_text(f"site_models = [{json.dumps(str(run.model_file))}]")
    installed = study("validate", "impc-nodes", rows, "--config", config)
    assert run.model.name in installed.report["subject"]
    assert "fitted on this same table" in installed.out
    assert study("validate", "impc-nodes", rows, "--config", config, "--shipped").figures == close_to(
        run.figures
    )
    study("validate", "melanoma-sln", [], "--site-model", run.model_file).refused(
        "not a model of melanoma-sln"
    )


def test_another_threshold_changes_only_the_report(study):
    rows = simulated("melanoma-sln", 600)
    run = study("validate", "melanoma-sln", rows, "--threshold", "0.1", "--recalibrate")
    assert run.figures["flagged"] == approx(sum(elmo.MODEL.risk(row) >= 0.1 for row in rows) / 600)
    assert run.model.threshold == 0.05
    study("validate", "melanoma-sln", rows, "--threshold", "10").refused("write 10% as 0.1")


def test_too_few_events_give_no_report_or_no_model(study):
    study("validate", "impc-nodes", simulated("impc-nodes", 15)).refused("too few events", "at least 10")
    run = study("validate", "impc-nodes", simulated("impc-nodes", 70), "--recalibrate")
    run.refused("too few events", "at least 50")
    assert "Not recalibrated" in run.file("*.html").read_text()


def test_a_model_that_ranks_by_chance_or_backwards_is_not_recalibrated(study):
    for slope, said in [(0, "no better than chance"), (-1, "backwards")]:
        run = study(
            "validate", "impc-nodes", simulated("impc-nodes", 600, miscalibration=(0, slope)), "--recalibrate"
        )
        run.refused("no better than chance")
        assert said in run.out


def test_identical_patients_have_no_calibration_slope(study):
    one = simulated("impc-nodes", 1)[0]
    figures = study(
        "validate", "impc-nodes", [one | {"patient_id": n, "node_positive": n % 2 == 0} for n in range(60)]
    ).figures
    assert (figures["auc"]["value"], figures["calibration_slope"]) == (approx(0.5), None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weight_kg": "heavy"}, "line 7, column weight_kg: 'heavy' is not a number"),
        ({"axillary_surgery": "both"}, "line 7, column axillary_surgery: 'both' is not one of slnb, alnd"),
        ({"lymphedema": 2}, "line 7, column lymphedema: '2' is not yes or no"),
        ({"patient_id": "#N/A"}, "line 7, column patient_id: '#N/A' names no patient"),
        ({"patient_id": "1.23457E+11"}, "line 7, column patient_id: '1.23457E+11' may have been rounded"),
        ({"patient_id": None}, "line 7, column patient_id: a blank names no patient"),
    ],
)
def test_a_wrong_value_is_named_with_its_line(study, change, message):
    rows = simulated("lymphedema-preop", 20)
    rows[5] |= change
    study("validate", "lymphedema-preop", rows).refused(message)


@pytest.mark.parametrize(
    ("model", "column", "inside", "outside", "reason"),
    [
        ("lymphedema-preop", "height_cm", 100, 1.6, "with height_cm outside 100 to 230"),
        ("lymphedema-preop", "weight_kg", 350, 351, "with weight_kg outside 25 to 350"),
        ("lymphedema-preop", "weight_kg", "71,500", "1,250", "with weight_kg outside 25 to 350"),
        ("impc-nodes", "age_years", 110, 111, "with age_years outside 18 to 110"),
        ("recurrence", "positive_nodes", 90, 98, "with positive_nodes outside 0 to 90"),
        ("melanoma-sln", "clark", 2, 1, "with clark I, which the model does not cover"),
    ],
)
def test_a_row_outside_the_charts_limits_is_left_out_and_counted(
    study, model, column, inside, outside, reason
):
    rows = simulated(model, 300)
    if isinstance(inside, str):  # whole numbers do not settle what a comma means, so the limits must
        rows = [row | {column: round(row[column])} for row in rows]
    rows[0][column], rows[1][column] = inside, outside
    run = study("validate", model, rows)
    assert run.report["data"]["left_out"] == {reason: 1}
    assert run.figures == close_to(study("validate", model, [rows[0], *rows[2:]]).figures)


def test_an_answer_on_another_scale_or_a_time_in_days_is_refused(study):
    rows = simulated("discontinuation", 30)
    study("validate", "discontinuation", [rows[0] | {"insomnia": 5}, *rows[1:]]).refused(
        "'5' is outside 0 to 4"
    )
    rows = [row | {"follow_up_months": 30 * row["follow_up_months"]} for row in simulated("recurrence", 30)]
    study("validate", "recurrence", rows).refused("column follow_up_months", "outside 0 to 600")


def test_a_model_needs_no_example_table(study, cli, monkeypatch):
    rows = simulated("impc-nodes", 500)
    monkeypatch.delitem(EXAMPLES, "impc-nodes")
    assert not study("fit", "impc-nodes", rows).model.synthetic
    assert not study("validate", "impc-nodes", rows, "--recalibrate").model.synthetic
    assert "impc-nodes has no example table" in cli("fit", "impc-nodes", "--example").err
    assert cli("fit", "impc-nodes", "--template").out.startswith("patient_id,age_years,")


@pytest.mark.parametrize("command", ["extract", "fit", "validate"])
def test_a_pathway_with_no_outcome_says_so(cli, monkeypatch, tmp_path, command):
    monkeypatch.delitem(OUTCOMES, "impc-nodes")
    ran = cli(command, "impc-nodes", tmp_path)
    assert ran.code == 2
    assert "impc-nodes declares no outcome" in ran.err


def test_a_wrong_column_an_empty_table_and_a_wrong_model_are_named(study, cli, tmp_path):
    path = tmp_path / "table.csv"
    path.write_text(cli("fit", "impc-nodes", "--template").out)
    study("validate", "impc-nodes", path).refused("a header and no rows")
    path.write_text(path.read_text().replace("laterality", "side"))
    study("validate", "impc-nodes", path).refused("line 1: the header has no column laterality", "'side'")
    study("validate", "impc", path).refused("no model 'impc'", "impc-nodes")
    study("validate", "impc-nodes", tmp_path / "absent.csv").refused("absent.csv: No such file")
    blank = [row | {"node_positive": None} for row in simulated("impc-nodes", 30)]
    study("validate", "impc-nodes", blank).refused("no row that can be used: 30 with no node_positive")


def test_a_table_from_a_european_spreadsheet_gives_the_same_report(study, tmp_path):
    rows, columns = simulated("melanoma-sln", 300), layout_of("melanoma-sln").columns[:-1]
    path = tmp_path / "saved.csv"
    with path.open("w", encoding="cp1252", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerows([["Mélanomes"], [], [name.replace("_", " ").title() for name in columns]])
        writer.writerows(
            [str(row[name]).upper().replace(".", ",") for name in columns]
            for row in Random(0).sample(rows, 300)
        )
    clean, saved = (study("validate", "melanoma-sln", each).report for each in (rows, path))
    assert saved["evaluations"] == close_to(clean["evaluations"])


@pytest.mark.parametrize("command", ["fit", "validate"])
def test_without_the_fit_extra_the_command_says_how_to_install_it(command):
    blocked = (
        "import sys; sys.modules.update(numpy=None, pandas=None); from cds_service.cli import main; main()"
    )
    ran = subprocess.run(
        [sys.executable, "-c", blocked, command, "impc-nodes", "t.csv"], capture_output=True, text=True
    )
    assert ran.returncode == 2
    assert "pip install '.[fit]'" in ran.stderr


@pytest.mark.parametrize(("command", "model"), [("validate", "melanoma-sln"), ("fit", "recurrence")])
def test_the_report_is_one_accessible_file(study, page, axe, cli, tmp_path, command, model):
    path = tmp_path / "<i>table.csv"
    path.write_text(cli("fit", model, "--example").out)
    run = study(command, model, path, plots=True)
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(address := run.file("*.html").as_uri())
    text = page.inner_text("main")
    for words in (
        "Synthetic data",
        "<i>table.csv",
        f"{run.figures['auc']['value']:.3f}",
        "By race",
        "By age",
    ):
        assert words in text
    assert page.evaluate(
        "document.images.length > 20 && [...document.images].every(image => image.naturalWidth)"
    )
    assert [url for url in fetched if not url.startswith("data:")] == [address]
    assert axe(page) == []
    assert page.evaluate(
        "[...document.querySelectorAll('.scroll')].every(t => t.scrollWidth <= t.clientWidth)"
    )
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_subgroup_followed_for_less_time_gets_its_own_kaplan_meier_risk(study):
    rows, random = simulated("recurrence", 3000), Random(0)
    for row in rows:
        if row["race"] == "black" and (leaves := round(random.uniform(1, 75), 2)) < row["follow_up_months"]:
            row |= {"follow_up_months": leaves, "recurred": False}
    groups = study("validate", "recurrence", rows).report["evaluations"][0]["subgroups"]["race"]
    for race, own in pd.DataFrame(rows).groupby("race"):
        free = KaplanMeierFitter().fit(own["follow_up_months"], own["recurred"]).predict(60)
        assert groups[race]["performance"]["observed"]["value"] == approx(1 - free)


@pytest.mark.parametrize(
    ("model", "column", "factor", "unit"),
    [
        ("lymphedema-preop", "weight_kg", 2.2, "pounds"),
        ("impc-nodes", "tumour_size_mm", 0.1, "centimetres"),
        ("lymphedema-preop", "height_cm", 0.01, "another unit"),
        ("lymphedema-preop", "height_cm", 1 / 2.54, "another unit"),
        ("melanoma-sln", "breslow_mm", 1000, "another unit"),
    ],
)
def test_a_column_in_another_unit_is_refused(study, model, column, factor, unit):
    rows = [row | {column: round(row[column] * factor, 1)} for row in simulated(model, 1000)]
    study("validate", model, rows, "--recalibrate").refused(f"column {column}", f"looks like {unit}")


def test_a_dash_is_a_negative_receptor_beside_a_plus_and_otherwise_a_blank(study):
    rows = simulated("impc-nodes", 400)
    signs = [row | {"er": "+" if row["er"] == "positive" else "-"} for row in rows]
    assert study("validate", "impc-nodes", signs).figures == close_to(
        study("validate", "impc-nodes", rows).figures
    )
    rows[0]["er"] = "-"
    assert study("validate", "impc-nodes", rows).report["data"]["left_out"] == {"with no er": 1}


def test_biopsies_are_counted_at_a_site_that_reports_no_clark_level(study):
    rows = [row | {"clark": None} for row in simulated("melanoma-sln", 2000)]
    run = study("fit", "melanoma-sln", rows, "--without", "clark")
    thick = [row for row in rows if row["breslow_mm"] >= 0.8 or row["ulceration"]]
    counted = run.report["by_t_category"]["T1b and above"]
    assert (counted["biopsies"], counted["positive"]) == (
        len(thick),
        sum(row["node_positive"] for row in thick),
    )
    assert list(counted) == ["biopsies", "positive", "avoided", "missed"]
    assert "Positives missed" in run.file("*.html").read_text()
