"""Opens reports in headless Chromium, and fails on any console message and on any request."""

import json
import os
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

from support import Case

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
# The page draws when its address changes and on the next frame.
SETTLE = "const done = arguments[0]; requestAnimationFrame(() => setTimeout(() => requestAnimationFrame(done)));"


def start_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


class BrowserCase(Case):
    @classmethod
    def setUpClass(cls):
        cls.browser = start_browser()
        cls.addClassCleanup(cls.browser.quit)

    def report(self, command, *arguments):
        """Runs the command, opens its page, and returns its JSON."""
        self.pages = getattr(self, "pages", 0) + 1
        self.page = self.folder / f"report-{self.pages}.html"
        done = self.culprit(command, "--html", self.page.name, "--json", "result.json", *map(str, arguments))
        self.assertEqual(done.returncode, 0, done.stderr)
        self.browser.get("about:blank")
        self.browser.get_log("performance")
        self.browser.get(self.page.as_uri())
        self.settle()
        return self.result()

    def settle(self):
        self.browser.execute_async_script(SETTLE)
        self.assertEqual([entry["message"] for entry in self.browser.get_log("browser")], [])
        events = [json.loads(entry["message"])["message"] for entry in self.browser.get_log("performance")]
        urls = {one["params"]["request"]["url"] for one in events if one["method"] == "Network.requestWillBeSent"}
        self.assertLessEqual(urls, {self.page.as_uri(), "data:,"})

    def find_all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((one) => one.textContent)"
        return self.browser.execute_script(script, selector)

    def text(self, selector="main"):
        return self.texts(selector)[0]

    def view(self):
        return self.find("main").get_attribute("data-view")

    def click(self, target, within="body"):
        """An element, or the link or button whose text starts so."""
        if isinstance(target, str):
            selector = f"{within} :is(a, button)"
            place = next(i for i, text in enumerate(self.texts(selector)) if text.startswith(target))
            target = self.find_all(selector)[place]
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", target)
        target.click()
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
        WebDriverWait(self.browser, 30).until(lambda _: self.text("nav .tab[aria-current]") == tab)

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
