import json
from datetime import datetime, timedelta, timezone
from urllib.request import urlopen

import pytest
from forkspec_pytest.api import ForkspecError


def servers_day():
    with urlopen("http://localhost:3000/now") as answer:
        return str(datetime.fromtimestamp(json.load(answer)["now"] / 1000, timezone.utc).date())


@pytest.mark.parametrize("duration", ["14d", timedelta(weeks=2)])
def test_moves(forkspec, duration):
    forkspec.clock.advance(duration)
    assert servers_day() == str(forkspec.clock.now().date()) == "2001-02-17"
    forkspec.clock.set(datetime(1999, 1, 1, 1, tzinfo=timezone(timedelta(hours=5))))
    assert servers_day() == "1998-12-31"


def test_bad_input(forkspec):
    with pytest.raises(TypeError, match="give a timedelta"):
        forkspec.clock.advance(60)
    with pytest.raises(ValueError, match="has no zone"):
        forkspec.clock.set(datetime(2026, 1, 15))
    with pytest.raises(ForkspecError, match="is negative"):
        forkspec.clock.advance(timedelta(days=-1))
    assert servers_day() == "2001-02-03"
