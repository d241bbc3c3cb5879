"""Keys follow the file even while it has a mistake."""

import pytest

from handrail.policy.runtime import SharedResources
from tests.support.gateway import InProcess, eventually

A, B, NEW, ADMIN = (f"{name}-" + "x7" * 8 for name in ("a", "b", "new", "admin"))
ANN, BO = f"{{name: ann, key: {A}, metadata: {{team: red}}}}", f"{{name: bo, key: {B}}}"
STAGES = "stages: [{use: respond, text: red, when: has(key.metadata.team)}, {use: respond, text: old}]"
TYPO = "stages: [{use: respnd}]"


@pytest.fixture
def gateway(tmp_path, closing):
    path = tmp_path / "policy.yaml"
    path.write_text(f"version: 1\nadmin_key: {ADMIN}\nkeys: [{ANN}, {BO}]\n{STAGES}")
    return closing(InProcess(path))


def save(gateway, *lines, result="error"):
    before = gateway.metric("policy_reloads_total", result=result)
    gateway.policy.write_text("\n".join(["version: 1", *lines])) if lines else gateway.policy.unlink()
    eventually(lambda: gateway.metric("policy_reloads_total", result=result) > before)


def callers(gateway):
    """What each key that is let in is told."""
    replies = {key: gateway.post("hi", {"authorization": f"Bearer {key}"}) for key in (A, B, NEW, "other")}
    assert {reply.status_code for reply in replies.values()} <= {200, 401}
    return {key: each.json()["choices"][0]["message"]["content"] for key, each in replies.items() if each.is_success}


def admins(gateway):
    replies = {
        key: gateway.http.get("/admin/policy", headers={"authorization": f"Bearer {key}"}) for key in (ADMIN, NEW)
    }
    assert {reply.status_code for reply in replies.values()} <= {200, 401}
    return [key for key, reply in replies.items() if reply.is_success]


BOTH, ONLY_BO = {A: "red", B: "old"}, {B: "old"}
SAVES = {
    "removed": ([f"keys: [{BO}]", TYPO], ONLY_BO),
    "the last removed": (["keys: []", STAGES], {}),
    "the section removed": ([TYPO], {}),
    "replaced": ([f"keys: [{{name: ann, key: {NEW}}}, {BO}]", TYPO], {NEW: "red", B: "old"}),
    "added": ([f"keys: [{ANN}, {BO}, {{name: cy, key: {NEW}}}]", TYPO], BOTH),
    "given another's key": ([f"keys: [{{name: ann, key: {B}}}, {BO}]"], ONLY_BO),
    "replaced by an unset variable": ([f"keys: [{{name: ann, key: 'other${{HANDRAIL_UNSET}}'}}, {BO}]"], ONLY_BO),
    "a condition still names it": ([f"keys: [{BO}]", "stages: [{use: pii, when: key.name == 'ann'}]"], ONLY_BO),
    "moved to a filter": ([f"keys: [{BO}]", f"stages: [{{use: response_filter, term: [{A}]}}]"], ONLY_BO),
    "a repeated option": ([f"keys: [{BO}]", "version: 1"], ONLY_BO),
    "a tag": ([f"keys: [{BO}]", "stages:", "- use: pii", "  when: !stream"], ONLY_BO),
    "it cannot be prepared": ([f"keys: [{BO}]", "audit: {path: no/such/folder}"], ONLY_BO),
    "misspelt section": ([f"kyes: [{ANN}, {BO}]"], BOTH),
    "misspelt section, one removed": ([f"kyes: [{BO}]"], ONLY_BO),
    "misspelt option": ([f"keys: [{{name: ann, kye: {A}}}, {{nmae: bo, key: {B}}}]"], BOTH),
    "no space": ([f"keys: [{{name: ann, key:{A}}}, {BO}]"], BOTH),
    "no dash": (["keys:", "- name: ann", f"  key: {A}", "  name: bo", f"  key: {B}"], BOTH),
    "wrong indent": (["sessions:", f"  keys: [{ANN}, {BO}]"], BOTH),
}


@pytest.mark.parametrize("case", SAVES)
def test_a_file_with_a_mistake_takes_keys_away_and_adds_none(gateway, case):
    lines, expected = SAVES[case]
    save(gateway, *lines)
    assert callers(gateway) == expected


def test_so_does_one_that_cannot_be_built(gateway, monkeypatch):
    monkeypatch.setattr(SharedResources, "build", lambda *_: 1 / 0)
    save(gateway, f"keys: [{BO}]")
    assert callers(gateway) == ONLY_BO


def test_a_revoked_key_is_refused_in_every_dialect(gateway, dialect, stream):
    save(gateway, f"keys: [{BO}]", TYPO)
    assert [gateway.post("hi", {"x-api-key": key}, stream=stream).status_code for key in (A, B)] == [401, 200]


def test_a_file_that_cannot_be_read_changes_nothing(gateway):
    save(gateway, f"admin_key: {NEW}", f"keys: [{BO}]", TYPO)
    for lines in ([f"admin_key: {ADMIN}", f"keys: [{ANN}"], []):
        save(gateway, *lines)
        assert (callers(gateway), admins(gateway)) == (ONLY_BO, [NEW])
    save(gateway, f"keys: [{ANN}, {{name: cy, key: {NEW}}}]", STAGES, result="ok")
    save(gateway, f"keys: [{BO}, {{name: cy, key: {NEW}}}]", TYPO)
    assert callers(gateway) == {NEW: "old"}


def test_the_admin_key_follows_the_same_rules(gateway):
    for line, expected in [
        (f"admin_kye: {ADMIN}", [ADMIN]),
        (f"admin_key: {NEW}", [NEW]),
        (f"admin_kye: {ADMIN}", []),
        (f"admin_key: {ADMIN}", [ADMIN]),
        ("", []),
    ]:
        save(gateway, line, TYPO)
        assert admins(gateway) == expected, line


@pytest.mark.parametrize("unset", [[], ["admin_key: ${HANDRAIL_UNSET:-}"]])
def test_a_mistake_leaves_an_admin_key_that_was_never_in_the_file(tmp_path, closing, monkeypatch, unset):
    monkeypatch.setenv("HANDRAIL_ADMIN_KEY", ADMIN)
    path = tmp_path / "policy.yaml"
    path.write_text("\n".join(["version: 1", "notices: true", *unset]))
    gateway = closing(InProcess(path))
    save(gateway, "notices: true", *unset, TYPO)
    assert admins(gateway) == [ADMIN]
    save(gateway, "notices: true", f"admin_key: {NEW}", TYPO)
    assert admins(gateway) == [NEW]
