from pathlib import Path

import pytest

from tests.support.guides import Reader

DOCS = Path(__file__).parent.parent / "docs"


@pytest.mark.parametrize("page", ["guides/company.md"])
def test_a_guide_does_what_it_says(page, tmp_path, closing):
    assert closing(Reader(tmp_path)).follow(DOCS / page) >= 3
