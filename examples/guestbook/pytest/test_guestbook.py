"""Each test takes the guestbook for its own. On a shared stack, they see each other's entries."""

import psycopg
import pytest
from playwright.sync_api import expect

DATABASE = "postgres://postgres@localhost/postgres"


@pytest.fixture(scope="session", autouse=True)
def host_signs_first():
    with psycopg.connect(DATABASE) as db:
        db.execute("insert into entries (author) values ('The host') on conflict do nothing")


@pytest.mark.parametrize("author", ["Ada", "Grace"])
def test_signing(page, author):
    page.goto("http://localhost:3000")
    page.get_by_label("Name").fill(author)
    page.get_by_role("button", name="Sign").click()
    expect(page.get_by_role("listitem")).to_have_text(["The host", author])


def test_emptying():
    with psycopg.connect(DATABASE) as db:
        assert db.execute("delete from entries").rowcount == 1
