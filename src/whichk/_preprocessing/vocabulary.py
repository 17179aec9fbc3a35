"""Words in column names, by what they suggest. A word is never enough: the cells must agree."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ID = _words("id ids uid uuid guid pid idx rowid rownum rownames identifier serial sku isbn ssn 编号 序号")
NOT_ID = ("acid", "lipid", "paid", "bid", "fluid", "solid", "liquid", "covid")
NUMBERING = _words("no nr number code key rank rk #")
WHOLE_NUMBERING = _words("num index row ref obs case record sample")
_PERSON = "customer|cust|client|member|employee|emp|student|patient|subject|participant|respondent|user"
_THING = "account|acct|order|invoice|ticket|policy|household|loan|card|stock|product|item|store|transaction"
# Of a name's words, run together. CLIENTNUM is a reference, but order_num may count orders.
REFERENCE = re.compile(rf"#?(?:{_PERSON})|(?:{_PERSON}|{_THING})(?:id|no|code|key|#)|\w+(?:nr|nummer)")
REFERENCE_OR_COUNT = re.compile(f"(?:{_PERSON}|{_THING})num(?:ber)?")
ADDRESS = _words("zip zipcode postcode postal pincode plz fips phone telephone fax")
NAME = _words("name names title nom nombre nome naam country player company city state product")
CLASS = _words(
    "class classes label labels target species variety cultivar cultivator diagnosis outcome cluster "
    "segment truth classe clase klasse especie"
)
# These name a class only as the whole name: "quality" does, "air quality" does not.
WHOLE_CLASS = _words("type group category quality churn survived exited response result gt")
CATEGORY = _words(
    "type category cat group code region channel zone area district state country city county store "
    "branch dept department site sex gender race ethnicity status marital marriage education occupation "
    "job climate season month weekday dayofweek dow quarter origin color colour brand batch flag"
)
WHOLE_CATEGORY = _words("day key")
# With more than a few values, these are years of schooling, square metres or an intensity.
CATEGORY_OR_MEASURE = _words("education area color colour")
MEASURE = _words(
    "age income salary wage price cost amount revenue sales balance spend spending profit weight height "
    "length width depth distance duration temperature speed population score"
)
NEVER_ZERO = _words("age year weight height length width price rank rating score")
QUANTITY = MEASURE | _words(
    "count counts num number n nb total qty quantity size years months days hours times "
    "rating rate level satisfaction children kids dependents family rooms bedrooms bathrooms beds baths "
    "floors visits purchases orders products calls frequency tenure of per"
)
DATE = _words("date datum fecha dob dt time timestamp ts day joined created updated since signup born at")
YEAR = _words("year yr jahr año ano année annee")
AXES = _words("x y z w lat lon lng long latitude longitude")

_WORD = re.compile(r"[A-Z]+(?![a-zà-ÿ])|[A-Z]?[^\W\dA-Z_]+|#")


def words_of(name: str) -> list[str]:
    """ "CustomerID" gives customer, id. What is in brackets, usually a unit, is left out."""
    bare = re.sub(r"(?i)\bn[°º]", "#", re.sub(r"\(.*\)|\[.*\]", "", name))
    return [word.lower() for word in _WORD.findall(bare)]


def stem_of(name: str) -> str | None:
    """What pixel_3_4 and pixel_0_1 share; None for a name with no number in it."""
    stem, numbers = re.subn(r"[0-9]+", "", name)
    return stem if numbers else None
