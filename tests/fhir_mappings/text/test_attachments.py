import logging
from io import BytesIO

import pypdf
import pytest

from fhir_mappings.text import limits
from fhir_mappings.text.attachments.formats import attachment_text
from fhir_mappings.text.reader import read_report
from fhir_mappings.text.results import UnreadableError
from tests.support.attachments import (
    DIAGNOSIS,
    PICTURE,
    ROWS,
    SAME_REPORT,
    page,
    pdf,
    stream,
    text_of,
    with_picture,
)

PDF, HTML, RTF = "application/pdf", "text/html", "text/rtf"


def forms_in_forms():
    """Each form draws the next ten times, so that a small file asks for 100 million drawings."""
    form = b"/Subtype /Form /BBox [0 0 9 9] /Resources << /Font << /F1 3 0 R >> /XObject << /X %d 0 R >> >>"
    forms = [stream(b"/X Do " * 10 + b"q Q " * 50, form % (5 + n)) for n in range(8)]
    return pdf(b"/X Do", resources=b"/XObject << /X 4 0 R >>", extra=[*forms, stream(page("x"), form % 3)])


def with_password():
    writer, file = pypdf.PdfWriter(clone_from=BytesIO(SAME_REPORT["table.pdf"])), BytesIO()
    writer.encrypt("a password")
    writer.write(file)
    return file.getvalue()


REFUSED = {
    "another type": (lambda: b"GIF89a", "image/gif", "Only plain text"),
    "empty": (lambda: b"", "text/plain", "no text"),
    "empty page": (lambda: b"<p> </p>", HTML, "no text"),
    "binary": (lambda: b"PK\3\4\0\0", "text/plain", "not text"),
    "large": (lambda: b"a" * (limits.MAX_BYTES + 1), "text/plain", "larger than 1 MB"),
    "long": (lambda: b"a" * (limits.MAX_CHARACTERS + 1), "text/plain", "longer than"),
    "large PDF": (lambda: b"a" * (limits.MAX_PDF_BYTES + 1), PDF, "larger than 10 MB"),
    "deep HTML": (lambda: b"<div>" * 100_000 + b"x", HTML, "nested"),
    "deep RTF": (lambda: b"{\\rtf1" + b"{" * 100_000, RTF, "nested"),
    "not RTF": (lambda: b"Breslow", RTF, "not RTF"),
    "struck out": (lambda: rb"{\rtf1 Breslow {\strike 0.2 mm} 1.2 mm}", RTF, "struck-out"),
    "not PDF": (lambda: b"%PDF-1.4 Breslow", PDF, "damaged"),
    "password": (with_password, PDF, "password"),
    "pages": (lambda: pdf(*[page("x")] * (limits.MAX_PAGES + 1)), PDF, "more than 50 pages"),
    "one bomb": (lambda: pdf(b" " * 50_000_000), PDF, "expands"),
    "many bombs": (lambda: pdf(*[b" " * 900_000] * 10), PDF, "expands"),
    "forms": (forms_in_forms, PDF, "expands"),
    "deep PDF": (lambda: pdf(b"[" * 100_000), PDF, "damaged|expands"),
    "scan": (lambda: with_picture(PICTURE + page("Fax, page 1")), PDF, "Page 1 .* scanned"),
    "scanned addendum": (lambda: with_picture(page(DIAGNOSIS, *ROWS), PICTURE), PDF, "Page 2 .* scanned"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_cannot_be_read_is_refused_with_the_reason(case):
    make, content_type, reason = REFUSED[case]
    with pytest.raises(UnreadableError, match=reason) as error:
        text_of(make(), content_type)
    assert "Breslow" not in str(error.value)


def test_a_pdf_is_given_up_when_the_caller_is_out_of_time():
    with pytest.raises(UnreadableError, match="too long"):
        attachment_text(SAME_REPORT["table.pdf"], PDF, out_of_time=lambda: True)


def test_a_logo_does_not_make_a_page_a_scan():
    assert "1.2 mm" in text_of(with_picture(PICTURE + page(DIAGNOSIS, *ROWS)), PDF)


@pytest.mark.parametrize(
    ("name", "true", "label"),
    [("table.html", HTML, "text/plain"), ("table.rtf", RTF, "text/plain"), ("table.rtf", RTF, HTML)],
)
def test_markup_under_the_wrong_label_is_read_as_what_it_is(name, true, label):
    assert text_of(b"\r\n" + SAME_REPORT[name], label) == text_of(SAME_REPORT[name], true)


@pytest.mark.parametrize(
    "opening", ["<!-- export -->\n<html>", '<meta charset="utf-8">', "<pre>", "<span>", "<h1></h1>", "<br/>"]
)
def test_html_under_the_wrong_label_hides_its_struck_words_however_it_opens(opening):
    html = f"{opening}Breslow thickness: <del>9 mm</del>1.2 mm"
    assert text_of(html.encode(), "text/plain") == "Breslow thickness: 1.2 mm\n"


@pytest.mark.parametrize(
    "text", ["<b>Skin</b>\nClark II", "<1 mitosis\nClark II", "<Preliminary>\nClark II", "Clark II\n<p> 2"]
)
def test_plain_text_with_an_angle_bracket_stays_as_it_is(text):
    assert text_of(text.encode(), "text/plain") == text


def test_a_content_type_may_have_parameters():
    assert text_of("≥1 mm".encode(), "Text/Plain; charset=utf-8") == "≥1 mm"


def test_links_and_font_tables_that_would_make_the_rtf_library_backtrack_are_skipped():
    fonts, links = rb"\f1\fcharset0 " * 20_000, rb'{\field{\*\fldinst{HYPERLINK "a"}} }' * 10_000
    assert text_of(rb"{\rtf1{\fonttbl %s}%s Breslow}" % (fonts, links), RTF).strip() == "Breslow"


def test_a_damaged_pdfs_bytes_are_not_logged(caplog):
    caplog.set_level(logging.DEBUG)
    data = SAME_REPORT["table.pdf"].replace(b"/MediaBox [0 0", b"/Breslow 1 /Breslow 2 /MediaBox [0 0")
    assert "1.2 mm" in text_of(data, PDF)
    assert not caplog.records


def test_text_past_the_limit_is_refused():
    with pytest.raises(UnreadableError, match="longer than"):
        read_report("a" * (limits.MAX_CHARACTERS + 1), "breast")
