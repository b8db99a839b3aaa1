import pytest

from filmroom import options
from filmroom.runtime.errors import SetupError


@pytest.mark.parametrize(
    ("read", "text", "value"),
    [
        (options.dollars, " 2.50 ", 2.5),
        (options.dollars, "0", 0),
        (options.dollars, "", None),
        (options.prices, '{"m": {"input": 2, "output": 10}}', {"m": {"input": 2, "output": 10}}),
        (lambda name: options.choice(name, "auto", "full"), "Full", "full"),
    ],
)
def test_values_are_read(monkeypatch, read, text, value):
    monkeypatch.setenv("OPTION", text)
    assert read("OPTION") == value


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (options.dollars, "2,50"),
        (options.dollars, "nan"),
        (options.dollars, "-1"),
        (options.prices, "[]"),
        (options.prices, '{"m": {"input": 2}}'),
        (options.prices, '{"m": {"input": "2", "output": 10}}'),
        (lambda name: options.choice(name, "auto", "full"), "short"),
        (lambda name: options.count(name, 1), "0"),
    ],
)
def test_a_mistake_names_its_variable(monkeypatch, read, text):
    monkeypatch.setenv("OPTION", text)
    with pytest.raises(SetupError, match="OPTION must"):
        read("OPTION")
