from filmroom.accounts import invitations
from playbooks.actors import OPERATOR
from tests.fixtures.pages import PASSWORD, assert_accessible


def test_the_first_admin_link_works_once(client, db):
    first, second = invitations.first_admin_path(), invitations.first_admin_path()
    weak = client.post(first, {"username": "ada", "password": "password"})
    assert "too common" in weak.text
    assert client.post(first, {"username": "ada", "password": PASSWORD}).url == "/"
    assert invitations.first_admin_path() is None
    for link in (first, second):
        assert client.post(link, {"username": "eve", "password": PASSWORD}).status_code == 404


def test_signing_in_needs_the_right_password(client, web):
    assert "do not match" in client.post("/login/", {"username": "ada", "password": "wrong"}).text
    assert client.post("/login/", {"username": "ada", "password": PASSWORD}).url == "/"


def test_account_and_error_pages_are_accessible(visit):
    link = invitations.invite("viewer", OPERATOR)
    for path in ("/login/", "/password/", link, "/nowhere/"):
        assert_accessible(visit(path))
