"""Finds totals and remarks among the last rows of a text file or a sheet."""

import re

from whichk._io.header import Row, Top, is_blank, is_word, stripped

MAX_FOOTER_ROWS = 40
TOTAL = (
    r"(?i)(?:^|\s)(?:(?:sub-?)?tota(?:l|ls|le|al|ux)|sum|summe|gesamt|insgesamt|suma|合计|合計|итого)"
    r"(?:$|[\s:])"
)
_SUMMARY = re.compile(
    rf"(?:grand|overall|column)?(?:{TOTAL[4:]})\W*|(?:average|avg|mean|median|min|max|minimum|maximum|std|sd"
    r"|st\.? ?dev|count|overall)\W*"
)
_ROW_COUNT = re.compile(r"(?i)[(\[]?[0-9,]+ (?:rows?|records?)\b.*")
_REMARK = re.compile(
    r"(?i)^[*#©(`†]|^(?:sources?|notes?|generated|exported|copyright|end of)\b|: |(?:\S+ ){5}"
)


def footer_length(rows: list[Row], top: Top) -> int:
    """How many of these last rows are blank, totals or remarks."""
    rows = stripped(rows)
    end = len(rows)
    while end > 0 and (not rows[end - 1] or _is_footer(rows[end - 1], rows[: end - 1], top)):
        end -= 1
    return len(rows) - end


def footer_notes(footer: list[Row]) -> list[str]:
    firsts = [next(cell.strip() for cell in row if cell.strip()) for row in footer if not is_blank(row)]
    return [f"Totals or remarks under the table are skipped, from {firsts[0][:40]!r} on."] if firsts else []


def _is_footer(row: Row, before: list[Row], top: Top) -> bool:
    words = [(j, cell) for j, cell in enumerate(row) if is_word(cell)]
    n_filled = sum(map(bool, row))
    if not words:
        return n_filled == 1 and bool(_ROW_COUNT.fullmatch(row[0]))
    column, label = words[0]
    misplaced = column in top.numeric and top.width > 1
    if n_filled == 1:
        # A lone name may be a row of gaps, and a lone word on a short line may be a row that was cut.
        if (
            misplaced
            or _REMARK.search(label)
            or _ROW_COUNT.fullmatch(label)
            or (len(row) < top.min_width and " " in label)
        ):
            return True
    elif _SUMMARY.fullmatch(label.lower()) and (len(words) == 1 or misplaced):
        return not any(other[column : column + 1] == [label] for other in before)  # "Average" may be a grade
    elif _REMARK.search(row[0]) and len(words) == n_filled and top.numeric:
        return True
    # After an empty row, whatever does not look like the table's rows is a remark.
    blank = next((i for i in reversed(range(len(before))) if not before[i]), None)
    if blank is None or len(before) - blank > MAX_FOOTER_ROWS:
        return False
    fitting = (other for other in (*before[blank + 1 :], row) if top.min_width <= len(other) <= top.width)
    return all(2 * sum(map(bool, other)) <= top.min_width for other in fitting)
