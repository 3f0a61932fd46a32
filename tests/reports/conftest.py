"""Headless Chromium, for the tests of pages."""

import shutil

import pytest

# The browser itself must reach nothing either.
FLAGS = ["--disable-background-networking", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS, timeout=0)


@pytest.fixture
def open_page(browser):
    """Opens a file. The test fails if any page asks for anything else, logs anything, or is wider than its window."""
    context, complaints, files = browser.new_context(), [], set()
    context.set_default_timeout(300_000)
    context.on("request", lambda request: request.url in files or complaints.append(request.url))
    context.on("console", lambda message: complaints.append(message.text))
    context.on("weberror", lambda error: complaints.append(str(error.error)))
    context.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))

    def open_file(file):
        files.add(file.as_uri())
        page = context.new_page()
        page.goto(file.as_uri())
        for width in (360, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("script, img, iframe, object").count() == 0
        ids = page.evaluate("[...document.querySelectorAll('[id]')].map(element => element.id)")
        targets = page.evaluate("[...document.querySelectorAll('a')].map(link => link.getAttribute('href'))")
        assert len(ids) == len(set(ids)) and set(targets) <= {f"#{name}" for name in ids}
        return page

    yield open_file
    context.close()
    assert complaints == []
