"""Postal addresses in Latin script. A city on its own is not one."""

import re

from casemill.privacy.recognizers.base import Rule
from casemill.privacy.spans import ADDRESS

_LETTERS = "A-Za-z\u00c0-\u024f"
_NAME = rf"[A-Z\u00c0-\u00de\u0100-\u017f][{_LETTERS}'-]{{0,24}}+\.?"
_PLAIN_SUFFIXES = (
    "street|st|avenue|ave|road|rd|boulevard|blvd|lane|ln|parkway|pkwy|highway|hwy|terrace|crescent"
    "|drive|dr|ct|cir|cres|tce|pde"
)
_OTHER_SUFFIXES = (
    "way|court|place|pl|circle|square|sq|close|gardens|grove|mews|row|walk|hill|park|trail|trl"
    "|loop|alley|plaza|pike"
    "|ter|path|ridge|heights|crossing|green|parade|rise|view|quay|wharf|broadway|turnpike"
    "|expressway|freeway|cove|run"
    "|vale|gate|yard|bend|hollow|commons|embankment|croft|cottages|villas|route"
)
_SUFFIXES = f"{_PLAIN_SUFFIXES}|{_OTHER_SUFFIXES}"
_NUMBER = r"\d(?<![\w$£€:/.,#-]\d)\d{0,5}[A-Za-z]?(?:[-/]\d{1,4}| 1/2)?"
_UNIT = (
    r"(?:(?:(?i:apt|apartment|suite|ste|unit|flat|floor|fl|room|rm|bldg|building)\b\.? ?#?|# ?)"
    r"(?:[A-Za-z]?-?\d{1,5}[A-Za-z]?|[A-Z])|\d{1,3}(?i:(?:st|nd|rd|th) (?:floor|fl)))\b"
)
_STATE = (
    "(?:A[KLRZ]|C[AOT]|D[CE]|FL|GA|HI|I[ADLN]|K[SY]|LA|M[ADEINOST]|N[CDEHJMVY]|O[HKR]|P[AR]|RI|S[CD]"
    "|T[NX]|UT|V[AT]|W[AIVY])"
)
_ZIP = r"\d{5}(?:-\d{4})?"
_POSTCODE = r"(?:[A-PR-UWYZ][A-HK-Y]?\d[A-Z\d]? ?\d[ABD-HJLNP-UW-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d)"
_AUSTRALIAN = r"(?:NSW|VIC|QLD|TAS|ACT|[WS]A|NT) \d{4}"
_BREAK = r"(?:[ ,\n\r]{1,8}+)"
_TOWN = rf"{_NAME}(?: (?:upon |on )?{_NAME}){{0,2}}"
_TAIL = (
    rf"(?:\.? (?:[NS][EW]|[NSEW]|North|South|East|West)\b)?(?:\.?{_BREAK}{_UNIT}){{0,2}}"
    rf"(?:\.?(?:{_BREAK}{_TOWN}){{0,3}}{_BREAK}(?:{_ZIP}|{_POSTCODE}|{_AUSTRALIAN})\b"
    rf"|,? (?:[a-z]{{2,15}},? ){{1,3}}(?i:{_STATE},? {_ZIP}|{_POSTCODE})\b|, {_TOWN}, {_STATE}\b)?"
)
_STREET_WORD = rf"(?:{_NAME}|\d{{1,3}}(?i:st|nd|rd|th)|of|de|la|del)"
_NOT_A_STREET = re.compile(
    r"(?i:\b(?:the|a|an|to|on|in|at|for|and|or|is|by|from|with|my|your|this|that|per|down|up|off"
    r"|min|mins|minutes?"
    r"|hours?|days?|miles?|km|blocks?|years?|wheel|[gtm]b|hard|flash|usb|ssd|disk|test|google|pm|am|one|two)\b)"
)
_STREET = re.compile(rf"(?i:.*?\d\S* (.*?)\b(?:{_SUFFIXES})\b)")
_FOREIGN_BEFORE = (
    r"(?:Rue|Rua|Via|Viale|Calle|Avenida|Avda\.|Av\.|Piazza|Corso|Chemin|Paseo|Praça|Carrer|ul\.|rue"
    r"|Avenue|Boulevard)"
)
_FOREIGN_ENDING = (
    "strasse|stra.e|str\\.|weg|platz|gasse|allee|straat|laan|gatan|v.gen|gade|vej|veien|katu|tie"
)


def _names_a_street(value: str) -> bool:
    """Not `a 10 minute drive` or `2 blocks down the road`."""
    match = _STREET.match(value)
    return not (match and _NOT_A_STREET.search(match[1].removeprefix("The ")))


RULES = [
    Rule(
        ADDRESS,
        rf"{_NUMBER},? (?:(?:{_STREET_WORD} ){{1,4}}(?=[A-Z])(?i:{_SUFFIXES})|"
        rf"(?:[\w'.]{{1,20}}+ ){{1,3}}(?i:{_PLAIN_SUFFIXES}|close|court)"
        rf"|(?:[NSEW]\.? )?(?:Broadway|(?:Highway|Route|County Road) \d{{1,4}}))\b(?!-){_TAIL}",
        near=rf"\d[a-z]?,? ([\w'.?-]+ ){{0,4}}({_SUFFIXES})\b",
        reach=80,
        valid=_names_a_street,
    ),
    Rule(
        ADDRESS,
        rf"(?i:\b(?:p\.? ?o\.? ?box|post office box|(?:psc|unit) \d{{1,5}},? box) #?\d{{1,6}})"
        rf"(?:{_BREAK}(?i:[adf]po a[aep]))?{_TAIL}",
        near=r"(\bp\.? ?o\.? ?|office |\d,? )box #?\d",
        reach=22,
    ),
    # The flat that comes before a street or a named building, and the street that comes before a flat.
    Rule(
        ADDRESS,
        rf"\b{_UNIT}(?:/\d{{1,4}}\b|,? (?:(?:{_NAME} ){{1,3}}(?:House|Court|Mansions|Building|Tower|Lodge)\b{_TAIL}|"
        rf"(?=\d{{1,4}}[a-zA-Z]?,? (?:[A-Z]|(?:[a-z]+ ){{1,2}}(?:{_PLAIN_SUFFIXES})\b))))",
        near=r"\b(flat|apartment|apt\.?|unit|suite) \w{1,4}(,? |/)\w",
        reach=18,
    ),
    Rule(
        ADDRESS,
        rf"\b(?:{_NAME} ){{1,2}}(?:Cottage|House|Farm|Lodge)(?=, (?:\d{{1,4}} )?(?:{_NAME} ){{1,3}}"
        rf"(?i:{_SUFFIXES})\b)(?:, (?:\d{{1,4}} )?{_TOWN}){_TAIL}",
        near=r"\b(cottage|house|farm|lodge), \w",
        reach=48,
    ),
    Rule(
        ADDRESS,
        rf"{_NUMBER} (?:\d{{1,5}} )?(?:{_NAME} )(?:[{_LETTERS}.'-]{{1,24}}+ ){{0,3}}"
        rf"(?:\d{{1,4}}\.?)?[ ,\n]{{0,6}}(?=(?:Apt|Suite)\b){_UNIT}{_TAIL}",
        near=r"\b(apt\.?|suite) \d",
        reach=64,
    ),
    Rule(
        ADDRESS,
        r"(?=[\dA-ZÄÖÜÅØabru])"  # only to pass over the rest quickly
        rf"(?:\b\d{{1,5}},? )?(?:\b{_FOREIGN_BEFORE} (?:[a-z']{{1,5}} ){{0,2}}(?:{_NAME},? ){{1,3}}\d{{1,4}}\b"
        rf"|(?<=\d )(?i:rue|avenue|boulevard) (?:[a-z']{{1,5}} ){{0,2}}{_TOWN}(?<!\.)"
        rf"|\b[A-ZÄÖÜÅØ][{_LETTERS}-]{{2,24}}(?:{_FOREIGN_ENDING}) \d{{1,4}}[a-z]?\b)"
        rf"(?:, \d{{4,5}} {_NAME}(?<!\.))?{_TAIL}",
        near=r"\b(ru[ae]|viale|calle|avenida|avda\.|av\.|piazza|corso|chemin|paseo|carrer|ul\.) |\b"
        rf"(?-i:Via) |\d (avenue|boulevard) |({_FOREIGN_ENDING}) \d",
        reach=40,
    ),
    Rule(
        ADDRESS,
        rf"[\s:]{{1,6}}(?P<value>{_NUMBER},? (?:\d{{1,4}} )?(?![AP]M\b){_TOWN}(?<!\.)(?: \d{{1,4}}\b)?{_TAIL})",
        after=r"\baddress(es)?( is| to| with|:)|\b(lives?|living|located|resides?|residing) at",
    ),
    # Any street, when a town and its code follow.
    Rule(
        ADDRESS,
        rf"(?:{_NUMBER}|\bOne) (?:{_STREET_WORD} ){{0,4}}{_NAME}(?:{_BREAK}{_UNIT})?(?:[,\n] ?{_TOWN}){{1,3}}"
        rf",?\s(?:{_STATE},? {_ZIP}|{_POSTCODE})\b",
        near=rf" (?-i:{_STATE},? \d{{5}}|[A-Z]{{1,2}}\d[A-Z\d]? \d[A-Z]{{2}})\b",
        reach=100,
    ),
    Rule(ADDRESS, rf"\b{_STATE},? (?P<value>{_ZIP})\b", near=rf", (?-i:{_STATE}),? \d{{5}}\b", reach=10),
    Rule(
        ADDRESS,
        r"\b[A-PR-UWYZ][A-HK-Y]?\d[A-Z\d]? \d(?!GB|TB|ST|ND|RD|TH)[ABD-HJLNP-UW-Z]{2}\b",
        near=r"\b[a-z]{1,2}\d[a-z\d]? \d[a-z]{2}\b",
        reach=8,
    ),
    Rule(
        ADDRESS,
        rf"(?: is| was| to)?[\s:]{{1,4}}(?P<value>{_ZIP}|\d{{4,6}}|(?i:{_POSTCODE}))\b",
        after=r"\b(zip|zip ?code|post ?code|postal code)\b",
    ),
]
