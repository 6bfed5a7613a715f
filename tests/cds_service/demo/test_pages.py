"""The demo as a newcomer meets it, in a browser."""

import json
import re
from csv import DictReader

import httpx
import pytest
from playwright.sync_api import expect
from starlette.responses import Response

from cards.views.describing import SYNTHETIC
from cds_service.demo.chart_view import summary
from cds_service.demo.examples.patients import EXAMPLES
from cds_service.demo.rendering import templates
from cds_service.demo.workstation import Workstation
from tests.support.browser import PHONE, WIDE
from tests.support.demo import followed
from tests.support.smart import opened

DISSECTION = "Axillary lymph node dissection"


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def orders(demo, patient):
    found = demo.ehr.records.search("ServiceRequest", [("patient", patient), ("status", "active")])
    return [order["code"]["text"] for order in found]


def test_a_drafted_dissection_brings_a_card_whose_orders_join_the_chart(demo, page):
    page.goto(demo.ehr.url)
    page.get_by_role("link", name="Start with Maria Alvarez").click()
    expect(page.get_by_text("No cards.")).to_be_visible()
    press(page, DISSECTION)
    # From the paper's odds ratios: 58 years, 84 kg, 160 cm, dissection, radiation and chemotherapy.
    expect(page.locator(".card h3")).to_have_text(re.compile("left arm.*27%"))
    press(page, "Sign")
    expect(page.get_by_role("heading", name="Before you sign")).to_be_visible()
    assert orders(demo, "maria-alvarez") == ["Radiotherapy"]

    page.get_by_role("checkbox", name="therapy").check()
    press(page, "Accept")
    expect(page.get_by_role("status")).to_contain_text("Accepted")
    press(page, "Sign")
    expect(page.get_by_text("No cards.")).to_be_visible()
    _, surveillance, therapy, dissection = orders(demo, "maria-alvarez")
    assert ("surveillance" in surveillance, "therapy" in therapy, dissection) == (True, True, DISSECTION)
    expect(page.get_by_role("region", name="Chart summary")).to_contain_text(surveillance)


def test_a_discarded_draft_takes_its_card_with_it(demo, page):
    page.goto(f"{demo.ehr.url}/patients/evelyn-novak")
    press(page, "Sentinel lymph node biopsy")
    expect(page.locator(".card")).to_have_count(1)
    press(page, "Discard Sentinel lymph node biopsy")
    expect(page.locator(".card")).to_have_count(0)
    assert orders(demo, "evelyn-novak") == []


def test_a_card_can_be_overridden_by_keyboard_and_stays_away(demo, page):
    page.goto(f"{demo.ehr.url}/patients/grace-okafor")
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == "Override":
            break
    for key in ("Enter", "Tab", "ArrowDown", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_contain_text("Overridden")
    page.reload()
    expect(page.get_by_text("No cards.")).to_be_visible()


def test_a_signed_biopsy_answers_the_staging_card(demo):
    desk = Workstation(demo.ehr, demo.service_url)
    assert len(desk.advice("priya-raman").cards) == 1
    with httpx.Client(base_url=f"{demo.ehr.url}/patients/priya-raman", follow_redirects=True) as web:
        assert web.post("drafts", data={"order": "wide-excision"}).status_code == 400
        web.post("drafts", data={"order": "sentinel-biopsy"})
        assert "Signed" in web.post("drafts/sign").text
    assert desk.advice("priya-raman").cards == []


def test_every_suggestion_can_be_accepted_and_its_card_then_goes(demo):
    desk = Workstation(demo.ehr, demo.service_url)
    for patient in EXAMPLES:
        for card in desk.advice(patient).cards:
            desk.accept(patient, card, [suggestion["uuid"] for suggestion in card.get("suggestions", [])])
    # His card asks a question, and has nothing to accept.
    assert [patient for patient in EXAMPLES if desk.advice(patient).cards] == ["walter-brandt"]


@pytest.mark.parametrize(
    ("patient", "words"),
    [
        ("thomas-becker", "Breslow thickness 1.3 mm"),
        ("linda-morris", "POSITIVE, 98% of nuclei"),
        ("priya-raman", "ER: positive (&gt;90%)"),
        ("hannah-lindqvist", "measuring 0.5 cm"),
        ("robert-hayes", "a crusted brown papule"),
        ("walter-brandt", "a scanned picture"),
    ],
)
def test_the_chart_shows_a_report_of_each_format_as_text(demo, patient, words):
    summary = httpx.get(f"{demo.ehr.url}/patients/{patient}").text.partition("Chart summary")[2]
    assert words in summary
    assert not any(markup in summary for markup in ("<body", "\\par", "%PDF"))


def test_accepting_twice_orders_once(demo):
    with httpx.Client(base_url=demo.ehr.url, follow_redirects=True) as web:
        chart = web.get("/patients/hannah-lindqvist").text
        action = re.search(r'action="([^"]*/accept)"', chart)[1]
        form = {"suggestion": re.search(r'name="suggestion" value="(.*?)"', chart)[1]}
        assert "tick at least one" in web.post(action).text
        assert "Accepted" in web.post(action, data=form).text
        assert "Already answered" in web.post(action, data=form).text
    assert len(orders(demo, "hannah-lindqvist")) == 1


def test_an_accepted_card_leaves_the_worklist_and_its_files(demo):
    desk = Workstation(demo.ehr, demo.service_url)
    [card] = desk.advice("hannah-lindqvist").cards
    assert "Lindqvist" in followed(f"{demo.ehr.url}/worklist").text
    desk.accept("hannah-lindqvist", card, [card["suggestions"][0]["uuid"]])
    for path in ("worklist", "worklist/synthetic-worklist.csv", "worklist/report.html"):
        text = followed(f"{demo.ehr.url}/{path}").text
        assert ("Whitfield" in text, "Lindqvist" in text) == (True, False)
    assert "Synthetic data" in text


def test_the_app_shows_the_synthetic_models_curve_and_says_so(demo, page):
    page.goto(f"{demo.ehr.url}/patients/linda-morris")
    expect(page.locator(".card a.button")).to_have_count(2)  # her gap, and her symptoms
    page.locator(".card a.button").first.click()
    app = page.frame_locator("iframe")
    expect(app.get_by_role("img", name="Chance of having stopped")).to_be_visible()
    expect(app.locator("main")).to_contain_text(re.compile("synthetic", re.I))


def test_a_synthetic_figure_keeps_its_warning_in_the_chart_and_on_the_worklist(demo):
    visit = opened(demo.ehr, demo.service_url, "linda-morris", context="endocrine-discontinuation")
    visit.post("risk-assessment").raise_for_status()
    [saved] = summary(demo.ehr.records, "linda-morris")["Saved risk assessments"]
    assert "%" in saved.value and SYNTHETIC in saved.note
    rows = DictReader(followed(f"{demo.ehr.url}/worklist/synthetic-worklist.csv").text.splitlines())
    figures = [str(row) for row in rows if "(synthetic)" in str(row)]
    assert figures and all(SYNTHETIC in each for each in figures)


def test_what_the_patient_reports_reaches_her_chart_and_the_worklist(demo, page):
    page.goto(demo.ehr.url)
    page.get_by_role("link", name="Be Mei Chen").click()
    app = page.frame_locator("iframe")
    app.get_by_role("button", name="Arm swelling").click()
    app.get_by_text("Yes", exact=True).click()
    app.get_by_role("button", name="Send my answers").click()
    expect(app.get_by_text("Your answers were sent")).to_be_visible()
    page.get_by_role("link", name="Chart", exact=True).click()
    expect(page.locator(".card h3")).to_contain_text("Measure the right arm")
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Worklist").click()
    page = opened.value
    expect(page.locator("tbody tr").first).to_contain_text("Carol Whitfield")
    expect(page.locator("tbody tr", has_text="Mei Chen").first).to_contain_text("Measure the right arm")
    expect(page.locator("main")).not_to_contain_text("Ruth Adler")


@pytest.mark.parametrize("size", [WIDE, PHONE], ids=["wide", "phone"])
def test_each_kind_of_page_is_accessible_labelled_synthetic_and_fits(demo, page, axe, size):
    def check():
        page.evaluate("document.querySelectorAll('details').forEach(it => it.open = true)")
        assert axe(page) == [], page.url
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], page.url
        expect(page.get_by_text("Synthetic data: every patient is invented")).to_be_visible()

    hosts = set()
    page.on("request", lambda request: hosts.add(httpx.URL(request.url).host))
    page.set_viewport_size(size)
    charts = (
        "susan-oconnell",
        "linda-morris",
        "linda-morris/app",
        "mei-chen/portal",
        "nobody",
        "maria-alvarez",
    )
    for path in ("", "worklist", *(f"patients/{chart}" for chart in charts)):
        page.goto(f"{demo.ehr.url}/{path}")
        check()
    press(page, DISSECTION)
    press(page, "Sign")
    check()
    page.goto(f"{demo.service_url}/smart/launch")
    expect(page.get_by_role("heading", name="Choose a patient")).to_be_visible()
    check()
    assert hosts == {"localhost", "127.0.0.1"}


def test_every_chart_opens_with_its_hint(demo):
    for example in EXAMPLES.values():
        assert example.hint in httpx.get(f"{demo.ehr.url}/patients/{example.id}").text


def test_markup_in_a_chart_stays_text(demo, page):
    markup = "<img src=x onerror=alert(1)>"
    patient = demo.ehr.records.read("Patient", "carol-whitfield")
    demo.ehr.records.put({**patient, "name": [{"given": ["Carol"], "family": markup}]})
    for path in ("", "patients/carol-whitfield", "worklist"):
        page.goto(f"{demo.ehr.url}/{path}")
        expect(page.locator("main")).to_contain_text(markup)
        expect(page.locator("main img")).to_have_count(0)


def test_a_cards_markdown_gives_no_html_script_link_or_image():
    detail = "**bold** <script>x</script> [a](javascript:x) ![b](/static/icon.svg)"
    html = templates.from_string("{{ detail | markdown }}").render(detail=detail)
    assert set(re.findall(r"<(\w+)", html)) == {"p", "strong", "a"}
    assert re.findall(r'href="(.*?)"', html) == ["/static/icon.svg"]


def test_a_refused_hook_call_leaves_a_readable_chart_that_says_so(demo):
    async def no_keys(request, call_next):
        return Response(json.dumps({"keys": []})) if "jwks" in request.url.path else await call_next(request)

    demo.ehr.fault = no_keys
    chart = httpx.get(f"{demo.ehr.url}/patients/ruth-adler").text
    assert "onco-cds responded with 401" in chart and "Letrozole" in chart and "No cards" not in chart
