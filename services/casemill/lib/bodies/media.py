"""Images, sounds and files, of which only a type and a hash are kept."""

import base64
import hashlib
import re
from collections.abc import Mapping
from typing import Any

from casemill.lib.bodies.shapes import as_text, first
from casemill_contracts.chat import Media

_KINDS = {
    **dict.fromkeys(("image", "image_url", "input_image", "image-url", "image-data"), "image"),
    **dict.fromkeys(("audio", "input_audio", "audio-url"), "audio"),
    **dict.fromkeys(("video", "video_url", "video-url"), "video"),
    **dict.fromkeys(("file", "input_file", "document", "document-url", "blob", "uri", "binary"), "file"),
    **dict.fromkeys(("inline_data", "inlineData", "file_data", "fileData", "container_upload"), "file"),
}
_HOLDERS = ("image_url", "image", "input_audio", "audio", "video_url", "file", "source", "data")
_ADDRESSES = ("file_id", "file_url", "file_uri", "fileUri")
_PAYLOADS = ("url", "uri", "data", "file_data", "content", "bytes", "base64", *_ADDRESSES, *_HOLDERS)
_DATA_URL = re.compile(
    r"data:([\w.+-]{1,32}/[\w.+-]{1,100})(?:;[\w=.-]{1,64}){0,4};base64,([\w+/=-]*)", re.ASCII
)
_MIME_TYPE = re.compile(r"[\w.+-]{1,32}(/[\w.+*-]{1,100})?")


def media_of(part: Mapping[str, Any]) -> Media | None:
    """None if the part is not media."""
    kind = _KINDS.get(as_text(part.get("type")))
    if kind is None:
        return None
    for _ in range(2):  # OpenInference nests it twice
        if isinstance(inner := first(part, *_HOLDERS), dict):
            part = {name: value for name, value in part.items() if name not in _HOLDERS} | inner
    payload = as_text(first(part, *_PAYLOADS))
    if inline := _DATA_URL.match(payload):
        return _hashed(inline[1], inline[2])
    declared = as_text(first(part, "mime_type", "media_type", "mediaType", "mimeType", "modality"))
    return _hashed(declared if _MIME_TYPE.fullmatch(declared) else kind, payload)


def without_data_urls(text: str, found: list[Media]) -> str:
    """Takes media out of text, such as a screenshot in a tool's result, and adds it to `found`."""

    def take(match: re.Match[str]) -> str:
        found.append(_hashed(match[1], match[2]))
        return f"[{match[1]}]"

    return _DATA_URL.sub(take, text) if ";base64," in text else text


def _hashed(kind: str, payload: str) -> Media:
    """The hash is of the bytes if they were sent, and else of their address."""
    try:
        data = base64.b64decode(payload, validate=True)
    except ValueError:
        data = payload.encode()
    return Media(type=kind, sha256=hashlib.sha256(data).hexdigest())
