import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pytest
from forkspec_pytest.api import ForkspecError

ASK = """async () => {
  const before = Date.now();
  return { before, ...(await (await fetch("/now")).json()), after: Date.now(), fired: fired.splice(0) };
}"""


def seen(page):
    it = page.evaluate(ASK)
    assert it["before"] - 50 < it["now"] < it["after"] + 50
    return datetime.fromtimestamp(it["now"] / 1000, timezone.utc).year, it["cookies"], it["fired"]


def test_moves(page, forkspec):
    page.goto("/sign-in")
    assert seen(page) == (2001, "day hour script session", [])
    forkspec.clock.advance(timedelta(hours=10))
    assert seen(page) == (2001, "day session", [1, "beat", 3])
    forkspec.clock.set("2100-01-01T00:00Z")
    assert seen(page) == (2100, "session", [])
    later = page.context.new_page()
    later.goto("/sign-in")
    assert seen(later) == (2100, "day hour script session", [])


@pytest.fixture(scope="module")
def shared(browser):
    page = browser.new_page()
    page.goto("http://localhost:3000/sign-in")
    yield page
    page.close()


@pytest.mark.parametrize("name", "ab")
def test_a_shared_page_goes_back(shared, forkspec, name):
    assert seen(shared) == (2001, "day hour script session", [])
    forkspec.clock.advance("365d")
    assert seen(shared)[:2] == (2002, "session")


def test_the_async_api_is_refused():
    from playwright.async_api import async_playwright

    async def open_page():
        async with async_playwright() as playwright:
            await (await playwright.chromium.launch()).new_page()

    with ThreadPoolExecutor() as pool, pytest.raises(ForkspecError, match="use playwright.sync_api"):
        pool.submit(asyncio.run, open_page()).result()
