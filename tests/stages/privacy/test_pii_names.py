"""`ner`, with a real spaCy pipeline that knows a few names. tests/models has the recommended models."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from handrail.models import worker
from handrail.testing import Say, failure, tool_use, user
from handrail.testing.conversations import tool_call
from handrail.testing.scripted import PLACEHOLDER
from tests.support.clients import SDK_ERRORS, every_dialect
from tests.support.gateway import eventually

KNOWN = {
    "en": {"PERSON": ["Ann Lee", "Johnson", "max"], "GPE": ["Leeds"], "ORG": ["Acme"]},
    "zh": {"PERSON": ["张伟", "李"], "GPE": ["杭州"]},
}


@pytest.fixture(scope="session")
def pipelines(tmp_path_factory):
    import spacy  # It takes seconds, which the workers that only collect this file are spared.

    folder = tmp_path_factory.mktemp("pipelines")
    for language, labels in KNOWN.items():
        pipeline = spacy.blank(language)
        patterns = [{"label": label, "pattern": name} for label, names in labels.items() for name in names]
        pipeline.add_pipe("entity_ruler").add_patterns(patterns)
        pipeline.to_disk(folder / language)
    return folder


@pytest.fixture
def pii(pipelines, tmp_path):
    shutil.copytree(pipelines, tmp_path, dirs_exist_ok=True)
    return {"use": "pii", "ner": {"en": "en", "zh": "./zh"}}


@pytest.fixture
def model(monkeypatch):
    """Notes each batch. It waits for `may_run`, and fails while `broken`."""
    from handrail.models.spacy_tagger import SpacyTagger

    real = SpacyTagger.__call__

    def watched(self, texts):
        if texts != ["Warm up."]:
            watched.batches.append(list(texts))
            assert watched.may_run.wait(60)
            if watched.broken:
                raise RuntimeError(texts[0])
        return real(self, texts)

    watched.batches, watched.may_run, watched.broken = [], threading.Event(), False
    watched.may_run.set()
    monkeypatch.setattr(SpacyTagger, "__call__", watched)
    yield watched
    watched.may_run.set()


def shown(text):
    return PLACEHOLDER.sub(lambda found: f"<{found[0][1:-10]}>", text)


@every_dialect
def test_names_in_mixed_text_are_masked_and_restored(serve, upstream, pii, stream):
    upstream.says(lambda seen: Say(seen.last, calls=[tool_use("send", to=seen.placeholders[0])]))
    text = "🎉请张伟和Ann Lee去杭州。\nAnn Lee of Acme is in Leeds: ann@x.org"
    answer = serve(pii).ask(text, stream)
    assert (
        shown(upstream.seen[0].last)
        == "🎉请<PERSON>和<PERSON>去<LOCATION>。\n<PERSON> of Acme is in <LOCATION>: <EMAIL_ADDRESS>"
    )
    assert (answer.content, answer.arguments) == (text, {"to": "张伟"})


def test_entities_actions_and_allow_apply_to_names(serve, upstream, pii):
    options = {"entities": ["PERSON", "ORGANIZATION"], "actions": {"ORGANIZATION": "redact"}, "allow": ["ann lee"]}
    serve(pii | options).ask("Ann Lee and Johnson of Acme are in Leeds")
    assert shown(upstream.seen[0].last) == "Ann Lee and <PERSON> of [REDACTED_ORGANIZATION] are in Leeds"


def test_json_stays_valid_and_a_key_is_context(serve, upstream, pii):
    result = {"note": 'say "hi" to\nAnn Lee', "lastName": "Hope", "姓名": "高峰", "first_name": "string"}
    called = {"role": "assistant", "tool_calls": [tool_call("c", "find", "{}")]}
    serve(pii).ask([user("Go."), called, {"role": "tool", "tool_call_id": "c", "content": json.dumps(result)}])
    hidden = {"note": 'say "hi" to\n<PERSON>', "lastName": "<PERSON>", "姓名": "<PERSON>"}
    assert json.loads(shown(upstream.seen[0].last)) == result | hidden


def test_a_name_spreads_only_as_a_whole_word_and_never_a_common_one(serve, upstream, pii):
    serve(pii).ask([user("i think max met Johnson\n姓李"), user("y = max(Johnson, Johnsonville) + 行李2")])
    first, second = (shown(each.text) for each in upstream.seen[0].messages)
    assert first == "i think <PERSON> met <PERSON>\n姓<PERSON>"
    assert second.startswith("y = max(<PERSON>, Johnsonville)")


def test_long_text_is_read_to_its_end(serve, upstream, pii):
    text = " ".join(f"{'word ' * (at % 170)}{at} Ann Lee" for at in range(300)) + "好" * 5000 + "张伟"
    serve(pii | {"action": "redact"}).ask(text)
    assert upstream.seen[0].last == text.replace("Ann Lee", "[REDACTED_PERSON]").replace("张伟", "[REDACTED_PERSON]")


def test_each_message_is_read_once_across_turns_and_replicas(serve, upstream, pii, model, on_redis, monkeypatch):
    monkeypatch.setattr(worker.RecentCache, "get", lambda *_: None)  # Replicas share no memory.
    history = []
    for turn, gateway in enumerate([serve(pii, **on_redis), serve(pii, **on_redis)] * 2):
        history.append(user(f"Note {turn} is for Ann Lee."))
        history.append(gateway.ask(history).message)
    read = [text for batch in model.batches for text in batch if text.startswith("Note")]
    assert read == [f"Note {turn} is for Ann Lee." for turn in range(4)]
    assert "Ann" not in "".join(seen.text for seen in upstream.seen)


def test_a_busy_model_holds_up_nothing_else_and_its_queue_is_bounded(serve, upstream, pii, model, monkeypatch):
    monkeypatch.setattr(worker, "MAX_WAITING", 3)
    gateway = serve(pii | {"when": "model == 'm'"})
    model.may_run.clear()
    with ThreadPoolExecutor(5) as pool:
        first = pool.submit(gateway.post, "Ann Lee was first")
        eventually(lambda: model.batches)
        others = [pool.submit(gateway.post, f"Ann Lee is number {number}") for number in range(4)]
        refused = eventually(lambda: [each.result() for each in others if each.done()])[0]
        assert gateway.ask("hi", model="other").content == "ok"
        model.may_run.set()
    assert (refused.status_code, "3 requests are waiting for the model" in refused.text) == (503, True)
    assert sorted(each.result().status_code for each in (first, *others)) == [200, 200, 200, 200, 503]
    assert [len(batch) for batch in model.batches] == [1, 3]


def test_too_much_text_is_refused_before_the_model_reads_any(serve, pii, model, monkeypatch):
    monkeypatch.setattr(worker, "MAX_CHARACTERS", 1000)
    reply = serve(pii).post("\n".join(f"Line number {number}." for number in range(100)))
    assert (reply.status_code, "at most 1,000 new characters" in reply.text, model.batches) == (503, True, [])


def test_a_failing_model_fails_closed_and_leaks_nothing(serve, upstream, pii, model, caplog):
    model.broken = True
    reply = serve(pii).post("Ann Lee")
    assert (reply.status_code, upstream.seen) == (503, [])
    assert "Ann" not in reply.text + str([vars(record) for record in caplog.records])


def test_on_error_allow_keeps_the_patterns_and_does_not_remember_the_gap(serve, upstream, pii, model):
    gateway = serve(pii | {"on_error": "allow"})
    for model.broken in (True, False):
        gateway.ask("Ann Lee has ann@x.org")
    assert [shown(seen.last) for seen in upstream.seen] == [
        f"{who} has <EMAIL_ADDRESS>" for who in ("Ann Lee", "<PERSON>")
    ]
    assert gateway.decided("pii", "error") == 1


def test_shadow_does_not_wait_for_the_model(serve, upstream, pii, model):
    gateway = serve(pii | {"mode": "shadow"})
    model.may_run.clear()
    gateway.ask("Ann Lee")
    model.may_run.set()
    assert upstream.seen[0].last == "Ann Lee"
    eventually(lambda: gateway.decided("pii", "pseudonymize", "shadow"))


@every_dialect
def test_the_models_own_names_are_redacted_on_output(serve, upstream, pii, stream):
    def reply(seen):
        said = f"{seen.placeholders[0]} met Johnson and 张伟. Johnson@x.org"
        return Say(said, reasoning="Ask Johnson.", calls=[tool_use("send", to="Johnson", cc=seen.placeholders[0])])

    upstream.says(reply)
    answer = serve(pii | {"apply_to": ["input", "output"]}).ask("Who did Ann Lee meet?", stream)
    assert answer.content == "Ann Lee met [REDACTED_PERSON] and [REDACTED_PERSON]. [REDACTED_EMAIL_ADDRESS]"
    assert answer.arguments == {"to": "[REDACTED_PERSON]", "cc": "Ann Lee"}
    assert "Johnson" not in answer.reasoning


def test_a_name_can_be_denied_on_output(serve, upstream, pii, stream):
    upstream.says("It was Johnson.")
    with pytest.raises(SDK_ERRORS, match="PERSON"):
        serve(pii | {"apply_to": ["output"], "action": "deny"}).ask("Who?", stream)


def test_a_helper_model_gets_no_names(serve, upstream, pii):
    summarize = {"use": "summarize", "trigger": {"messages": 4}, "keep_messages": 1}
    said = [user("Hello."), {"role": "assistant", "content": "Ann Lee called."}] * 3
    serve(summarize, pii).ask([*said, user("And?")])
    assert len(upstream.seen) == 2
    assert "[PERSON_" in upstream.seen[0].text
    assert "Ann" not in upstream.seen[0].text + upstream.seen[1].text


def test_a_name_in_an_upstreams_error_is_redacted(serve, upstream, pii):
    upstream.says(failure(403, "Ask Ann Lee for access."))
    response = serve({**pii, "apply_to": ["output"]}).post("hi")
    assert (response.status_code, response.json()["error"]["message"]) == (403, "Ask [REDACTED_PERSON] for access.")
