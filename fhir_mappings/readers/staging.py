"""TNM categories and stage groups in a short text, such as "Stage IIB (pT3b, cN0, cM0)"."""

import re
from functools import lru_cache
from typing import NamedTuple

STAGING = frozenset({"t_category", "n_category", "m_category", "stage"})

_LONGEST = 300
_GROUP = r"[ycp]{0,2}(?P<level>IV|III|II|I|[0-4])[ -]?(?P<part>[A-D](?![a-z]))?[1-3]?(?![a-z0-9])"
_ALONE = re.compile(_GROUP, re.I | re.ASCII)
_NAMED = re.compile(rf"\b(?:stage|stg|ajcc)(?: group)?[:.]? ?{_GROUP}", re.I | re.ASCII)
_CATEGORY = re.compile(
    r"(?P<prefix>[yr]{0,2}[cp]|y)?(?P<letter>[TNM])(?P<level>is|[0-4X])"
    r"(?P<part>mic?|[abd]|(?<=[14])c|c(?![TNM])|)"  # the c of pT2cN0 is the next one's prefix
    r"(?P<sentinel> ?\(sn\))?",
    re.I | re.ASCII,
)
# A run of categories with nothing between them, as in pT2N1aM0, is one word.
_WORD = re.compile(r"[a-z0-9]+(?: ?\(sn\))?", re.I | re.ASCII)
_DOUBT = re.compile(
    r"\b(not|no evidence|without|rule out|r/o|vs|versus|or|possibl[ey]|probabl[ey]|suspect\w*|concern|likely|risk"
    r"|family|mother|father|sister|brother|kidney|ckd|renal|lymph[o]?edema|pressure|prolapse|fibrosis)\b|\?"
    r"|\b(I{1,3}|[0-3])[A-D]? ?(-|/|to) ?(IV|I{1,3}|[1-4])",
    re.I,
)
_ROMAN = {"i": "1", "ii": "2", "iii": "3", "iv": "4"}
_DATE = re.compile(r"\d{1,4}[-/]\d{1,2}[-/]\d{1,4}")


class Staged(NamedTuple):
    name: str  # of the fact
    level: str  # "3" of pT3b
    part: str = ""  # "b" of pT3b
    prefix: str = ""  # "p" of pT3b


def staged_in(text: str, *, is_stage_field: bool = True) -> tuple[Staged, ...]:
    """Empty if the text hedges. Outside a stage field, a lone "T4" may be a vertebra, and is not read."""
    return _staged_in(text[:_LONGEST], is_stage_field)


@lru_cache(maxsize=4096)  # the names of diagnoses recur in every chart
def _staged_in(text: str, is_stage_field: bool) -> tuple[Staged, ...]:
    text = _DATE.sub("", text).strip()
    groups = list(_NAMED.finditer(text)) or (list(filter(None, [_ALONE.fullmatch(text)])) * is_stage_field)
    found = [
        Staged("stage", _ROMAN.get(each["level"].lower(), each["level"]), (each["part"] or "").lower())
        for each in groups
    ]
    categories = _categories(text)
    if is_stage_field or len(categories) > 1 or any(each.prefix for each in categories):
        found += categories
    return () if found and _DOUBT.search(text) else tuple(dict.fromkeys(found))


def _categories(text: str) -> list[Staged]:
    found, carried = [], ""
    for word in _WORD.findall(text):
        matches = list(_CATEGORY.finditer(word))
        if "".join(each[0] for each in matches) != word:
            continue
        for each in matches:
            letter, level, own = each["letter"].lower(), each["level"].lower(), (each["prefix"] or "").lower()
            carried = own or carried
            # After a skin biopsy people write "pT3b N0", although no node has been examined.
            prefix = carried if own or each["sentinel"] or level != "0" else carried.replace("p", "")
            if level != "x":
                found.append(Staged(f"{letter}_category", level, each["part"].lower()[:2], prefix))
    return found
