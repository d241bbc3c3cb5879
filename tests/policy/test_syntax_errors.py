from pathlib import Path

import pytest

from handrail.policy.loading import Source
from handrail.policy.problems import PolicyError

POLICY = """\
version: 1
admin_key: "a [key"
stages:
  - use: approval
    tools: [pay, refund]
    message: "Ask first."  # Isn't [urgent.
    timeout: 5m
  - {use: pii, action: redact}
  - use: tool_rules
    rules: [
      {tools: [a]},
      {tools: [b], message: "No."},
    ]
notices: true
"""


@pytest.mark.parametrize(
    ("right", "wrong", "line"),
    [
        ("version: 1", "version 1", 1),
        ("stages:", "stages", 3),
        ("use: approval", "use approval", 4),
        ("use: approval", "use:approval", 4),
        ("[pay, refund]", "[pay, refund", 5),
        ("[pay, refund]", "[pay, refund}", 5),
        ("    tools: [pay", "      tools: [pay", 5),
        ('"Ask first."', '"Ask first.', 6),
        ('"Ask first."', "Ask: first", 6),
        ("timeout: 5m", "timeout 5m", 7),
        ("    timeout", "   timeout", 7),
        ("redact}", "redact", 8),
        ("    ]\n", "", 10),
        ('"No."', '"No.', 12),
        ('"No."', r'"No\."', 12),
        ("notices: true", "notices true", 14),
    ],
)
def test_the_line_to_mend_is_named(right, wrong, line):
    with pytest.raises(PolicyError, match=f"^p.yaml:{line}: invalid YAML"):
        Source(Path("p.yaml")).parse(POLICY.replace(right, wrong).encode())
