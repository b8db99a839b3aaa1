"""Walks every route in routes.txt. A new route needs one line there."""

import re
from urllib.parse import urlsplit

import pytest
from bs4 import BeautifulSoup
from django.http import QueryDict

from tests.fixtures.walk import API, OWNED, PRIVATE, api_fields, listed_routes, served_paths

ROUTES = listed_routes()
PAGES = [route for route in ROUTES if not route.is_api]
MEMBERS = ["site", "admin", "reviewer", "agent", "viewer"]
# Written out here, so that a slip in the product's own table of roles shows.
ALLOWED = {
    "site": MEMBERS[:1],
    "manage": MEMBERS[:2],
    "promote": MEMBERS[:2],
    "review": MEMBERS[:3],
    "report": MEMBERS[:4],
    "read": MEMBERS,
    "person": [*MEMBERS, "outsider"],
    "public": [*MEMBERS, "outsider", "anonymous"],
}
UNSTORABLE = "a\x00\ud800"
HUGE = [10**17, 10**30]  # Past an integer column, and past any. Pages refuse 19 digits outright.


def test_every_route_is_listed():
    answers_404 = {API, f"{API}<rest>"}
    assert set(served_paths()) - answers_404 == {route.path for route in ROUTES}, "Update routes.txt."
    assert set(api_fields()) - {(route.method, route.path) for route in ROUTES} == set(), "Update routes.txt."
    unknown = [str(route) for route in PAGES if route.method == "POST" and not route.kind]
    assert not unknown, "Give each form its kind in routes.txt."


@pytest.mark.parametrize("who", ALLOWED["public"])
@pytest.mark.slow
def test_each_caller_reaches_what_their_role_allows_and_no_more(world, who):
    faults = []
    for route in ROUTES:
        if who == "agent" and not route.is_api:  # No person has this role.
            continue
        answer = world.send(route, who)
        if who in ALLOWED[route.need]:
            right = answer.status in (200, 201, 202, 204, 302, 409, 422) and not answer.wants_sign_in
            harmless = route.method != "GET" or "counts" in route.notes or not answer.writes
        else:
            hidden = who == "outsider" and (route.need != "site" or "slug" in route.arguments)
            right = answer.wants_sign_in if who == "anonymous" else answer.status == (404 if hidden else 403)
            harmless = not answer.writes
        # An invitation names its playbook to whoever holds the link.
        leaked = who not in MEMBERS and PRIVATE in answer.text and "secret" not in route.arguments
        if leaked or not (right and harmless):
            faults.append(f"{route}: {answer.status} {leaked=} {answer.writes} {answer.text[:100]!r}")
    assert not faults, "\n".join(faults)


def offered_requests(html):
    """The method and path of what a page's links, buttons and self-sending controls would ask for."""
    ways = {"href": "GET", "hx-get": "GET", "hx-post": "POST"}
    for control in BeautifulSoup(html, "html.parser").select("a[href], [hx-get], [hx-post]"):
        senders = "button:not([type=button]):enabled, [data-submit]"
        if control.name != "form" or control.select_one(senders):
            yield from (
                (way, urlsplit(control[name]).path) for name, way in ways.items() if control.get(name)
            )


@pytest.mark.parametrize("who", ["admin", "reviewer", "viewer"])
@pytest.mark.slow
def test_no_page_offers_a_control_that_would_be_refused(world, who):
    refused = [route for route in PAGES if who not in ALLOWED[route.need]]
    faults = {
        f"{page} offers {route}"
        for page in PAGES
        if page.method == "GET" and page not in refused
        for method, path in offered_requests(world.send(page, who).text)
        for route in refused
        if method == route.method and re.fullmatch(re.sub(r"<\w+>", "[^/]+", route.path), path)
    }
    assert not faults, "\n".join(sorted(faults))


@pytest.mark.slow
def test_an_admin_cannot_reach_anothers_things_through_their_own_playbook(world):
    faults = []
    for route in ROUTES:
        if "slug" in route.arguments:
            answer = world.send(route, "outsider", path={"slug": "other"})
            names_one = set(OWNED) & set(route.arguments) and "lenient" not in route.notes
            if PRIVATE in answer.text or answer.status >= 500 or (names_one and answer.status < 400):
                faults.append(f"{route}: {answer.status} {answer.text[:100]!r}")
    assert not faults, "\n".join(faults)


@pytest.mark.slow
def test_pages_take_no_post_without_csrf_and_no_method_that_is_not_listed(world):
    listed = {(route.method, route.path) for route in PAGES}
    for route in PAGES:
        forged = world.send(route, "site", method="POST", csrf=False)
        assert (forged.status, forged.writes) == (403, []), route
        for method in ("GET", "POST", "PUT"):
            if (method, route.path) not in listed:
                assert world.send(route, "site", method=method).status == 405, (method, route)


def test_the_api_ignores_sessions(world):
    for route in ROUTES:
        if route.is_api and route.need != "public":
            assert world.send(route, "site", headers={"Authorization": ""}).status == 401, route


@pytest.fixture
def fields_read(monkeypatch):
    """The names that views ask their query or form for, so that the walk needs no list of them."""
    names = set()

    def spy(real):
        return lambda self, name, *rest, **more: names.add(name) or real(self, name, *rest, **more)

    for method in ("__getitem__", "__contains__", "getlist"):
        monkeypatch.setattr(QueryDict, method, spy(getattr(QueryDict, method)))
    return names


@pytest.mark.parametrize("door", ["pages", "api"])
@pytest.mark.slow
def test_nul_surrogates_and_huge_numbers_never_crash_or_half_save(world, fields_read, door):
    faults, tried = [], set()
    for route in PAGES if door == "pages" else [route for route in ROUTES if route.is_api]:
        query, body, _ = world.api_fields.get((route.method, route.path), ([], {}, []))
        names = {*query, *body}
        if not route.is_api and route.path != "/sample/":  # It is slow, and reads nothing.
            fields_read.clear()
            world.send(route, "site")
            names = fields_read - {"csrfmiddlewaretoken"}
        # The routes of one area share their code for a field, so it is tried on the first alone.
        area = route.method, route.path.removeprefix("/playbooks/<slug>").split("/")[1]
        places = [("path", name) for name in route.arguments] + [("fields", name) for name in sorted(names)]
        if route.is_api:
            places = [place for place in places if place != ("path", "slug") or not tried]
        else:
            places = [place for place in places if (area, place) not in tried]
        tried |= {(area, place) for place in places}
        tries = [
            {where: {name: shaped(bad, body.get(name))}}
            for where, name in places
            for bad in (UNSTORABLE, *HUGE[: 1 + route.is_api])
        ]
        for sent in tries:
            answer = world.send(route, "site", **sent)
            refused_but_saved = answer.status >= 400 and answer.saved
            if answer.status >= 500 or refused_but_saved:
                faults.append(f"{route} {sent!a}: {answer.saved} {answer.text[:120]!a}")
    assert not faults, "\n".join(faults)


def shaped(bad, schema):
    return [bad] if "'array'" in str(schema) else bad


def test_a_cookie_with_an_escaped_nul_is_just_no_session(client, db):
    assert client.get("/", headers={"Cookie": 'sessionid="\\000aaaaaaaaaa"'}).url.startswith("/login/")


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("DATA_UPLOAD_MAX_MEMORY_SIZE", "limit of 32 MB"),
        ("DATA_UPLOAD_MAX_NUMBER_FIELDS", "limit of 5 fields"),
    ],
)
def test_a_form_past_a_limit_gets_a_413_that_names_it(web, settings, setting, said):
    setattr(settings, setting, 5)
    answer = web.post("/playbooks/support/settings/save/", {f"field{n}": "text" for n in range(10)})
    assert (answer.status_code, said in answer.text) == (413, True)
