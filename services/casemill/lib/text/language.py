"""The language of a message, from its script and its commonest words.

It is made for short messages and for slicing, where a wrong rare language costs more than a missed
one: Latin text is English unless its words or letters say otherwise.
"""

import re
from collections import Counter

_SAMPLE_CHARS = 300

_NAMES = (
    "ar:Arabic bn:Bengali de:German el:Greek en:English es:Spanish fa:Persian fr:French he:Hebrew hi:Hindi "
)
_NAMES += (
    "id:Indonesian it:Italian ja:Japanese ko:Korean nl:Dutch pl:Polish pt:Portuguese ru:Russian ta:Tamil "
)
_NAMES += "th:Thai tr:Turkish uk:Ukrainian vi:Vietnamese zh:Chinese"
LANGUAGE_NAMES = dict(each.split(":") for each in _NAMES.split())

# Each with the number of Latin letters that one of its characters outweighs.
_SCRIPTS = {
    "zh": ("\u3400-\u9fff\u3040-\u30ff", 5),
    "ko": ("\uac00-\ud7af", 4),
    "ru": ("\u0400-\u04ff", 2),
    "ar": ("\u0600-\u06ff", 2),
    "he": ("\u0590-\u05ff", 2),
    "el": ("\u0370-\u03ff", 2),
    "hi": ("\u0900-\u097f", 2),
    "bn": ("\u0980-\u09ff", 2),
    "ta": ("\u0b80-\u0bff", 2),
    "th": ("\u0e00-\u0e7f", 2),
}
_RUNS = re.compile("|".join(f"(?P<{code}>[{letters}]+)" for code, (letters, _) in _SCRIPTS.items()))
# A language that shares a script, its own letters, and how much of its text they are at least.
_RELATIVES = {
    "zh": ("ja", re.compile("[\u3041-\u30fa]"), 0.15),
    "ru": ("uk", re.compile("[іїєґ]"), 0.02),
    "ar": ("fa", re.compile("[پچژگی]"), 0.02),
}

_COMMON = {
    "en": "the a an and is are was i my me you your it to of in on for with what how why where when can do "
    "does not have has this that please will be am no so as at if",
    "es": "el la los las un una y es está mi por para con que qué cómo dónde cuándo no de en del puedo "
    "quiero tengo hola gracias necesito pero",
    "fr": "le la les un une et est je mon ma mes vous pour avec que qui pas ne de des du où comment "
    "bonjour merci suis dans ce ai",
    "de": "der die das ein eine und ist ich mein meine nicht mit für wie wo wann kann sie zu habe "
    "bitte danke wurde den auf",
    "pt": "o os um uma e é meu minha não para com que como onde de do da em você posso quero olá "
    "obrigado obrigada está preciso",
    "it": "il lo la gli un una e è mio mia non per con che come dove di del posso vorrei ciao grazie sono ho",
    "nl": "de het een en is ik mijn niet met voor hoe waar wanneer kan van dat graag bedankt heb wil",
    "pl": "nie się jest na czy jak gdzie mój moje moja że dla proszę chcę mogę dziękuję w z",
    "tr": "bir ve bu için nasıl nerede benim değil mı mu ile merhaba lütfen istiyorum teşekkürler",
    "id": "saya yang dan tidak ini itu untuk dengan bagaimana apa bisa ingin tolong mana ke belum",
    "vi": "tôi của không là và có được cho này bạn ở đâu muốn xin",
}
COMMON_WORDS = {code: frozenset(words.split()) for code, words in _COMMON.items()}
LATIN_WORD = re.compile("[a-zß-öø-ɏ\u1e00-\u1eff]+")


def language_of(text: str) -> str:
    """An ISO 639-1 code, `und` for a language that is not known here, or empty for text without letters."""
    text = text[:_SAMPLE_CHARS].lower()
    words = LATIN_WORD.findall(text)
    if not text.isascii():
        weights: Counter[str] = Counter()
        for run in _RUNS.finditer(text):
            code = str(run.lastgroup)
            weights[code] += len(run[0]) * _SCRIPTS[code][1]
        for code, weight in weights.most_common(1):
            if weight >= sum(map(len, words)):
                return _within_script(code, text, weight // _SCRIPTS[code][1])
    if words:
        return _latin(words)
    return "und" if any(map(str.isalpha, text)) else ""


def _within_script(code: str, text: str, letters: int) -> str:
    if code not in _RELATIVES:
        return code
    relative, own_letters, share = _RELATIVES[code]
    return relative if len(own_letters.findall(text)) >= share * letters else code


def _latin(words: list[str]) -> str:
    distinct = set(words)
    votes = {code: len(common & distinct) for code, common in COMMON_WORDS.items()}
    accented = len(words) - sum(map(str.isascii, words))
    best = max(votes, key=votes.__getitem__)  # English wins a tie
    if votes[best] >= 2 or (votes[best] and (accented or len(words) == 1)):
        return best
    return "und" if accented * 3 > len(words) > 2 else "en"
