from datetime import datetime, timezone

import pytest
from conftest import Client, ask

each = pytest.mark.parametrize("word", "abc")


@pytest.fixture(scope="class")
def prepared():
    ask("add/class")


@pytest.fixture(scope="class")
def client():
    client = Client()
    client.ask("add/held")
    yield client
    client.socket.close()


@each
class TestInheritance:
    def test_it_has_what_the_class_fixture_did(self, prepared, word):
        assert ask(f"add/{word}") == f"session,class,{word}"


@each
class TestConnection:
    def test_it_goes_on_working(self, client, word):
        assert client.ask(f"add/{word}") == f"session,held,{word}"


@each
def test_alone(word):
    assert ask(f"add/{word}") == f"session,{word}"


def test_the_fixture(forkspec):
    when = datetime(2020, 1, 2, tzinfo=timezone.utc)
    assert forkspec.sql("select %s::timestamptz as at, %s || '%%' as text", when, "%s'") == [
        {"at": when, "text": "%s'%"}
    ]
    assert forkspec.exec("web", "echo $A", env={"A": "a"}).stdout == "a\n"
    assert forkspec.fakes.rates.set(7) == {"rate": 7}
    saved = forkspec.snapshot()
    ask("add/lost")
    saved.restore()
    assert forkspec.logs("web") == "asked for add/session\n"
