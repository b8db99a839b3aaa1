import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from playbooks.errors import Invalid
from playbooks.text.files import read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@given(text=st.text("ab \n\x1bé£€“Ã©🙂✓你П│"))
@example(text="✓ ok ✗ no")
@example(text="# coding: cp1252\né")
def test_unicode_is_never_taken_for_another_encoding(text, encoding):
    assert read_text(text.encode(encoding)) == text


@pytest.mark.parametrize("text", ["£5", "n°5 ± 2 µm", "“Größe” – €5", "x" * 100_000 + "é"], ids=range(4))
def test_windows_1252_is_read_however_little_of_it_there_is(text):
    assert read_text(text.encode("cp1252")) == text


@pytest.mark.parametrize("data", [b"\x81\x8d\xff", b"%PDF-1.7", "no byte order mark".encode("utf-16-le")])
def test_other_bytes_are_refused(data):
    with pytest.raises(Invalid, match="Save it as UTF-8"):
        read_text(data)
