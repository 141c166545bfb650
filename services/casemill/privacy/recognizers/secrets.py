"""Passwords, API keys, tokens and private keys."""

import re
from collections.abc import Iterator, Sequence

from casemill.privacy.base64_text import decoded
from casemill.privacy.lexicon import lexicon
from casemill.privacy.recognizers.base import Recognizer, Rule
from casemill.privacy.spans import PASSWORD, SECRET, Span

_PREFIXES = (
    r"(?:[sr]k|pk_live|whsec|gh[pousr]|github_pat|glpat|hf|npm|pypi|gsk|xai|pplx|r8|dop_v1|shp"
    r"(?:at|ss|ca)|lsv2|sbp|nvapi"
    r"|xox[abeprs]|xapp|tvly|GOCSPX|sq0[a-z]{3})[-_]|AIza|ya29\.|SG\.|hvs\.|dapi|ATATT|LTAI|AKID"
)
_STAND_IN = re.compile(
    r"\$[A-Z_]+|[$%]?[{<\[(].*[}>\])]s?|\W*|[A-Z]+(?:_[A-Z]+)+"
    r"|(?i:(?:your|the|example|insert|enter)[-_ ]\D*|[x*-]{3,}|n/a"
    r"|null|none|nil|true|false|undefined|string|str|secretstr|redacted|required|optional|hidden)"
)
_CODE = re.compile(
    r"[A-Za-z_][\w.]*[(\[]|[A-Za-z_]+(?:\.[A-Za-z_]\w*)+$|_*[a-z]+(?:_[a-z]+|[A-Z][a-z]+)+$|https?:|[~.]?/"
)
_WORD = r"""[^\s"'`\\\x1a\u3001-\u9fff]{3,128}"""
_UNPUNCTUATED = r"(?<![.,;:)?])"
_SENTENCE = re.compile(r"(?:(?![.?] )[^\n。{}]){1,80}+[!-~]{0,40}+")
_IN_A_WORD = r"[!#-&*+\--:=?-Z^_a-z~]"
_MIXED = re.compile(
    rf"(?<!{_IN_A_WORD})(?=[^\s\d/]*+\d)(?:(?!/){_IN_A_WORD}){{8,40}}(?<![.:?])(?![\w(/])", re.ASCII
)
_SYSTEMS = frozenset({"windows", "office", "outlook", "bcrypt", "argon", "base", "oauth", "python"})


def is_literal(value: str) -> bool:
    """Not a variable, a mask or a type's name, which stand where a secret would."""
    return not _STAND_IN.fullmatch(value)


def is_password(value: str) -> bool:
    """For a value without quotes, which could as well be prose or code."""
    words = value.lower().rstrip("!").split("-")
    is_prose = (
        lexicon().ordinary.issuperset(words) and len(words) < 4 and not (value.istitle() and value[-1] == "!")
    )
    is_amount = re.fullmatch(r"-?\d{1,3}|\d+\.\d+", value)
    return is_literal(value) and not (_CODE.match(value) or is_prose or is_amount or value[0] in "{[<")


def is_token(value: str) -> bool:
    if len(value) < 8 or " " in value or not is_literal(value) or _CODE.match(value):
        return False
    return bool(re.search(r"\d|[a-z][A-Z].*[a-z][A-Z]", value)) or len(value) >= 20


def _is_random(value: str) -> bool:
    """Not `hf_hub_download_with_retries` or `sk-learn-is-a-library`."""
    return any(
        len(part) >= 12 and (len(part) >= 20 or not (part.isalpha() and part.islower()))
        for part in re.split(r"[-_.]", value)
    )


def _is_a_login(value: str) -> bool:
    """Basic authentication's `user:password` in base64."""
    return bool(re.fullmatch(r"[^\s:]*:.*\n?", decoded(value) or ""))


class PasswordsNearby(Recognizer):
    """Whatever looks like a password in the rest of a sentence that speaks of one."""

    def __init__(self, *, chinese: bool = False) -> None:
        trigger = r"\b(passwords?|creds|credentials|(log|logg?ing|logged|sign|signing) ?in (with|using)) "
        super().__init__(PASSWORD, trigger="密码" if chinese else trigger, chinese=chinese)

    def spans(self, text: str, hits: Sequence[int]) -> Iterator[Span]:
        done = 0
        for hit in hits:
            if hit >= done and (sentence := _SENTENCE.match(text, hit)):
                done = sentence.end()
                words = _MIXED.finditer(text, hit, done)
                yield from (Span(*word.span(), PASSWORD) for word in words if _looks_chosen(word[0]))


def _looks_chosen(word: str) -> bool:
    """Letters and digits as people mix them. Not a code in capitals, a product or an e-mail address."""
    letters = re.findall("[A-Za-z]+", word)
    return bool(
        re.search(r"[a-z]{3}", word)
        and letters[0].lower() not in _SYSTEMS
        and letters[0].lower() not in lexicon().things
        and not re.search(r"\w[._:=-][a-zA-Z\d]|^[\da-f]+$", word)
    )


RULES = [
    PasswordsNearby(),
    PasswordsNearby(chinese=True),
    Rule(PASSWORD, rf"""["']?(?P<value>{_WORD})""", after=r"\bmysql\w* [^\n]*(?-i: -p)", valid=is_password),
    Rule(
        PASSWORD,
        r"[a-z ]{0,24}?(?: is| was|:) (?P<value>\d{4,8})(?![\w-]|[.,]\d)",
        after=r"\bcode (that )?(you|i|they|we) (just )?(sent|texted|emailed|got|received)",
    ),
    Rule(
        SECRET,
        # Up to the end line, or as far as it goes when it was cut short.
        r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:\s*+(?:[A-Za-z-]{4,12}: [^\n\"\\]{0,80}|[A-Za-z0-9+/=]{16,}+|[A-Za-z0-9+/=.]++"
        r"(?=\s*+(?:-----END|=|\Z))))*+"
        r"(?:\s*+-----END [A-Z0-9 ]{0,30}-----)?",
        near=r"PRIVATE KEY( BLOCK)?-----",
        reach=60,
    ),
    Rule(
        SECRET,
        rf"(?<![A-Za-z0-9])(?:{_PREFIXES})[\w-]{{14,}}+(?:\.[\w-]{{16,}}+)*+",
        near=rf"\b({_PREFIXES})[\w-]{{8}}",
        reach=24,
        valid=_is_random,
    ),
    Rule(SECRET, r"A[KS]IA[A-Z0-9]{16}\b", near=r"\bA[KS]IA[A-Z0-9]{4}", reach=8),
    Rule(
        SECRET,
        r"eyJ[\w-]{14,}+(?:\.{1,2}[\w-]++){0,4}",
        near=r"\beyJ",
        reach=3,
        valid=lambda value: "." in value,
    ),
    Rule(SECRET, r"[\w/-]{20,200}", after=r"hooks\.slack\.com/services/|discord(app)?\.com/api/webhooks/"),
    Rule(SECRET, r"[\w.~+/-]{8,}+=*+", after=r"\bbearer |authorization\W{1,6}(basic|token) ", valid=is_token),
    Rule(SECRET, r"[\w+/-]{8,}+=*+", after=r"""\bbasic |auth\\*["']? ?[:=] ?\\*["']?""", valid=_is_a_login),
    Rule(
        SECRET,
        r"[\w%+/=.-]{16,}+",
        after=r"[?&](key|sig|signature|x-amz-signature|x-amz-credential|auth)=",
        valid=is_token,
    ),
    Rule(
        SECRET,
        r"""(?: is| was)?:? ["'`]?(?P<value>[\w+/=.-]{16,}+(?<!\.)|[\w+/=-]{16,}+)""",
        after=r"\b((api|access|secret|license|private|my) ?key|token|secret)\b",
        valid=lambda value: (
            is_token(value) and _is_random(value.replace("-", "")) and re.search(r"\d", value)
        ),
    ),
    Rule(PASSWORD, r"""[^\s:/@"\\]{0,64}+:(?P<value>[^\s/"\\]{1,128})@""", after="://", valid=is_literal),
    Rule(
        PASSWORD,
        rf"""["']?[\w.@-]{{1,64}}+:(?P<value>{_WORD})""",
        after=r"curl [^\n]*(-u|--user) ",
        valid=is_literal,
    ),
    Rule(
        PASSWORD,
        r"""(?: (?:for|on|of|to) [\w. @-]{1,30}?)?(?: (?:is|was|to|as|should be)(?: now| still)?|'s)?:? """
        r"""\\*(?:["'`“](?P<value>[^"'`”\\\n]{3,64}))\\*["'`”]""",
        after=r"\b(password|passphrase|passcode)",
        valid=lambda value: is_literal(value) and (" " not in value or value.islower()),
    ),
    Rule(
        PASSWORD,
        rf"(?:(?: (?:for|on|of|to) [\w. @-]{{1,30}}?)? (?:is|was|to|as|should be)(?: now| still)?"
        rf"|'s):? (?P<value>{_WORD}{_UNPUNCTUATED})",
        after=r"\b(password|passphrase|passcode|passwd|pwd|pw)",
        valid=is_password,
    ),
    Rule(
        PASSWORD,
        rf" (?P<value>(?=\S{{0,40}}\d|[A-Z]\S{{0,40}}[!@#$*]){_WORD}{_UNPUNCTUATED})",
        after=r"\b(password|passcode|passwd|pwd|pw)",
        valid=lambda value: len(value) >= 6 and is_password(value),
    ),
    Rule(
        PASSWORD,
        r"(?: number| code)?(?: is| was| to)?[:= ]{1,3}(?P<value>\d{3,8})(?![\w-]|[.,]\d)",
        after=r"\b((my|card|the|and|new) pin|pin (is|code|number)|cvv2?|cvc|otp|(security|verification"
        r"|2fa|one-time) code)\b",
    ),
]
