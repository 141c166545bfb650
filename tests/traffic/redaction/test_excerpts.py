import pytest

from casemill.traffic.redaction.excerpts import latest_question
from casemill_contracts.chat import Conversation, Message


@pytest.mark.parametrize(
    ("turns", "shown"),
    [
        (["Where is my order?", "Cancel it then", "Yes, please."], "Cancel it then"),
        (["帮我订一家酒店", "好的，谢谢，再见！"], "帮我订一家酒店"),
        (["Where is my order?", "Thanks, and can I still change it?"], "Thanks, and can I still change it?"),
        (["Hi", "Cancel my plan, thanks", "Bye"], "Cancel my plan, thanks"),
        (["Thanks!"], "Thanks!"),
        (["Answer from the context.\nContext: …\nQuestion: Is it open?"], "Is it open?"),
        (["Question: Is it open?\nContext: It is.\n\nBe brief.", "Great, have a nice day"], "Is it open?"),
        ([], ""),
    ],
)
def test_a_conversation_is_known_by_its_last_real_question(turns, shown):
    messages = [Message(role="user", content=each) for each in turns]

    assert latest_question(Conversation(messages=messages)) == shown
