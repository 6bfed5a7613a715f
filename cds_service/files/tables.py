"""Reads every CSV table, as people and spreadsheets really save them.

The separator and the header row are found from the column names that the caller expects. How a column spells
its numbers or dates is settled by the whole column; what stays ambiguous is refused, with its line and value.
"""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from itertools import islice
from math import inf
from pathlib import Path
from typing import TypeVar

from cds_service.errors import UserError
from cds_service.files import spellings
from cds_service.files.bad_cells import BadCells, listed_lines
from fhir_mappings.text.encoding import text_of

T = TypeVar("T")

MAX_BYTES = 200_000_000
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50
_NOT_RECORDED = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "\\n", ".", "-"})
_FORMULA_ERRORS = frozenset({"#ref!", "#value!", "#name?", "#div/0!", "#num!", "#null!"})
ROUNDED = re.compile(r"\d[.,]\d+E\+\d+", re.I)  # as a spreadsheet writes a long number
WAS_ROUNDED = "may have been rounded. Save the column as text"
_SUMMARY_ROWS = frozenset({"total", "total:", "totals", "grand total", "subtotal"})
_RULED = " \t\xa0-"  # a row of only these is empty, or the line that a database draws under its header
YES_NO = dict.fromkeys(("yes", "y", "true", "t", "1", "1.0", "present"), True) | dict.fromkeys(
    ("no", "n", "false", "f", "0", "0.0", "absent"), False
)


class MissingColumns(UserError):
    pass


def _key(name: str) -> str:
    """The same for `Patient ID`, `patientId` and `patient_id`."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def _clean(cell: str) -> str:
    """A cell without its padding, or the marks that make a spreadsheet treat it as text."""
    cell = cell.strip(" \t\r\n\xa0\u202f\u200b\ufeff")
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell.removeprefix("'")


@dataclass
class Table:
    """Columns, read whole. A blank cell, or a column that the file lacks, gives "" or None."""

    path: Path
    separator: str
    lines: list[int]  # each row's line in the file
    cells: dict[str, list[str]]
    headings: Mapping[str, str]  # each column's heading in the file, where the user had to name it
    _bad: BadCells | None = None

    def __len__(self) -> int:
        return len(self.lines)

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Within it, a bad cell reads as a blank. They are all refused together as it ends."""
        if self._bad is not None:
            yield
            return
        self._bad = bad = BadCells()
        try:
            yield
        finally:
            self._bad = None
        if bad:
            raise UserError(bad.message(self.path, len(self)))

    def refuse(self, row: int, column: str, problem: str) -> None:
        """`problem` follows the quoted value: "is not a date"."""
        with self.checking():
            assert self._bad is not None  # noqa: S101
            value = self.cells[column][row] if column in self.cells else ""
            self._bad.add(self.lines[row], self.headings.get(column, column), value, problem)

    def texts(self, column: str) -> list[str]:
        return self.cells[column] if column in self.cells else [""] * len(self)

    def names(self, column: str) -> list[str]:
        """For cells that identify something. One that only marks a missing value, such as NULL, is blank."""
        recorded = set(self._recorded(column, _NOT_RECORDED | _FORMULA_ERRORS))
        return [text if text in recorded else "" for text in self.texts(column)]

    def choices(self, column: str, meanings: Mapping[str, T], expected: str = "") -> list[T | None]:
        """Each cell's meaning, whatever its case and spacing. A given meaning outranks a mark for a blank."""

        def spelling(text: str) -> str:
            # A spreadsheet may write the level 3 as 3.0 or 3,00. With three zeros it could be thousands.
            text = re.sub(r"^(\d+)[.,]00?$", r"\1", text)
            return re.sub(r"[\s_/&]+|(?<=\w)-(?=\w)", "", text.casefold())

        known = {spelling(text): meaning for text, meaning in meanings.items()}

        def read(text: str) -> T:
            if spelling(text) not in known:
                raise ValueError(f"is not {expected or 'one of ' + ', '.join(meanings)}")
            return known[spelling(text)]

        return self._read(column, read, _NOT_RECORDED.difference(meanings))

    def flags(self, column: str) -> list[bool | None]:
        return self.choices(column, YES_NO, "yes or no")

    def filled(self, column: str) -> list[bool]:
        """Whether each cell says anything other than "no"."""
        said = {text for text in self._recorded(column) if YES_NO.get(text.casefold(), True)}
        return [text in said for text in self.texts(column)]

    def numbers(
        self, column: str, low: float = -inf, high: float = inf, *, refuse_outside: bool = True
    ) -> list[float | None]:
        """The limits also settle a number that can be read in two ways."""
        read = spellings.number_reader(self._recorded(column), self.separator, low, high, refuse_outside)
        return self._read(column, read)

    def dates(self, column: str) -> list[date | None]:
        return self._read(column, spellings.date_reader(self._recorded(column)))

    def _recorded(self, column: str, blanks: frozenset[str] = _NOT_RECORDED) -> list[str]:
        return [text for text in dict.fromkeys(self.texts(column)) if text.casefold() not in blanks]

    def _read(
        self, column: str, read: Callable[[str], T], blanks: frozenset[str] = _NOT_RECORDED
    ) -> list[T | None]:
        values, problems = {}, {}
        for text in self._recorded(column, blanks):
            try:
                values[text] = read(text)
            except ValueError as error:
                problems[text] = str(error)
        with self.checking():
            for row, text in enumerate(self.texts(column) if problems else ()):
                if text in problems:
                    self.refuse(row, column, problems[text])
        return [values.get(text) for text in self.texts(column)]


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    aliases: Mapping[str, str] | None = None,
    headings: Mapping[str, str] | None = None,
    max_bytes: int = MAX_BYTES,
) -> Table:
    """The named columns; others are ignored. `aliases` gives the column that another heading stands for.

    `headings` is the user's own word on which heading holds a column, and outranks the rest.
    """
    names = {_key(name): name for name in (*required, *optional)}
    names = {_key(alias): name for alias, name in (aliases or {}).items() if name in names.values()} | names
    headings = headings or {}
    names = {key: name for key, name in names.items() if name not in headings}
    names |= {_key(heading): name for name, heading in headings.items()}
    stream = io.StringIO(_text(path, max_bytes), newline="")
    labels = {name: name for name in required} | {name: repr(heading) for name, heading in headings.items()}
    separator, header_line, header = _find_header(path, stream, names, labels)

    places: dict[str, int] = {}
    for place, heading in enumerate(header):
        # A column's own name outranks an alias.
        if (name := names.get(_key(heading))) and (
            name in headings or _key(heading) == _key(name) or _key(name) not in map(_key, header)
        ):
            if name in places:
                raise UserError(f"{path}, line {header_line}: two columns are {name}. Remove one")
            places[name] = place

    lines: list[int] = []
    cells: dict[str, list[str]] = {name: [] for name in places}
    # Most cells repeat: each spelling is cleaned and stored once.
    columns: list[tuple[int, list[str], dict[str, str]]] = [
        (places[name], cells[name], {}) for name in places
    ]
    for line, row in _rows(path, stream, separator, header_line, header):
        lines.append(line)
        for place, column, seen in columns:
            cell = row[place]
            column.append(seen[cell] if cell in seen else seen.setdefault(cell, _clean(cell)))
    return Table(path, separator, lines, cells, headings)


def _text(path: Path, max_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    if len(data) > max_bytes:
        raise UserError(f"{path} is larger than the limit of {max_bytes / 1e6:g} MB")
    text = text_of(data)
    if "\0" in text:
        raise UserError(f"{path} is not a text file. Save it as CSV, in UTF-8")
    return text


def _find_header(
    path: Path, stream: io.StringIO, names: Mapping[str, str], required: Mapping[str, str]
) -> tuple[str, int, list[str]]:
    """The first line, below any title, that names every required column. Leaves the stream just after it."""
    nearest: tuple[set[str], int, list[str]] = set(), 0, []
    for line, text in enumerate(islice(stream, _HEADER_WITHIN_LINES), 1):
        for separator in _SEPARATORS:
            header = next(
                csv.reader([text[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), []
            )
            found = {names[key] for key in map(_key, header) if key in names}
            if found.issuperset(required):
                return separator, line, header
            if len(found) > len(nearest[0]):
                nearest = found, line, header
    found, line, header = nearest
    missing = ", ".join(label for name, label in required.items() if name not in found)
    if not found:
        raise MissingColumns(f"{path} has no header row. It needs the columns {missing}")
    others = [
        repr(heading.strip()[:40]) for heading in header if heading.strip() and _key(heading) not in names
    ]
    unused = f" Not recognised: {', '.join(others[:40])}" if others else ""
    raise MissingColumns(f"{path}, line {line}: the header has no column {missing}.{unused}")


def _rows(
    path: Path, stream: Iterable[str], separator: str, header_line: int, header: list[str]
) -> Iterator[tuple[int, list[str]]]:
    width = max(place for place, heading in enumerate(header, 1) if heading.strip())
    # Only a strict reader notices an unclosed quote, but it also refuses spaces after a closing one.
    padding = re.compile(f'" +(?=[{separator}\r\n]|$)')
    text = (padding.sub('"', line) if '" ' in line else line for line in stream)
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    end, ragged = header_line, []
    try:
        for row in reader:
            line, end = end + 1, header_line + reader.line_num
            # Files that were joined end to end repeat the header.
            if not "".join(row).strip(_RULED) or row[1:] == header[1:] != []:
                continue
            if (row[0].startswith("#") and not any(row[1:])) or row[0].strip().casefold() in _SUMMARY_ROWS:
                continue
            if len(row) < width or "".join(row[len(header) :]).strip():
                ragged.append((line, len(row)))
            else:
                yield line, row
    except csv.Error as error:
        raise UserError(f"{path}, line {end + 1}: {error}. Look for a stray or unclosed quote") from None
    if ragged:
        counts = " or ".join(map(str, sorted({count for _, count in ragged})[:5]))
        raise UserError(
            f"{path}, {listed_lines([line for line, _ in ragged])}: {counts} values under {width} headings. Look "
            f"for a missing or extra {separator!r}, or for a note among the rows; quote a value that holds one"
        )
