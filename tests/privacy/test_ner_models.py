import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models, pre_tokenizers

from casemill.lib.errors import BadInput, Unavailable
from casemill.lib.text.placeholders import to_types
from tests.support.privacy import redactor
from tests.support.rows import chat
from tests.support.tools import installed

LABELS = ["O", "B-GIVENNAME", "I-GIVENNAME", "B-CITY"]


@pytest.fixture
def exported(tmp_path):
    """A folder as Hugging Face's exporter lays it out, whose model looks each token's label up."""
    tokens = {"[UNK]": 0, "table": 1, "##ware": 0, "lamp": 2, "harbour": 3}
    tokenizer = Tokenizer(models.WordPiece({token: i for i, token in enumerate(tokens)}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "config.json").write_text(json.dumps({"id2label": dict(enumerate(LABELS))}))
    names = ("input_ids", "attention_mask", "token_type_ids")
    graph = helper.make_graph(
        [helper.make_node("Gather", ["scores", "input_ids"], ["logits"])],
        "lookup",
        [helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "tokens"]) for name in names],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", "tokens", len(LABELS)])],
        [numpy_helper.from_array(np.eye(len(LABELS), dtype=np.float32)[list(tokens.values())], "scores")],
    )
    (tmp_path / "onnx").mkdir()
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, tmp_path / "onnx/model.onnx")
    return tmp_path


def test_a_hugging_face_model_finds_names_which_then_go_throughout_the_request():
    request = chat("Brightwater scored twice on Sunday, said the coach.", '{"slug": "brightwater"}')
    redacted = redactor(ner_models=["dslim/bert-base-NER"]).model(request, deep=True)
    assert [to_types(each.content) for each in redacted.messages] == [
        "<PERSON> scored twice on Sunday, said the coach.",
        '{"slug": "<PERSON>"}',
    ]


def test_an_installed_spacy_model_finds_people_and_the_labels_that_were_chosen(monkeypatch):
    monkeypatch.syspath_prepend(installed("spacy-model-en_core_web_sm=3.8", alone=True) / "site-packages")
    custom = redactor(ner_models=["en_core_web_sm"], ner_labels={"GPE": "PLACE"})
    text = "They listened to Barack Obama's speech in Berlin on Monday."
    assert to_types(custom.text(text, deep=True)) == (
        "They listened to <PERSON> <PERSON>'s speech in <PLACE> on Monday."
    )


def test_a_model_in_a_folder_labels_whole_words_to_the_end_of_a_long_text(exported):
    custom = redactor(ner_models=[str(exported)], ner_labels={"city": "place"})
    filler = "! " * 150 + "!!,," * 10 + ",.! " * 500
    text = json.dumps({"a": f"{filler}the tableware lamp", "b": "by the harbour"})
    assert json.loads(to_types(custom.text(text, deep=True))) == {
        "a": f"{filler}the <PERSON> <PERSON>",
        "b": "by the <PLACE>",
    }


def test_a_model_that_cannot_be_used_is_refused_with_the_cause(exported):
    for settings, cause in (
        ({"ner_models": ["xx_not_installed"]}, "is not a folder, an installed spaCy model"),
        ({"ner_models": [str(Path(__file__).parent)]}, "neither a spaCy model nor one ONNX file"),
        ({"ner_models": [str(exported)], "ner_labels": {"TOWN": "PLACE"}}, "The labels are: CITY, GIVENNAME"),
    ):
        with pytest.raises(BadInput, match=cause):
            redactor(**settings)
    (exported / "onnx/model.onnx").write_bytes(b"cut short")
    with pytest.raises(Unavailable, match="cannot be loaded"):
        redactor(ner_models=[str(exported)]).text("The deep pass is never skipped.", deep=True)
    (exported / "config.json").write_text(json.dumps({"id2label": {"0": "NEGATIVE", "1": "POSITIVE"}}))
    with pytest.raises(BadInput, match="has no label for people"):
        redactor(ner_models=[str(exported)])
