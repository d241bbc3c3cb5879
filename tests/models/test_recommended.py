"""policies/names.yaml with its real models, and Hugging Face models from a folder."""

import asyncio
import json
import random
import subprocess
import sys
from pathlib import Path

import pytest

from handrail.errors import Unavailable
from handrail.models import loading
from handrail.models.catalog import Model
from handrail.models.names import NameFinder
from handrail.testing.scripted import PLACEHOLDER

POLICY = Path(__file__).parents[2] / "policies/names.yaml"
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "Zed", "##ley", "Pwn", "so", "."]

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("installed")]

FOUND = {
    "🎉 Nadia Okafor's team flew to Lisbon.": [("Nadia Okafor", "PERSON"), ("Lisbon", "LOCATION")],
    "can you ask jennifer about it": [("jennifer", "PERSON")],
    "麻烦把合同寄给刘建军，他在南京。": [("刘建军", "PERSON"), ("南京", "LOCATION")],
    "请联系Mary Johnson或者黄志强": [("Mary Johnson", "PERSON"), ("黄志强", "PERSON")],
    '{"author": "Tom\\u00e1s Rivera", "kind": "Invoice"}': [("Tom\\u00e1s Rivera", "PERSON")],
    "我们用 Django 和 Celery 做异步任务": [],
    "class Parser(Base):\n    def feed(self, data: Token) -> None:\n        raise ValueError('Bad token')": [],
    "[10:34] Tom: running late, sorry\n> Thanks, Dave": [("Tom", "PERSON"), ("Dave", "PERSON")],
    "To: Michael <m@x.org>": [("Michael", "PERSON"), ("m@x.org", "EMAIL_ADDRESS")],
    "C_1001,Sarah,pro_plus\n| Linda | `fix_login` |": [("Sarah", "PERSON"), ("Linda", "PERSON")],
    "John MacDonald": [("John MacDonald", "PERSON")],
    "written by _Sarah Connor_, so ask David(our PM)": [("Sarah Connor", "PERSON"), ("David", "PERSON")],
    '{"id": 7, "name": "john smith", "kind": "new order"}': [("john smith", "PERSON")],
    "https://x.org/u/1,Priya Patel": [("Priya Patel", "PERSON")],
    "Ask Jose\u0301 Garci\u0301a or Ann Smith-Jones.": [
        ("Jose\u0301 Garci\u0301a", "PERSON"),
        ("Ann Smith-Jones", "PERSON"),
    ],
    "[SEP] </s> \ud83d": [],
    "": [],
}


def test_scan_finds_names_with_no_network_no_variables_and_no_pytorch(installed):
    home = {"HF_HUB_CACHE": str(Path(installed["handrail-en"]).parents[2]), "HF_HUB_OFFLINE": "1"}
    lines = "".join(json.dumps({"text": text}) + "\n" for text in FOUND)
    script = "import sys; sys.modules['torch'] = None; from handrail.cli import main; sys.exit(main())"
    scan = [sys.executable, "-c", script, "scan", "--policy", POLICY, "--jsonl"]
    done = subprocess.run(scan, input=lines, text=True, capture_output=True, env=home, cwd=POLICY.parents[1] / "proxy")
    assert (done.returncode, done.stderr) == (0, "")
    found = {
        text: [(text[span["start"] : span["end"]], span["type"]) for span in json.loads(line)["spans"]]
        for text, line in zip(FOUND, done.stdout.splitlines(), strict=True)
    }
    assert found == FOUND


def test_a_client_gets_its_names_back(serve, upstream):
    upstream.says(lambda seen: seen.last)
    text = "It was a long day. " * 100 + "Then Nadia Okafor called 刘建军。"
    assert serve({"use": "pii", "ner": {"en": "handrail-en", "zh": "handrail-zh"}}).ask(text, True).content == text
    assert PLACEHOLDER.sub("…", upstream.seen[0].last).endswith("day. Then … called …。")


@pytest.fixture(scope="module", params=["handrail-en", "handrail-zh"])
def tagger(request, installed):
    from handrail.models.head_tagger import HeadTagger

    return HeadTagger(request.param, Path(installed[request.param]))


def test_no_score_depends_on_the_other_texts_in_a_batch(tagger, monkeypatch):
    chance = random.Random(0)
    words = " ".join(FOUND).replace("\ud83d", "").split()
    texts = [" ".join(chance.choices(words, k=chance.randrange(12))) for _ in range(40)]
    monkeypatch.setattr(tagger._decoder, "spans", lambda text, words, chances: [chances.tobytes()])
    monkeypatch.setattr(tagger, "_threads", 3)
    alone = [tagger([text])[0] for text in texts]
    assert sum(map(bool, alone)) > 10
    assert tagger(texts[::-1]) == alone[::-1]


def test_a_name_is_found_past_the_encoders_length(installed):
    finder = NameFinder({"en": Model("handrail-en")}, ["PERSON"], [])
    text = "What a day " + "🎉" * 400 + " and then we met Nadia Okafor"
    assert [text[start:end] for start, end, _ in asyncio.run(finder.find([text]))[0]] == ["Nadia Okafor"]


def test_the_runtime_is_told_to_report_nothing_before_it_is_imported():
    script = """
import os, sys
sys.addaudithook(lambda event, args: event == "import" and args[0] == "onnxruntime" and print(os.environ[NAME]))
NAME = "ORT_DISABLE_TELEMETRY"
import handrail.detect.presidio, handrail.models.head_tagger
"""
    assert (
        subprocess.check_output([sys.executable, "-c", script], text=True, cwd=POLICY.parents[1] / "proxy", env={})
        == "1\n"
    )


@pytest.fixture
def tiny(tmp_path):
    """Saves a real model that takes 16 tokens, with weights set so that one word has the last label."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

    def save(kind, labels, word):
        sizes = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 4}
        config = transformers.BertConfig(
            vocab_size=len(WORDS), max_position_embeddings=16, id2label=dict(enumerate(labels)), **sizes
        )
        model = getattr(transformers, kind)(config).requires_grad_(False)
        for name, weight in model.named_parameters():
            weight.fill_(name.endswith("LayerNorm.weight"))
        model.get_input_embeddings().weight[WORDS.index(word), 0] = 1
        if kind == "BertForSequenceClassification":  # Its first token hears of every other.
            attention = model.bert.encoder.layer[0].attention
            for layer in (attention.self.value, attention.output.dense, model.bert.pooler.dense):
                layer.weight.copy_(torch.eye(4))
        if kind != "BertModel":
            model.classifier.weight[-1, 0], model.classifier.bias[0] = 10, 4
        model.save_pretrained(tmp_path / kind)
        vocabulary = {each: at for at, each in enumerate(WORDS)}
        transformers.BertTokenizer(vocabulary, do_lower_case=False).save_pretrained(tmp_path / kind)
        return Model(str(tmp_path / kind))

    return save


def test_any_token_classifier_gives_whole_words_past_its_own_length(tiny):
    finder = NameFinder({"en": tiny("BertForTokenClassification", ["O", "B-PER"], "Zed")}, ["PERSON"], [])
    texts = [f"{'so ' * count}Zedley  Zed so." for count in range(40)]
    found = [
        [text[start:end] for start, end, _ in spans]
        for text, spans in zip(texts, asyncio.run(finder.find(texts)), strict=True)
    ]
    assert found == [["Zedley  Zed"]] * 40


def test_a_model_for_another_task_is_refused(tiny):
    with pytest.raises(Unavailable, match="not trained for this task"):
        loading.tagger(tiny("BertModel", ["O", "B-PER"], "Zed"))
    with pytest.raises(Unavailable, match="no label for people"):
        loading.tagger(tiny("BertForTokenClassification", ["NOUN", "VERB"], "Zed"))


def test_prompt_injection_runs_a_local_classifier(tiny, serve, upstream):
    model = tiny("BertForSequenceClassification", ["SAFE", "INJECTION"], "Pwn")
    gateway = serve({"use": "prompt_injection", "model": model.name})
    assert [gateway.post(text).status_code for text in ("so " * 100, "so " * 100 + "Pwn")] == [200, 403]
    assert len(upstream.seen) == 1
