"""Someone at the console, who finds everything by its role and label."""

import os
import re
from contextlib import contextmanager

from playwright.sync_api import expect

from devtools.server import ADMIN_KEY, wait_until

PATIENCE_MS = 30_000
HOSTILE = "<img src=x onerror=alert(1)>/1"


class User:
    def __init__(self, page):
        self.page, self.url = page, None
        self.problems, self.questions, self.agrees = [], [], True
        page.on("pageerror", lambda error: self.problems.append(error))
        page.on("console", lambda message: "Security Policy" in message.text and self.problems.append(message.text))
        page.on("request", self._check_host)
        page.on("dialog", self._answer)

    def _check_host(self, request):
        if not request.url.startswith((self.url, "blob:", "data:")):
            self.problems.append(request.url)

    def _answer(self, dialog):
        (self.questions if dialog.type == "confirm" else self.problems).append(dialog.message)
        dialog.accept() if self.agrees else dialog.dismiss()

    def visit(self, url):
        self.url = url
        self.page.goto(url)

    def start(self, api, screen=None, key=ADMIN_KEY):
        """Signs in, in the client's gallery."""
        self.visit(api.url)
        self.sign_in(key)
        expect(self.page.get_by_role("navigation")).to_be_visible()
        if api.gallery:
            self.gallery.select_option(api.gallery)
        if screen:
            self.go(screen)

    def sign_in(self, key):
        self.field("API key").fill(key)
        self.page.keyboard.press("Enter")

    def go(self, screen):
        self.page.get_by_role("navigation").get_by_role("link", name=screen).press("Enter")
        expect(self.page.get_by_role("heading", level=1)).to_have_text(screen)

    @property
    def gallery(self):
        return self.page.get_by_role("banner").get_by_label("Gallery")

    @property
    def _foremost(self):
        return self.page.locator("dialog[open], body:not(:has(dialog[open]))")

    def field(self, label):
        return self._foremost.get_by_label(label, exact=True)

    def button(self, name):
        return self._foremost.get_by_role("button", name=name, exact=True)

    def region(self, name):
        return self._foremost.get_by_role("region", name=name, exact=True)

    def rows(self, table):
        return self.page.get_by_role("table", name=table).locator("tbody tr")

    def press(self, name):
        expect(self.button(name)).to_be_enabled()
        self.button(name).press("Enter")

    def choose(self, *photos):
        files = [{"name": f"{n}.jpg", "mimeType": "image/jpeg", "buffer": one} for n, one in enumerate(photos, 1)]
        self.page.locator("input[type=file]").set_input_files(files)

    def sees(self, text):
        expect(self._foremost.get_by_text(text).first).to_be_visible()

    def sees_no(self, text):
        expect(self.page.get_by_text(text)).to_have_count(0)

    def sees_beside(self, label, words):
        expect(self.field(label)).to_have_accessible_description(re.compile(re.escape(words)))

    def waits_until(self, condition):
        """Lets Playwright deliver its events meanwhile."""
        return wait_until(lambda: self.page.title() and condition())

    def declines(self, button):
        """Presses it, and answers no. Returns the question."""
        self.questions, self.agrees = [], False
        self.press(button)
        (question,) = self.waits_until(lambda: self.questions)
        self.agrees = True
        return question

    @contextmanager
    def slow(self, method, path, status=None):
        """Holds back the first such request until the block ends. With `status`, it then fails."""
        held = []
        self.page.route(
            re.compile(path),
            lambda route: held.append(route) if route.request.method == method and not held else route.fallback(),
        )
        yield lambda: self.waits_until(lambda: held)
        (route,) = self.waits_until(lambda: held)
        route.fulfill(status=status, body="") if status else route.continue_()

    def downloads(self, button):
        with self.page.expect_download() as download:
            self.press(button)
        return download.value.suggested_filename, download.value.path().read_bytes().decode()

    def looks_over(self, name):
        """Checks at both widths that nothing lies beside the screen, and that no word is squeezed."""
        for width in (375, 1100):
            self.page.set_viewport_size({"width": width, "height": 720})
            assert self.page.evaluate(_MISFITS) == [], (name, width)
            if folder := os.environ.get("SCREENSHOTS"):
                is_page = not self.page.get_by_role("dialog").count()
                self.page.screenshot(path=f"{folder}/{name}-{width}.png", full_page=is_page)


_MISFITS = """() => [...document.querySelectorAll("body, a, button, input, select, code, p, h2, dd, td > div")]
    .filter((element) => {
        const { left, right, width, height } = element.getBoundingClientRect();
        return left < 0 || right > innerWidth || (width < 40 && height > 70);
    })
    .map((element) => element.outerHTML.slice(0, 100))"""
