"""Each real client edits a file that holds a private key and a password, which the model never sees."""

import base64
import re
import secrets

from tests.support.coding_clients import Use, read
from tests.support.workbench import patch


def test_a_file_with_a_private_key_and_a_password_is_edited_exactly(agent):
    core, lines = (
        f"Zq7{secrets.token_hex(6)}",
        re.findall(".{1,64}", base64.b64encode(secrets.token_bytes(190)).decode()),
    )
    key = "".join(f"    {line}\n" for line in ("-----BEGIN PRIVATE KEY-----", *lines, "-----END PRIVATE KEY-----"))
    block, password = f"  key: |\n{key}", f'  password: {core}$HOME`true`\\x"9\n'
    (path := agent.project / "service.yaml").write_text(f"service:\n{block}{password}  retries: 3\n")

    def put_the_password_first(_):
        shown = re.sub(r"(?m)^(?: *\d+\t|\d+: )", "", agent.results[0])
        old, moved = re.search(r"(?s)(  key: \|\n.*)(  password: [^\n]*\n)", shown).groups()
        if agent.client != "codex":
            return Use("edit", path=str(path), old=old + moved, new=moved + old)
        before, after = (old + moved).splitlines(keepends=True), (moved + old).splitlines(keepends=True)
        return patch("Update", path, ["@@\n", *(f"-{line}" for line in before), *(f"+{line}" for line in after)])

    agent.model_does(read(path), put_the_password_first, read(path), "All done.")
    assert agent.start().wait() == 0, agent.shown
    assert path.read_text() == f"service:\n{password}{block}  retries: 3\n", agent.results
    assert len(agent.turns) == 4
    assert not [each for each in (core, *lines) for seen in agent.model.seen if each.encode() in seen.raw]
