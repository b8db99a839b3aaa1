import json

import pytest

from playbooks.errors import Invalid
from playbooks.limits import MAX_NESTING, clean


def test_clean_replaces_what_postgresql_refuses():
    dirty = {"a\0": ["\ud83d", "🐉", float("nan"), float("-inf"), 1.5, None]}
    assert clean(dirty) == {"a\ufffd": ["\ufffd", "🐉", "NaN", "-Infinity", 1.5, None]}


def test_nesting_is_accepted_up_to_the_limit_and_no_further():
    deepest = json.loads("[" * MAX_NESTING + "]" * MAX_NESTING)
    assert clean(deepest) == deepest
    with pytest.raises(Invalid, match=f"{MAX_NESTING} levels"):
        clean([deepest])
