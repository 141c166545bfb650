"""The fast pass's recognizers. They read decoded text, in which placeholders are masked."""

from casemill.privacy.recognizers import (
    addresses,
    chinese,
    contact,
    customers,
    handles,
    mentions,
    names,
    numbers,
    secrets,
)
from casemill.privacy.recognizers.base import Recognizer
from casemill.privacy.recognizers.chinese_names import ChineseNames, CuedChineseNames
from casemill.privacy.recognizers.fields import Fields, NamedValues
from casemill.privacy.recognizers.home_folders import HomeFolders
from casemill.privacy.recognizers.other_scripts import NamesInOtherScripts
from casemill.privacy.recognizers.tables import Tables


def built_in() -> list[Recognizer]:
    """Where two find the same characters, the earlier one names the type."""
    return [
        Fields(),
        Fields(chinese=True),
        NamedValues(),
        Tables(),
        *contact.RULES,
        *secrets.RULES,
        *customers.RULES,
        *handles.RULES,
        *mentions.RULES,
        HomeFolders(),
        *numbers.RULES,
        *chinese.RULES,
        *addresses.RULES,
        *names.RULES,
        CuedChineseNames(),
        ChineseNames(),
        NamesInOtherScripts(),
    ]
