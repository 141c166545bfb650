"""A value found once is removed throughout its sample, also where nothing gives it away.

The fast pass sees one span at a time and keeps no text. For each removed value it leaves a *trace*: the
placeholder, the length and a hash of the first character. That is enough to know the value again.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import product

from casemill.lib.key import Key
from casemill.lib.text.placeholders import PLACEHOLDER
from casemill.privacy import spans
from casemill.privacy.dates import FULL_DATE
from casemill.privacy.lexicon import lexicon
from casemill.privacy.placeholders import is_number, placeholder
from casemill.privacy.spans import HAN, Span

_MIN_LENGTH = {spans.PERSON: 2, spans.USERNAME: 3}
_MAX_LENGTH = 256
_TOKEN = re.compile(rf"[{HAN}]|\d+|[A-Z]+(?![a-z])|[^\W\d_{HAN}][^\W\d_A-Z{HAN}]*|[^\w\s\"\\\x1a:,]")
_DIGITS = re.compile(r"\+?\(?\d(?:[ ().-]{0,2}\d){5,22}")
_MORE_THAN_A_NUMBER = re.compile(r'["\\,:]|\W\Z')
_CODE = re.compile(
    r"(?<![A-Za-z0-9])([A-Za-z]{1,6}[ _-])?((?:[A-Za-z]{0,24}+\d[A-Za-z0-9]{0,40}+)"
    r"(?:[ ./-][A-Za-z]{0,8}+\d[A-Za-z0-9]{0,20}+){0,5})([ -][A-Za-z]{1,2})?(?![A-Za-z0-9])"
)
_DATE = re.compile(rf"(?<!\d){FULL_DATE}")
_HANDLE = re.compile(r"[A-Za-z0-9\u00c0-\u024f]++(?:[_.-][A-Za-z0-9\u00c0-\u024f]++)*+")
_SPECIFIC = re.compile(rf"[\d{HAN}]")
_SENTENCE_START = re.compile(r'(?:\A|[.!?\n"]|[-*>]) ?\Z')
_AS_A_DATE = re.compile(r"(?:April|May|June|August)\b")


class Tracer:
    def __init__(self, key: Key) -> None:
        self.key = key
        self.head = lru_cache(maxsize=8192)(lambda character: key.digest("head", character.lower())[0])

    def traces(self, type_: str, value: str, replacement: str) -> list[str]:
        """None for a value too short or too common to mean the same elsewhere, such as an address's city."""
        if not _MIN_LENGTH.get(type_, 4) <= len(value) <= _MAX_LENGTH:
            return []
        if type_ == spans.ADDRESS and not _SPECIFIC.search(value):
            return []
        trace = f"{replacement}{self.head(value[0])}{len(value)}"
        if type_ != spans.CUSTOMER:
            return [trace]
        # Without its cue it may have passed for the request's user id or a phone number, which hash otherwise.
        others = (placeholder(self.key, each, value)[-9:-1] for each in (spans.USERNAME, spans.PHONE))
        return [trace, *(f"{other}={replacement}" for other in others if other not in replacement)]


def traces_in(redacted: str) -> list[str]:
    """A customer's number is known again by its placeholder alone, as when a check is added to a stored case."""
    if spans.CUSTOMER not in redacted:
        return []
    return [f"{match[0]}00" for match in PLACEHOLDER.finditer(redacted) if match["type"] == spans.CUSTOMER]


class Spreader:
    def __init__(self, tracer: Tracer, traces: Iterable[str]) -> None:
        self._key = tracer.key
        self._placeholders: set[str] = set()
        self._shapes: dict[str, set[tuple[int, str]]] = defaultdict(set)
        self._by_hash: dict[str, str] = {}
        aliases = []
        for trace in sorted(traces):
            if match := PLACEHOLDER.match(trace):
                self._placeholders.add(match[0])
                self._shapes[trace[match.end()]].add((int(trace[match.end() + 1 :]), match["type"]))
                self._by_hash.setdefault(match["hash"], match[0])
            elif "=" in trace:
                aliases.append(trace.split("="))
        self._by_hash |= {other: self._by_hash.get(meant[-9:-1], meant) for other, meant in aliases}
        self._types = {type_ for shapes in self._shapes.values() for _, type_ in shapes}
        self._was_removed = lru_cache(maxsize=50_000)(self._check)
        self._head = lru_cache(maxsize=None)(
            lambda character: sorted(self._shapes.get(tracer.head(character), ()))
        )

    def _check(self, type_: str, value: str) -> bool:
        if is_number(type_) and _MORE_THAN_A_NUMBER.search(value):  # which its hash would not show
            return False
        return placeholder(self._key, type_, value) in self._placeholders

    def unify(self, text: str) -> str:
        """A value that passed for different types in different places gets one placeholder."""
        return PLACEHOLDER.sub(lambda match: self._by_hash.get(match["hash"], match[0]), text)

    def spans(self, text: str) -> list[Span]:
        if not self._placeholders:
            return []
        repeats = list(self._repeats(text))
        names = [span for span in repeats if span.type == spans.PERSON]
        others = [span for span in repeats if span.type != spans.PERSON and _stands_alone(text, span)]
        return [*self._respelt(text), *others, *_names_and_handles(text, names)]

    def _repeats(self, text: str) -> Iterator[Span]:
        tokens = [token.span() for token in _TOKEN.finditer(text)]
        ends = {end for _, end in tokens}
        for start, token_end in tokens:
            for length, type_ in self._head(text[start]):
                end = start + length
                if end in ends and self._was_removed(type_, text[start:end]):
                    yield Span(start, end, type_)
                # Two names written as one word.
                elif (
                    type_ == spans.PERSON
                    and self._is_a_name(text[end:token_end])
                    and self._is_a_name(text[start:end])
                ):
                    yield from (Span(start, end, type_), Span(end, token_end, type_))

    def _is_a_name(self, word: str) -> bool:
        return 1 < len(word) <= _MAX_LENGTH and self._was_removed(spans.PERSON, word)

    def _respelt(self, text: str) -> Iterator[Span]:
        """Numbers with other separators, and dates in another format."""
        numbers = sorted(filter(is_number, self._types))
        for match in _DIGITS.finditer(text) if numbers else ():
            yield from (Span(*match.span(), each) for each in numbers if self._was_removed(each, match[0]))
        coded = [each for each in numbers if each != spans.PHONE]
        for code in _CODE.finditer(text) if coded else ():
            # The letters before and after it may as well be words.
            for start, end in sorted(set(product((code.start(), code.start(2)), (code.end(), code.end(2))))):
                found = (Span(start, end, each) for each in coded if self._was_removed(each, text[start:end]))
                yield from (span for span in found if _stands_alone(text, span))
        for match in _DATE.finditer(text) if spans.BIRTH_DATE in self._types else ():
            if self._was_removed(spans.BIRTH_DATE, match[0]):
                yield Span(*match.span(), spans.BIRTH_DATE)


def _stands_alone(text: str, span: Span) -> bool:
    """A short number within a code or an amount, as in `HAT1234` or `$1234`, is another thing."""
    value = text[span.start : span.end]
    if value.lower() in lexicon().ordinary and span.type != spans.DENIED:
        return False
    around = text[max(0, span.start - 1) : span.start] + text[span.end : span.end + 1]
    return len(value) > 6 or not re.search(r"[A-Za-z$_/-]", around)


def _names_and_handles(text: str, names: list[Span]) -> Iterator[Span]:
    """A name that is part of a longer token, such as `mia_li_3668`, takes the whole token with it."""
    yield from (span for span in names if text[span.start] > "\u024f")
    starts = {span.start: span for span in names}
    ends = {span.end for span in names}
    for token in _HANDLE.finditer(text) if names else ():
        inside = [starts[i] for i in range(*token.span()) if i in starts]
        if not inside:
            continue
        if inside[0][:2] == token.span():
            beside_another = token.end() + 1 in starts or token.start() - 1 in ends
            if beside_another or _is_meant_as_a_name(text, inside[0]):
                yield inside[0]
        elif len(inside) > 1 or _is_distinctive(text[inside[0].start : inside[0].end], token[0]):
            yield Span(*token.span(), spans.USERNAME)


def _is_distinctive(word: str, token: str) -> bool:
    """Short names also turn up by chance in random ids and in codes such as `JFK-MIA`."""
    if not lexicon().is_distinctive(word.lower()) or token.lower() in lexicon().things:
        return False
    return len(word) > 4 or (not word.isupper() and len(word) > 2 and word in re.split(r"[_.-]|\d+$", token))


def _is_meant_as_a_name(text: str, span: Span) -> bool:
    """Once Mia Will is known, `Mia` and `Thanks, Will` go, while `MIA`, `will` and `Will you` stay."""
    word = text[span.start : span.end]
    if lexicon().is_distinctive(word.lower()):
        return (
            len(word) > 3 or word.istitle() or (word.islower() and len(word) == 3 and word in lexicon().given)
        )
    before, after = text[max(0, span.start - 6) : span.start], text[span.end : span.end + 2]
    if not word.istitle() or (_AS_A_DATE.match(word) and re.search(r"\d|\b(?:in|of) ", before + after)):
        return False
    return not (
        _SENTENCE_START.search(before)
        and re.match(r" [a-zI]", after)
        and word in ("Will", "May", "Mark", "Hope")
    )
