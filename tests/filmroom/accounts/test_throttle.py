import pytest
from django.db.models import F
from django.test import Client, RequestFactory

from filmroom.accounts import throttle
from filmroom.accounts.models import SignInAttempt
from tests.fixtures.pages import PASSWORD

pytestmark = pytest.mark.usefixtures("web")


def sign_in(password=PASSWORD, address="192.0.2.1", name="ada", browser=None, **headers):
    form = {"username": name, "password": password}
    return (browser or Client()).post("/login/", form, REMOTE_ADDR=address, headers=headers)


def test_five_failures_stop_that_address_for_five_minutes_and_nobody_else():
    assert [sign_in("wrong").status_code for _ in range(6)] == [200] * 5 + [429]
    refused = sign_in(name=" ａda ")
    assert "Try again in 5 minutes" in refused.text
    assert 0 < int(refused["Retry-After"]) <= 300
    assert sign_in(address="192.0.2.2").status_code == 302
    SignInAttempt.objects.update(created_at=F("created_at") - throttle.WINDOW)
    assert sign_in().status_code == 302


def test_guessing_from_many_addresses_is_stopped_but_a_known_browser_gets_in(monkeypatch):
    monkeypatch.setattr(throttle, "FOR_A_USERNAME", 7)
    laptop = Client()
    sign_in(browser=laptop)
    laptop.post("/logout/")
    assert [sign_in("wrong", f"192.0.2.{n}").status_code for n in range(8)] == [200] * 7 + [429]
    assert sign_in(browser=laptop).status_code == 302


def test_one_address_cannot_try_many_usernames_even_with_an_account_of_its_own(monkeypatch):
    monkeypatch.setattr(throttle, "FOR_AN_ADDRESS", 3)
    own = Client()
    statuses = []
    for n in range(4):
        assert sign_in(browser=own).status_code == 302
        statuses.append(sign_in("wrong", name=f"p{n}", browser=own).status_code)
    assert statuses == [200, 200, 200, 429]


@pytest.mark.parametrize(
    ("proxies", "forwarded", "expected"),
    [
        (0, "192.0.2.9", "127.0.0.1"),
        (1, "", "127.0.0.1"),
        (1, "192.0.2.9, 192.0.2.1", "192.0.2.1"),
        (2, "192.0.2.9, 192.0.2.1, 192.0.2.200", "192.0.2.1"),
        (1, "2001:db8::5", "2001:db8::/64"),
        (1, "::ffff:192.0.2.1", "192.0.2.1"),
    ],
)
def test_only_our_own_proxies_are_believed(settings, proxies, forwarded, expected):
    settings.FILMROOM_PROXIES = proxies
    assert throttle.client_address(RequestFactory().get("/", HTTP_X_FORWARDED_FOR=forwarded)) == expected
