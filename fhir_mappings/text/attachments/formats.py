"""An attachment's bytes to text. Each library is imported only when its format is met."""

import re
from collections.abc import Callable

from fhir_mappings.text import limits
from fhir_mappings.text.encoding import text_of
from fhir_mappings.text.results import UnreadableError

_KINDS = {
    "text/plain": "text",
    "text/html": "HTML",
    "application/xhtml+xml": "HTML",
    "text/rtf": "RTF",
    "application/rtf": "RTF",
    "application/pdf": "PDF",
}
CONTENT_TYPES = frozenset(_KINDS)
# Not <b> or <i>: plain text may have those for emphasis, and read as HTML it would lose its line breaks.
_OPENS_AS_HTML = re.compile(
    r"\s*(?:<[?!][^>]*>\s*)*<(?:!doctype html|html|head|meta|link|title|style|body|main|article|section|header"
    r"|center|div|span|font|pre|p|h[1-6]|hr|br|table|ul|ol|dl)[\s/>]",
    re.I,
)


def attachment_text(data: bytes, content_type: str, out_of_time: Callable[[], bool]) -> str:
    """The text of a plain, HTML, RTF or PDF attachment. Raises UnreadableError, which says why not.

    This package has no clock. The caller keeps the deadline, and `out_of_time` is asked as a PDF is read:
    the other formats take a fraction of a second at their size limit.
    """
    kind = _KINDS.get(content_type.partition(";")[0].strip().lower())
    if kind is None:
        raise UnreadableError("Only plain text, HTML, RTF and PDF are read.")
    limit = limits.MAX_PDF_BYTES if kind == "PDF" else limits.MAX_BYTES
    if len(data) > limit:
        raise UnreadableError(f"The {kind} is larger than {limit // 1_000_000} MB.")
    try:
        text = _convert(kind, data, out_of_time)
    except UnreadableError:
        raise
    except Exception:
        # The libraries raise many kinds of error, and their messages can quote the report.
        raise UnreadableError(f"The {kind} is damaged.") from None
    limits.check_length(len(text))
    if "\0" in text:
        raise UnreadableError(f"The file is not {kind}.")
    if not text.strip():
        raise UnreadableError("There is no text in it.")
    return text.encode("utf-8", "replace").decode()  # RTF and PDF can spell half of a surrogate pair


def _convert(kind: str, data: bytes, out_of_time: Callable[[], bool]) -> str:
    if kind == "PDF":
        from fhir_mappings.text.attachments.pdf import pdf_text

        return pdf_text(data, out_of_time)
    text = text_of(data)
    # Markup may be labelled as plain text. Read as such, its tags and hidden parts would give wrong values.
    if kind == "RTF" or _is_rtf(text):
        return _rtf_text(text)
    if kind == "HTML" or _OPENS_AS_HTML.match(text):
        from fhir_mappings.text.attachments.markup import html_text

        return html_text(text)
    return text


def _is_rtf(text: str) -> bool:
    return text.lstrip().startswith("{\\rtf")


def _rtf_text(rtf: str) -> str:
    from striprtf.striprtf import rtf_to_text

    if not _is_rtf(rtf):
        raise UnreadableError("The file is not RTF.")
    depth = 0
    for brace in re.finditer(r"\\[\\{}]|[{}]", rtf):
        depth += (brace[0] == "{") - (brace[0] == "}")
        limits.check_depth(depth)
    if re.search(r"\\(?:striked?|deleted)1?(?![a-z0-9])", rtf):
        raise UnreadableError("The RTF has struck-out text, which cannot be told from the rest.")
    # striprtf's patterns for links and font tables can backtrack for hours. A report's values need neither,
    # so both become groups that it skips.
    rtf = re.sub(r"\\(?:fldinst|fonttbl)", r"\\*\\skipped", rtf, flags=re.I)
    return str(rtf_to_text(rtf, errors="replace"))  # type: ignore[no-untyped-call]
