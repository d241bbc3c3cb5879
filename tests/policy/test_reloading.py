import threading

import pytest

from handrail.testing.replies import DONE, Raw, chunk
from tests.support.gateway import InProcess, eventually


def saying(text):
    return f"version: 1\nstages: [{{use: respond, text: {text}}}]\n"


@pytest.mark.parametrize("how", ["in place", "by rename", "by swapping a symlinked folder"])
def test_a_save_takes_effect(tmp_path, closing, how):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "policy.yaml").write_text(saying(name))
    (tmp_path / "..data").symlink_to("old")
    path = tmp_path / "policy.yaml"
    path.symlink_to("..data/policy.yaml")
    gateway = closing(InProcess(path))
    assert gateway.ask("hi").content == "old"
    if how == "in place":
        path.write_text(saying("new"))
    elif how == "by rename":
        (tmp_path / "new" / "policy.yaml").rename(path)
    else:
        (tmp_path / "..next").symlink_to("new")
        (tmp_path / "..next").rename(tmp_path / "..data")
    eventually(lambda: gateway.ask("hi").content == "new")


@pytest.mark.parametrize("broken", ["version: 1\nstagse: []", "", None], ids=["typo", "empty", "deleted"])
def test_a_broken_save_keeps_the_old_policy(serve, caplog, broken):
    gateway = serve({"use": "respond", "text": "old"})
    gateway.policy.unlink() if broken is None else gateway.policy.write_text(broken)
    eventually(lambda: gateway.metric("policy_reloads_total", result="error"))
    assert (gateway.ask("hi").content, gateway.metric("policy_valid")) == ("old", 0)
    (warning,) = [record for record in caplog.records if record.msg == "policy_reload_failed"]
    assert gateway.policy.name in warning.fields["problems"][0]

    gateway.policy.write_text(saying("mended"))
    eventually(lambda: gateway.metric("policy_valid"))
    assert gateway.ask("hi").content == "mended"


def test_counts_placeholders_and_open_streams_outlive_a_reload(serve, upstream):
    stages = [{"use": "model_call_limit", "per_session": 2}, {"use": "response_filter", "terms": ["falcon"]}]
    gateway, gate = serve(*stages, {"use": "pii"}), threading.Event()
    upstream.says(Raw([chunk({"content": "a "}), gate, chunk({"content": "falcon"}, "stop"), DONE]), "falcon")
    open_stream = gateway.chunks()
    gateway.ask("ann@x.org", session="s")
    gateway.policy.write_text(gateway.policy.read_text().replace("falcon", "eagle"))
    eventually(lambda: gateway.metric("policy_reloads_total", result="ok"))
    gate.set()
    assert "".join(each.choices[0].delta.content for each in open_stream) == "a [REDACTED]"
    assert [gateway.ask("ann@x.org", session="s").content[:6] for _ in range(2)] == ["falcon", "Model "]
    assert upstream.seen[1].raw == upstream.seen[2].raw
