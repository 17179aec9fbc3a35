"""Tables printed in columns of fixed width, whose cells may hold spaces or nothing at all."""

import re
from collections import Counter
from itertools import pairwise

import numpy as np

from whichk._io.layout import Text, decoded

LARGEST_BYTES = 2**22  # printed tables are small
ALIGNED_SHARE = 0.8  # of the lines; the others may be titles
FEWEST_LINES = 4  # among fewer, spaces line up by chance


def with_tabs(text: Text, name: str) -> bytes | None:
    """The same lines with tabs between their cells; None unless only the columns' places can tell those."""
    if len(text) > LARGEST_BYTES or text.find(b"  ") < 0 or text.find(b"\t") >= 0:
        return None
    lines = decoded(text[:], name).removeprefix("\ufeff").replace("\r\n", "\n").split("\n")
    lengths = Counter(len(line) for line in lines if line.strip())
    width = max(lengths, key=lengths.__getitem__, default=0)
    if lengths[width] < max(FEWEST_LINES, ALIGNED_SHARE * lengths.total()):
        return None
    first, *rows = (line for line in lines if len(line) == width and line.strip())
    separated = all(re.search(r'["|;]|,(?![0-9])', row) for row in rows)
    if separated or len({len(row.split()) for row in rows}) == 1:
        return None
    inked = np.array(rows).view("U1").reshape(-1, width) != " "
    runs = [found.span() for found in re.finditer(b"\x01+", inked.any(axis=0).tobytes())]
    gaps = [
        (end, start)
        for (_, end), (start, stop) in pairwise(runs)
        # The longest name alone may reach past one of its own spaces.
        if start - end > 1 or 2 * inked[:, start:stop].any(axis=1).sum() > len(rows)
    ]
    if not gaps:
        return None
    # A heading may be wider than its numbers, so each gap is cut where it disturbs the top lines least.
    top = lines[: lines.index(first) + 1]
    cuts = [
        min(range(*gap), key=lambda j: sum(bool(line[j : j + 1].strip()) for line in top)) for gap in gaps
    ]
    return "\n".join(_cut(line, cuts) for line in lines).encode()


def _cut(line: str, cuts: list[int]) -> str:
    inside = [cut for cut in cuts if cut < len(line)]
    if any(line[cut] != " " for cut in inside):  # a title or a remark
        return line
    return "\t".join(line[start:end].strip() for start, end in pairwise([0, *inside, None]))
