"""What the name of a column suggests."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#")
_IDS = ("id", "uid", "uuid")
_COUNTERS = ("index", "idx", "number", "num", "no", "nr", "row", "unnamed", "#")
_CODES = ("zip", "zipcode", "postcode", "plz", "sku", "code")
_SUBJECTS = (
    *("account", "client", "customer", "device", "employee", "household", "member"),
    *("participant", "patient", "person", "shop", "store", "student", "subject"),
    "user",
)
_DATES = ("date", "datetime", "birthdate", "birthday", "dob")
_PREPOSITIONS = ("at", "by", "for", "from", "of", "on", "per", "since", "to", "until")
_PARTICIPLES = ("born", "bought", "built", "due", "paid", "seen", "sent", "sold")
_TIMES = (
    *("date", "day", "epoch", "hour", "month", "ms", "period", "quarter", "seconds"),
    *("step", "t", "time", "timestamp", "ts", "week", "year", "yr"),
)


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)] or [""]


def names_an_id(name: str) -> bool:
    words = _words(name)
    return words[0] in _IDS or words[-1] in _IDS


def names_a_counter(name: str) -> bool:
    return _words(name)[-1] in _COUNTERS


def names_a_code(name: str) -> bool:
    return _words(name)[-1] in _CODES


def names_a_class(name: str) -> bool:
    return _words(name)[-1] in ("class", "label", "category", "type")


def names_a_subject(name: str) -> bool:
    """As do patient and customer_no, but not patient_age."""
    first, *rest = _words(name)
    return first in _SUBJECTS and set(rest) <= {*_IDS, *_COUNTERS, "code", "name"}


def names_a_date(name: str) -> bool:
    """As do order_date, date_of_birth and sold_on; not pay_at_start_date or add_on."""
    match _words(name):
        case ["day"] | ["date", "of", _] | ["date", "start" | "end" | "from" | "to"]:
            return True
        case ["date", event] | [*_, event, "on" | "at"] if _is_participle(event):
            return True
        case words:
            return words[-1] in _DATES and set(words[1:]).isdisjoint(_PREPOSITIONS)


def _is_participle(word: str) -> bool:
    return word in _PARTICIPLES or (word.endswith("ed") and not word.endswith("eed"))


def names_a_time(name: str) -> bool:
    return any(word in _TIMES for word in _words(name))
