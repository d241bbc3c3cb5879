"""Follows the tutorial and the guides, and checks each output that they show."""

import pytest
import yaml

from handrail.policy.loading import DEFAULT_POLICY
from tests.support.gateway import InProcess
from tests.support.guides import FOLLOWED, PAGES, ROOT, Reader, blocks_in


@pytest.mark.parametrize("page", FOLLOWED)
def test_a_guide_does_what_it_says(page, tmp_path, closing):
    (agent,) = blocks_in(PAGES["docs/tutorial.md"], "python")
    (tmp_path / "ask.py").write_text(agent)
    assert closing(Reader(tmp_path)).follow(PAGES[page]) >= 2


def test_the_readmes_request_is_masked(tmp_path, closing):
    port = closing(InProcess(DEFAULT_POLICY)).url.rpartition(":")[2]
    assert closing(Reader(tmp_path, port)).follow(PAGES["README.md"]) == 1


def test_the_guides_coding_policy_is_the_packaged_one_with_its_new_lines():
    (shown,) = blocks_in(PAGES["docs/guides/coding-agents.md"], "yaml")
    without_new = "\n".join(line for line in shown.splitlines() if not line.endswith("# new"))
    assert yaml.safe_load(without_new) == yaml.safe_load((ROOT / "policies/coding-agent.yaml").read_text())
