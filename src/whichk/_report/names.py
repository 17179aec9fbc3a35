"""A cluster in words: its traits as lines, its name, and a sentence for a slide."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from whichk._errors import listed
from whichk._preprocessing.vocabulary import LATITUDE
from whichk._report.evidence import WITHIN, Cluster, ColumnUse, Terms, Trait
from whichk._report.wording import amount, degrees, name, number, percent, shortened

NAME_ROOM = 48  # characters, past which a name makes do with one trait
MOST = 0.7  # of a cluster's rows, for its name to say flatly that they have something
ALSO_NAMED, NAMING_TERMS = 2, 3
CODE_LENGTH = 4  # so short a word, as in A9, says nothing by itself
NO_DIFFERENCE = "no clear difference in any one column that was used"
WORDS = {"around": "around", "high": "high", "low": "low", "middle": "mid-range", "spread": "widely spread"}
AGES = {"high": "older", "low": "younger", "higher": "older", "lower": "younger"}
_QUANTIFIER = re.compile(r"^(?:your|n|num|nb|mnt|amt|(?:number|no) of) (?=\w)")
_UNIT = re.compile(
    r"(?i)(?<=\S)\s*[(\[]([^()\[\]]+)[)\]]$|[_ .](mm|cm|km|kg|mg|ml|eur|usd|gbp|(?<=mass.|ight.)g)$"
)


def labelled(columns: Sequence[ColumnUse]) -> list[ColumnUse]:
    """With a label and a topic each. Columns that differ only in what plain words drop keep their names."""
    topics = [_plain(column.question or column.name) for column in columns]
    counts = Counter(topics)
    topics = [own if own and counts[own] == 1 else c.name for own, c in zip(topics, columns, strict=True)]
    short = zip(columns, shortened([column.name for column in columns]), shortened(topics), strict=True)
    return [column._replace(label=label, topic=topic) for column, label, topic in short]


def _is_question(text: str) -> bool:
    return _UNIT.sub("", text).count(" ") >= 5 or text.endswith("?") or "..." in text


def _plain(heading: str) -> str:
    """CASH_ADVANCE, cashAdvance and Cash Advance ($) give "cash advance". GDP and questions stay."""
    if _is_question(heading):
        return heading
    words = re.sub(r"_|(?<=[a-z])\.(?=[A-Za-z])|(?<=[a-z]{2})(?=[A-Z])", " ", _UNIT.sub("", heading)).split()
    shouts = heading.isupper() and any(len(word) > 4 and word.isalpha() for word in words)
    lowered = (word.lower() if shouts or (word[1:].islower() and word.isalpha()) else word for word in words)
    return _QUANTIFIER.sub("", " ".join(lowered))


def _word(trait: Trait) -> str:
    return f"slightly {trait.kind}er" if trait.is_slight else WORDS[trait.kind]


def _value(trait: Trait) -> str:
    """The level, or the answers on a scale, that the rows in a share have; "" for a range of numbers."""
    if not (trait.share and trait.share.cut and (answers := trait.column.answers)):
        return name(trait.level)
    cut = int(trait.share.cut)
    chosen = [*map(name, answers[cut:] if trait.kind == "high" else answers[:cut])]
    return " or ".join(chosen) if len(chosen) <= 2 else f"{chosen[0]} to {chosen[-1]}"


def _condition(trait: Trait, subject: str) -> str:
    """What the rows in a share have."""
    if _value(trait) or trait.share is None or (cut := trait.share.cut) is None:
        return f"{subject} = {_value(trait)}"
    if trait.is_flag:
        return f"{'some' if trait.kind == 'high' else 'no'} {subject}"
    bound = amount(cut, trait.column, abs(cut) / 1e4)
    return f"{subject} above {bound}" if trait.kind == "high" else f"{subject} at most {bound}"


def _around(trait: Trait, subject: str) -> str:
    """A place to about a tenth of its size, or a time of day."""
    if site := trait.site:
        decimals = min(max(3 - math.floor(math.log10(max(site.radius, 0.1))), 1), 4)
        rest = [word for word in trait.column.topic.split() if word.lower() not in LATITUDE]
        centre = f"{degrees(site.latitude, 'NS', decimals)}, {degrees(site.longitude, 'EW', decimals)}"
        return " ".join([*rest, "around", centre])
    return f"{subject} around {amount(trait.medians.own, trait.column)}" if trait.medians else subject


def _figures(trait: Trait, unit: str = "") -> tuple[str, str]:
    """The cluster's, and the other rows' if they are given."""
    if trait.site:
        return f"{percent(WITHIN)} within {number(float(f'{trait.site.radius:.2g}'))} km", ""
    if trait.share:
        return percent(trait.share.own), percent(trait.share.others)
    assert trait.medians is not None
    own, others, (low, high), _ = trait.medians
    column = trait.column._replace(unit=trait.column.unit or unit)
    if trait.kind in ("high", "low"):
        theirs = column if unit == "%" else trait.column  # a word is said once
        return amount(own, column, abs(own - others)), amount(others, theirs, abs(own - others))
    ends = amount(low, trait.column, high - low), amount(high, column, high - low)
    return ends[1] if low == high else " to ".join(ends), ""


class Line(NamedTuple):
    """As in "high income: 87 (54)"."""

    said: str
    own: str
    others: str
    also: str
    trait: Trait

    def __str__(self) -> str:
        return f"{self.said}: {self.own}" + f" ({self.others})" * bool(self.others)


def lines(cluster: Cluster, limit: int) -> list[Line]:
    """What it does comes before what it lacks. A long list keeps a place for a category that was set aside."""
    aside = [trait for trait in cluster.large if not trait.column.used and trait.kind == "high"][: limit // 3]
    own = sorted(cluster.traits[: limit - len(aside)], key=lambda t: (t.is_slight, [*WORDS].index(t.kind)))
    return [Line(_said(trait), *_figures(trait), _also(trait.alike), trait) for trait in own + aside]


def _said(trait: Trait) -> str:
    if trait.kind == "around":
        return _around(trait, trait.column.label)
    if not (trait.share or trait.level):
        return f"{_word(trait)} {trait.column.label}"
    return "slightly more often " * trait.is_slight + _condition(trait, trait.column.label)


def _also(alike: Sequence[Trait]) -> str:
    ways: dict[str, list[str]] = {}
    for trait in alike:
        way = "" if trait.level or trait.kind == "around" else f"{WORDS[trait.kind]} "
        ways.setdefault(way, []).append(_said(trait).removeprefix(way))
    return "also " * bool(ways) + "; ".join(way + listed(own, ALSO_NAMED) for way, own in ways.items())


def _topic(trait: Trait) -> str:
    return f"“{trait.column.topic}”" if _is_question(trait.column.topic) else trait.column.topic


def _having(trait: Trait, *, in_name: bool) -> str:
    """A share's condition in plain words: "newsletter", "not churned", "plan: plus"."""
    topic, value = _topic(trait), _value(trait)
    if value and (not trait.is_flag or topic.startswith("“")):
        if in_name:
            return f"{topic}: {value}"
        is_answer = trait.column.answers or topic.startswith("“")
        return f"answering “{value}” to {topic}" if is_answer else f"{topic} “{value}”"
    if trait.is_flag and trait.kind == "low":
        return ("not " if re.match(r"is |\w+ed$", topic) else "no ") + re.sub("^(is|has) ", "", topic)
    said = topic.removeprefix("is ") if trait.is_flag else _condition(trait, topic)
    return said if len(said) > CODE_LENGTH else f"with {said}" if in_name else f"having {said}"


def sentence(cluster: Cluster, who: str) -> str:
    """`who` are its rows, as in "These 80 customers (13%)"."""
    if cluster.keywords and not cluster.traits:
        return f"{who} stand out for the words {listed(f'“{word}”' for word in cluster.keywords[:NAMING_TERMS])}."
    clauses = []
    for position, trait in enumerate(_leading(cluster.traits, 2)):
        found = _UNIT.search(trait.column.name)
        unit = (found[1] or found[2]) if found and found[0] not in trait.column.topic else ""
        own, others = _figures(trait, "" if any(map(str.isdigit, unit[:1])) else unit)
        if trait.share:
            said, figures = _having(trait, in_name=False), f"{own} of them, against {others} of the rest"
        elif trait.kind == "around":
            said, figures = _around(trait, _topic(trait)), own if trait.site else f"half from {own}"
            said = "lying " * said.startswith("around") + said
        else:
            said = f"{_word(trait).removeprefix('slightly ')} {_topic(trait)}"
            figures = f"typically {own}" + f", against {others} for the rest" * bool(others)
        clauses.append(f"{said} ({f'{own} against {others}' if position and others else figures})")
    if not clauses:
        return f"{who} show {NO_DIFFERENCE}."
    verb = "differ only slightly, with" if cluster.traits[0].is_slight else "stand out for"
    return f"{who} {verb} {' and '.join(clauses)}."


def _leading(traits: Sequence[Trait], count: int) -> list[Trait]:
    return [trait for trait in traits[:count] if trait.is_slight == traits[0].is_slight]


def default_names(traits: Sequence[Sequence[Trait]]) -> list[str]:
    """The shortest form of each that no other cluster has."""
    if len(traits) == 1:
        return ["All rows"]
    extremes = _extremes([trait for own in traits for trait in own])
    phrases = [
        [_phrase(each, any(each is one for one in extremes)) for each in _leading(own, len(own))]
        for own in traits
    ]
    said = Counter(phrase for own in phrases for phrase in own)
    forms, chosen = [_forms(own, phrases[c], c, said) for c, own in enumerate(traits)], [0] * len(traits)
    while True:
        keys = [frozenset(own[min(at, len(own) - 1)]) for own, at in zip(forms, chosen, strict=True)]
        if len(counts := Counter(keys)) == len(keys):
            break
        chosen = [at + (counts[key] > 1) for key, at in zip(keys, chosen, strict=True)]
    names = (_joined(own[min(at, len(own) - 1)]) for own, at in zip(forms, chosen, strict=True))
    return [re.sub(r"^[a-zà-ÿ]+\b", lambda word: word[0].title(), each) for each in names]


def term_names(keywords: Terms | None, markers: Terms | None, fallbacks: Sequence[str]) -> list[str]:
    """From each cluster's first keywords, or else its first markers, which keep their case."""
    found = []
    for cluster, fallback in enumerate(fallbacks):
        words, marks = (
            ", ".join(name(term, 24) for term in each.best[cluster][:NAMING_TERMS]) if each else ""
            for each in (keywords, markers)
        )
        found.append(words.capitalize() or marks or fallback or f"Cluster {cluster}")
    counts = Counter(found)
    return [each + f" ({cluster})" * (counts[each] > 1) for cluster, each in enumerate(found)]


def _joined(phrases: list[str]) -> str:
    """As in "high income and spending"."""
    way = re.match("(slightly )?(high(er)?|low(er)?|mid-range) ", phrases[0])
    if way and all(phrase.startswith(way[0]) and ", " not in phrase for phrase in phrases):
        return way[0] + listed(phrase.removeprefix(way[0]) for phrase in phrases)
    return ", ".join(phrases)


def _extremes(traits: Sequence[Trait]) -> list[Trait]:
    """Of several clusters that are high (or low) in a column, one that is well beyond the next."""
    reaches: dict[tuple[str, str], list[tuple[list[float], Trait]]] = {}
    for trait in traits:
        if trait.medians and not trait.is_slight and (sign := {"high": 1, "low": -1}.get(trait.kind)):
            ends = sorted(sign * end for end in trait.medians.quartiles)
            reaches.setdefault((trait.column.name, trait.kind), []).append((ends, trait))
    ordered = (sorted(own, key=lambda each: each[0]) for own in reaches.values())
    return [own[-1][1] for own in ordered if len(own) > 1 and own[-1][0][0] > own[-2][0][1]]


def _forms(traits: Sequence[Trait], phrases: list[str], cluster: int, times: Counter[str]) -> list[list[str]]:
    """Ever more particular; the last is the cluster's alone. One phrase will do only if no other has it too."""
    two = phrases[:2] or ["no clear trait"]
    first = two if len(_joined(two)) <= NAME_ROOM or times[two[0]] > 1 else two[:1]
    valued = [_valued(trait) or said for trait, said in zip(traits, two, strict=False)]
    longer = ([*two, phrase] for phrase in phrases[2:])
    return [first, two, *longer, valued or two, [*first[:-1], f"{first[-1]} ({cluster})"]]


def _valued(trait: Trait) -> str:
    if trait.medians is None or trait.column.answers:
        return ""
    low, high = trait.medians.usual
    return f"{_topic(trait)} near {amount(trait.medians.own, trait.column, high - low)}"


def _phrase(trait: Trait, is_extreme: bool) -> str:
    column, share, medians = trait.column, trait.share, trait.medians
    if trait.kind == "around":
        return _around(trait, _topic(trait))
    if column.answers and medians and not trait.is_slight and (medians.own != medians.others or not share):
        return f"{_topic(trait)}: {amount(medians.own, column)}"
    if share and (_value(trait) or (trait.is_flag and share.own >= MOST and not trait.is_slight)):
        often = "slightly more often " if trait.is_slight else "often " * (share.own <= 0.5)
        return often + _having(trait, in_name=True)
    *degree, word = ("very " * is_extreme + _word(trait)).split()
    if column.topic.lower() == "age" and word in AGES:
        return " ".join([*degree, AGES[word]]).replace("very", "much")
    return " ".join([*degree, word, _topic(trait)])
