"""The account's name in the path of a home folder, as tracebacks and logs are full of."""

import re
from collections.abc import Iterator, Sequence

from casemill.privacy.lexicon import lexicon
from casemill.privacy.recognizers.base import Recognizer
from casemill.privacy.spans import USERNAME, Span

_PART = r"[^\W_](?:[\w.~'-]{0,38}\w)?"
# Only a separator after it shows that a name with spaces goes on so far.
_FOLDER = re.compile(
    rf"{_PART}(?: (?![a-z]{{1,3}} ){_PART}){{1,2}}(?=[\\/][\w.\\])"
    rf"|[A-Za-z0-9][\w.~-]{{0,38}}?(?=[\u3400-\u9fff]{{2}})|{_PART}"
)
_ROOT = re.compile(
    r"(?:(?P<drive>\b[A-Za-z][:$]|/mnt/[a-z]|/cygdrive/[a-z]|(?<![\w.])/[a-z])|(?<![\w.}>/-])|file:/{0,2}|-[ILv]"
    r"|/(?:usr|var|export|data|nfs|mnt|Data|Volumes/[\w ]{1,20})|wsl[\w$.]*[\\/]+[\w.-]+)"
    r"[\\/]++[A-Za-z ]{4,22}\d?[\\/]+\Z",
    re.ASCII,
)
_A_REQUEST = re.compile(r"(?:GET|POST|PUT|PATCH|DELETE|href=|to=|route\()\W{1,4}\w+/\Z")
_NOBODYS = re.compile(
    r"(?i)admin(?:istrator)?|all users|default(?: user)?|public|shared|guest|root|users?\d?|user_?name|me|you|name"
    r"|(?:your|my|some|app|test|dev|azure|ec2-|sbx_|nonroot|container)[\w-]{0,2}(?:user|admin)?[_-]?(?:name)?\d*"
    r"|ubuntu|debian|centos|vagrant|runner(?:admin|~1)?|jenkins|circleci|travis|gitlab-runner|node|jovyan|vscode|www|www-data"
    r"|linuxbrew|codespace|postgres|mysql|oracle|hadoop|airflow|docker|git|pi|kali|deploy|owner|lenovo|dell|asus|hp|x+"
    r"|[\da-f]{8}-[\da-f-]+|.*\.(?:html?|php|aspx?|jsx?|tsx?|vue|css|json|png|jpg|svg|md|txt|py)"
)


class HomeFolders(Recognizer):
    def __init__(self) -> None:
        super().__init__(USERNAME, trigger=r"[/\\](home\d?|users|documents and settings)(/|\\+)[\w?]")

    def spans(self, text: str, hits: Sequence[int]) -> Iterator[Span]:
        for start in (hit - 1 for hit in hits):
            folder = _FOLDER.match(text, start)
            if folder and not _NOBODYS.fullmatch(folder[0]) and _is_an_account(text, folder):
                yield Span(*folder.span(), USERNAME)


def _is_an_account(text: str, folder: re.Match[str]) -> bool:
    """`/home/settings` and `/users/42` are as likely a site's pages."""
    before, name, known = text[max(0, folder.start() - 64) : folder.start()], folder[0].lower(), lexicon()
    root = _ROOT.search(before)
    if root and root["drive"]:
        return len(name) > 1
    words = re.findall(r"[^\W\d_]+", name)
    if root and "/users/" not in root[0] and not _A_REQUEST.search(before):
        is_a_home = text.startswith(("/.", "/Library/", "/Desktop", "/Documents", "/Downloads"), folder.end())
        is_a_word = known.ordinary.issuperset(words) and known.given_words.isdisjoint(words)
        is_a_word = is_a_word and not re.fullmatch(r"[a-z]{1,2}\d{4,}", name)  # as universities number them
        return len(name) > 1 and (is_a_home or not is_a_word)
    first = words[0] if words else ""
    is_a_name = (
        first in known.given or first in known.surnames or (len(first) > 4 and first[1:] in known.surnames)
    )
    return is_a_name and known.is_distinctive(first)
