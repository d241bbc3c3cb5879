"""What a view says of a request."""

import pytest

from handrail.dialects.registry import CHAT
from handrail.dialects.view import View


@pytest.mark.parametrize("limit", [{}, {"max_tokens": 500}, {"max_completion_tokens": 500}])
def test_an_output_limit_does_not_change_the_number_of_choices(limit):
    body = {"messages": [{"role": "user", "content": "hi"}], **limit}
    assert View(CHAT, body).choices == 1
    assert View(CHAT, {**body, "n": 3}).choices == 3
