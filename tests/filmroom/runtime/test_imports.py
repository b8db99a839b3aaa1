import subprocess
import sys

import pytest

SLOW = ["anthropic", "onnxruntime", "openai", "scipy.optimize", "scipy.stats", "tokenizers"]


@pytest.mark.slow
def test_a_web_process_starts_without_the_slow_libraries():
    code = f"""
import sys, django
django.setup()
print("numpy" in sys.modules)
import filmroom.urls
print([name for name in {SLOW} if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["False", "[]"]
