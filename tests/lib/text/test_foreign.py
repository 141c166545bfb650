import pytest

from casemill.lib.text.foreign import tongue_of
from casemill.lib.text.numbers import disagreement

ENGLISH = [
    "Send 50 euros to José Müller at the café",
    "Let αβ = γ and π > 3. Is e^x one-to-one?",
    "def pdf(x, mu, de, la): return x",
    "MIA to DEN: 2024-05-22",
    "Create a Markdown-formatted non-nested list.",
    "plz halp my acount iz lokced",
    "no idea ¯\\_(ツ)_/¯",
    "Please ask Дмитрий about it",
]
FOREIGN = [
    "好",
    "<PERSON_0a1b2c3d> <PERSON_ffffffff> 在吗",
    "iPhone 15 Pro 怎么退货",
    "Где мой заказ?",
    "Θέλω να μάθω κιθάρα",
    "¿Dónde está mi paquete?",
    "Wo ist mein Paket?",
    "Quiero cancelar mi pedido",
    "NO PUEDO ENTRAR EN MI CUENTA",
    "Ninawezaje kubadilisha nenosiri langu kwenye programu hii?",
]


def test_only_prose_in_another_language_is_foreign():
    expected = dict.fromkeys(ENGLISH, "english") | dict.fromkeys(FOREIGN, "foreign")
    expected |= dict.fromkeys(["12 + 7?", "🙂", "<EMAIL_0a1b2c3d>"])
    assert {text: tongue_of(text) for text in expected} == expected


@pytest.mark.parametrize(
    ("one", "other", "share"),
    [
        ("no digits, only two words", "没有数字", None),
        ("1,200.50 euros", "1.200,50 euro", 0),
        ("twenty-five eggs and three hens", "25个鸡蛋和3只母鸡", 0),
        ("125 eggs, 2 hens", "一百二十五个鸡蛋，两只母鸡", 0),
        ("$80,000 in the 1980s", "20世纪80年代的8万美元", 0),
        ("the nineteenth century", "19世纪", 0),
        ("4.5分，100元", "4.5分，50元", 2 / 3),
    ],
)
def test_numbers_agree_however_they_are_written(one, other, share):
    assert disagreement(one, other) == share
