import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from casemill.lib.errors import Unavailable
from casemill.lib.text.embedding_files import ENGLISH, TOKENIZER
from casemill.lib.text.embeddings import Embedder
from tests.support.tools import free_port

# Says when it has half a file, and finishes it once it is sent a line.
FETCHER = """
import sys, types
from pathlib import Path
from casemill.lib.text.embedding_files import ENGLISH

def download(model, name, revision, local_dir):
    (local_dir / name).parent.mkdir(parents=True, exist_ok=True)
    (local_dir / name).write_text("half")
    if name == ENGLISH.weights:
        print("fetching", flush=True)
        input()
    (local_dir / name).write_text("whole")

sys.modules["huggingface_hub"] = types.SimpleNamespace(
    hf_hub_download=download, hf_hub_url=lambda *_, **__: "", get_hf_file_metadata=len
)
ENGLISH.fetch(Path(sys.argv[1]))
"""


def test_of_processes_that_fetch_at_once_one_does_and_a_killed_one_leaves_no_model(tmp_path):
    def start():
        command = [sys.executable, "-c", FETCHER, tmp_path]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    with start() as killed:
        assert killed.stdout.readline() == "fetching\n"
        waiting = [start(), start()]
        os.kill(killed.pid, signal.SIGKILL)
    assert not ENGLISH.is_fetched(tmp_path)
    for each in waiting:
        each.stdin.write("\n")
        each.stdin.flush()
    assert sorted((each.communicate()[0], each.returncode) for each in waiting) == [
        ("", 0),
        ("fetching\n", 0),
    ]
    files = (path for path in ENGLISH.folder(tmp_path).rglob("*") if path.is_file() and path.name != ".lock")
    assert {path.name: path.read_text() for path in files} == {
        TOKENIZER: "whole",
        "model_quantized.onnx": "whole",
    }


def test_a_closed_mirror_is_named_without_its_password_and_is_not_tried_again(tmp_path):
    mirror = f"127.0.0.1:{free_port()}"
    env = os.environ | {"HF_ENDPOINT": f"http://me:hidden@{mirror}", "CASEMILL_MODELS_DIR": str(tmp_path)}
    command = [Path(sys.executable).with_name("casemill"), "models"]
    said = subprocess.run(command, env=env, capture_output=True, text=True).stderr
    assert f"from {mirror}: it cannot be reached" in said
    assert ("hidden" in said, "Retry" in said) == (False, False)


def test_a_damaged_model_is_named_with_its_remedy(tmp_path):
    model = replace(ENGLISH, graph="model.onnx")
    model.folder(tmp_path).mkdir()
    for name in (TOKENIZER, model.graph):
        (model.folder(tmp_path) / name).write_text("damaged")
    with pytest.raises(Unavailable, match="Delete that folder"):
        Embedder(model, tmp_path)
