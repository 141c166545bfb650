import numpy as np

from casemill.traffic.topics.asked import EDGE, asked, terms
from casemill.traffic.topics.boilerplate import template_of, without
from casemill.traffic.topics.classifier import Classifier
from casemill.traffic.topics.clusters import nearest, new_centres, unit
from casemill.traffic.topics.shared_words import Question, words_of_groups

AXES = np.eye(384, dtype=np.float32)


def around(axes, each, seed):
    noise = np.random.default_rng(seed).normal(0, 0.035, (len(axes) * each, 384))
    return unit(np.repeat(AXES[list(axes)], each, axis=0) + noise)


def test_the_number_of_topics_follows_the_data_and_known_ones_are_not_found_again():
    known = new_centres(around(range(7), 60, seed=0), AXES[:0])
    assert sorted(nearest(known, AXES)) == list(range(7))
    assert len(new_centres(around(range(7), 60, seed=1), known)) == 0
    assert list(nearest(new_centres(around([*range(7), 20], 60, seed=2), known), AXES)) == [20]


def test_wordings_of_one_subject_are_one_topic():
    wordings = unit(around(range(6), 60, seed=0) + 1.2 * np.repeat(AXES[[50, 60]], 180, axis=0))
    others = around(range(10, 16), 60, seed=1)
    assert sorted(nearest(new_centres(np.vstack([wordings, others]), AXES[:0]), AXES)) == [
        *range(10, 16),
        50,
        60,
    ]


def test_a_subject_that_has_just_come_up_is_not_joined_to_an_older_one_like_it():
    fresh, old = (unit(around([axis], 60, seed=axis) + 1.2 * AXES[50]) for axis in (0, 1))
    others = around(range(10, 16), 60, seed=2)
    known = new_centres(np.vstack([old, others]), AXES[:0])
    both = np.vstack([fresh, old[:30], others[::2], old[30:], others[1::2]])
    assert [each[0] > 0.5 for each in new_centres(both, known, later=270)] == [True]


def test_identical_questions_are_one_topic():
    assert len(new_centres(np.repeat(AXES[:1], 80, axis=0), AXES[:0])) == 1


def test_a_long_text_is_read_at_its_ends_and_without_placeholders():
    text = asked(["Where is <EMAIL_0a1b2c3d>?", None, "x " * 5000, "Yes, the parcel."])
    assert len(text) <= 2 * EDGE + 1
    assert "Where" in text
    assert "parcel" in text
    assert "EMAIL" not in text


def test_letter_case_width_and_endings_make_no_other_term():
    assert terms("Delivered ＰＡＲＣＥＬ") == terms("parcel delivery")
    assert terms("快递") < terms("我的快递呢")


def test_a_template_in_a_part_of_the_traffic_is_left_out_and_a_common_question_is_not():
    form = "Answer from the context below.\nQuestion:"
    questions = [f"is thing {number} sold" for number in range(20)]
    common = [f"Where is my order? It is number {number}" for number in range(20)]
    template = template_of([*(f"{form} {each}" for each in questions), *common, *map(str, range(100))])
    assert [without(template, f"{form} {each}") for each in questions] == questions
    assert [without(template, each) for each in (*common, form)] == [*common, form]


def sorter_of(texts, writers, groups):
    return Classifier.unpacked(Classifier.fitted(texts, writers, np.eye(2)[groups], ["a", "b"]).packed())


def test_words_give_the_topic_and_a_text_about_something_else_gets_none():
    classifier = sorter_of(["my parcel is lost"] * 9 + ["my 密码 is wrong"] * 9, range(18), [0] * 9 + [1] * 9)
    texts = ("lost parcels", "密码 wrong", "my zebra juggles seven purple melons", "")
    assert list(map(classifier.topic_of, texts)) == ["a", "b", "", ""]


def test_a_word_of_two_people_is_not_learned_however_often_they_write_it():
    classifier = sorter_of(
        ["parcel"] * 9 + ["quillon"] * 9, [*range(9), *[20, 21] * 4, 20], [0] * 9 + [1] * 9
    )
    assert (classifier.topic_of("parcel"), classifier.topic_of("quillon")) == ("a", "")


def test_a_name_is_made_only_of_words_that_ten_people_wrote():
    questions = [
        Question("the parcel is late" + " zebra" * (number < 9), number, True) for number in range(12)
    ]
    questions += [Question("parcel quokka", 99, True)] * 30
    assert set(words_of_groups(questions, ["a"] * 42)["a"]) == {"parcel", "late"}


def test_requests_without_users_cannot_vouch_for_a_proper_name():
    def words(has_user):
        questions = [Question("ask Barrowe about the parcel", number, has_user) for number in range(12)]
        return words_of_groups(questions, ["a"] * 12)["a"]

    assert "barrowe" not in words(has_user=False)
    assert "barrowe" in words(has_user=True)


def test_greetings_and_pleas_are_in_no_name():
    questions = [Question("你好，快递 urgent, help: parcel", number, True) for number in range(12)]
    assert set(words_of_groups(questions, ["a"] * 12)["a"]) == {"快递", "parcel"}
