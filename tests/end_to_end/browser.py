"""Opens reports in a headless browser. Any console message fails a test, and in Chromium so does any request."""

import atexit
import functools
import json
import os
import re
import shutil
import tempfile
import unittest
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service as ChromiumService
from selenium.webdriver.common.by import By
from selenium.webdriver.firefox.service import Service as FirefoxService
from selenium.webdriver.support.ui import WebDriverWait

from support import ROOT, Case

FLAGS = [
    "--headless",
    "--window-size=1360,1000",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# The page draws when its address changes and on the next frame, and may put off writing its address.
SETTLE = """
    const done = arguments[0];
    const isWritten = () => `${presentQuery()}` === `${new URLSearchParams(location.hash.split("?")[1])}`;
    const whenWritten = () => (isWritten() ? done() : setTimeout(whenWritten, 10));
    requestAnimationFrame(() => setTimeout(() => requestAnimationFrame(whenWritten)));"""
DATA = re.compile(r'(?<=type="application/json">).*?(?=</script>)')


def data_of(page):
    return json.loads(DATA.search(page.read_text())[0])


class Chromium(webdriver.Chrome):
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        super().__init__(service=ChromiumService(shutil.which("chromedriver")), options=options)

    def complaints(self):
        """Since the last call: its messages, and its requests for anything but a test's own pages."""
        events = [json.loads(entry["message"])["message"] for entry in self.get_log("performance")]
        urls = {one["params"]["request"]["url"] for one in events if one["method"] == "Network.requestWillBeSent"}
        others = [url for url in urls if not re.fullmatch(r"data:,|file:.*/report-\d+\.html", url)]
        return [entry["message"] for entry in self.get_log("browser")] + others


class Firefox(webdriver.Firefox):
    def __init__(self):
        program = shutil.which("firefox-esr")
        driver = shutil.which("geckodriver") or shutil.which(ROOT / "build" / "geckodriver" / "bin" / "geckodriver")
        if not program or not driver:
            raise unittest.SkipTest("it needs firefox-esr, and geckodriver, which scripts/setup takes from conda-forge")
        options = webdriver.FirefoxOptions()
        options.binary_location = os.path.realpath(program)
        for flag in ("--headless", "--width=1360", "--height=1000"):
            options.add_argument(flag)
        self.log = tempfile.NamedTemporaryFile("r", errors="replace")
        super().__init__(service=FirefoxService(driver, log_path=self.log.name), options=options)

    def complaints(self):
        """Since the last call. Its driver has no command for them, but copies them to its log."""
        return re.findall("JavaScript (?:error|warning): file:.*", self.log.read())

    def quit(self):
        super().quit()
        self.log.close()


@functools.cache
def start(kind):
    """One serves all the tests of a module, since it takes seconds to start."""
    browser = kind()
    atexit.register(browser.quit)
    return browser


class BrowserCase(Case):
    kind = Chromium
    pages = 0

    @classmethod
    def setUpClass(cls):
        cls.browser = start(cls.kind)

    def next_page(self):
        self.pages += 1
        self.page = self.folder / f"report-{self.pages}.html"
        return self.page

    def report(self, command, *arguments):
        """Runs the command, opens its page, and returns its JSON."""
        done = self.culprit(command, "--html", self.next_page().name, "--json", "result.json", *map(str, arguments))
        self.assertEqual(done.returncode, 0, done.stderr)
        self.visit()
        return self.result()

    def save(self, text, edit=None):
        """A page that was made before. `edit` changes its data first."""
        if edit:
            data = json.loads(DATA.search(text)[0])
            edit(data)
            text = DATA.sub(lambda _: json.dumps(data).replace("<", "\\u003c"), text, 1)
        self.next_page().write_text(text)
        return self.page

    def show(self, text, address="", edit=None):
        self.save(text, edit)
        self.visit(address)

    def visit(self, address=""):
        self.browser.get(self.page.as_uri() + address)
        self.settle()

    def back(self):
        self.browser.back()
        self.settle()

    def reload(self):
        self.browser.refresh()
        self.settle()

    def settle(self):
        self.browser.execute_async_script(SETTLE)
        self.assertEqual(self.browser.complaints(), [])

    def find_all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((one) => one.textContent)"
        return self.browser.execute_script(script, selector)

    def text(self, selector="main"):
        return self.texts(selector)[0]

    def span(self, canvas=0):
        return tuple(map(int, self.find_all("canvas")[canvas].get_dom_attribute("data-span").split(":")))

    def view(self):
        return self.find("main").get_dom_attribute("data-view")

    def click(self, target, within="body"):
        """An element, or the link or button whose text starts so."""
        script = """const [wanted, within] = arguments;
            const controls = [...document.querySelectorAll(`${within} :is(a, button)`)];
            const target = wanted.nodeType ? wanted : controls.find((one) => one.textContent.startsWith(wanted));
            target?.scrollIntoView({block: "center"});
            return target;"""
        found = self.browser.execute_script(script, target, within)
        self.assertIsNotNone(found, target)
        found.click()
        self.settle()

    def press(self, *keys):
        for key in keys:
            webdriver.ActionChains(self.browser).send_keys(key).perform()
            self.settle()

    def focus(self, selector):
        self.browser.execute_script("document.querySelector(arguments[0]).focus()", selector)

    def tabs(self):
        return self.texts("nav .tab")

    def open(self, tab):
        self.click(tab, "nav")
        WebDriverWait(self.browser, 30, 0.02).until(lambda _: self.text("nav .tab[aria-current]") == tab)

    def open_each_view(self):
        """Returns each one's text. With CULPRIT_SCREENSHOTS set, pictures of them go to that folder."""
        texts = {}
        for tab in self.tabs():
            self.open(tab)
            texts[tab] = self.text()
            self.assertNotRegex(texts[tab], r"\b(undefined|NaN|null|Infinity)\b|\[object", tab)
            self.assertTrue(self.text("main h1"), tab)
            if folder := os.environ.get("CULPRIT_SCREENSHOTS"):
                self.browser.save_screenshot(str(Path(folder) / f"{self._testMethodName}-{self.pages}-{tab}.png"))
        self.open(self.tabs()[0])
        return texts

    def colours(self, selector="canvas"):
        """The share of a canvas that each of the style sheet's colours covers."""
        script = """
            const canvas = document.querySelector(arguments[0]);
            const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d", {willReadFrequently: true});
            copy.drawImage(canvas, 0, 0);
            const pixels = copy.getImageData(0, 0, canvas.width, canvas.height).data;
            return Object.fromEntries(arguments[1].map((name) => {
                const { r, g, b } = d3.rgb(colour(name));
                let same = 0;
                for (let i = 0; i < pixels.length; i += 4)
                    same += pixels[i] === r && pixels[i + 1] === g && pixels[i + 2] === b;
                return [name, (4 * same) / pixels.length];
            }));"""
        return self.browser.execute_script(script, selector, ["work", "wait", "overhead", "series-0", "series-1"])
