"""Finding one's way in the visual report, in Chromium and in Firefox."""

import re

from browser import BrowserCase, Firefox
from sample_pages import EXCESS, RANKS, SLOW, add_everything, excess, made_by, ring
from selenium.webdriver import ActionChains, Keys
from support import frozen

CAUSE_LINE = 9
# Rank 43 waits for rank 42, which waits for rank 41.
SECOND_HAND_WAIT = "43@19000000"
# For each view: what reaches past the window's edge, text that is squeezed into a thin column, and any missing value.
MISFITS = r"""
    const misfits = [];
    for (const { hash } of [...document.querySelectorAll("nav .tab")]) {
        history.replaceState(null, "", hash);
        show(true);
        if (/undefined|NaN|null|Infinity|\[object/.test(document.querySelector("main").textContent)) misfits.push(hash);
        for (const one of document.querySelectorAll("main *")) {
            const text = new Range();
            text.selectNodeContents(one);
            const [{ right, width }, { height }] = [one.getBoundingClientRect(), text.getBoundingClientRect()];
            const isSqueezed = one.matches("td, dd, .findings div") && width < 110 && height > 70;
            if (right > document.documentElement.clientWidth || isSqueezed) misfits.push(`${hash} ${one.textContent}`);
        }
    }
    return misfits;"""


def bury_the_cause(data):
    """Puts 600 lines before the first of each file, each with a link, and the cause's file last."""

    def move(value):
        if isinstance(value, dict):
            value.update({key: value[key] + 600 for key in ("line", "number") if value.get(key)})
        for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
            move(child)

    move(data)
    picture = data["run"]["picture"]
    picture["listings"].reverse()
    for listing in picture["listings"]:
        lines = [{"number": n, "text": "filler();", "costs": [0] * 4, "called_s": 0} for n in range(1, 601)]
        listing["lines"][:0] = lines
        places = [{"function": "filler", "file": listing["file"], "line": line["number"]} for line in lines]
        picture["timeline"]["labels"] += [{"activity": 1, "kind": "", "call": "", "site": place} for place in places]


class TimelineCase(BrowserCase):
    def rows(self):
        return self.find("canvas").get_dom_attribute("data-rows")

    def state(self):
        return self.span(), self.rows(), self.text(".details")


class Pointing(TimelineCase):
    """What the page points at, which no browser changes."""

    def test_a_function_that_all_ranks_run_is_shown_on_the_slow_one_while_another_waits(self):
        self.show(ring()[0], "#timeline?function=compute")
        self.assertRegex(self.text(".details"), r"^Rank 41, .*4\.0 ms work in compute")
        self.assertEqual(self.text(".waiters"), "Waiting for rank 41 meanwhile: rank 42.")

    def test_a_cause_is_shown_with_a_wait_that_another_thread_passes_on(self):
        page, result = made_by("diagnose", frozen("examples/uneven_pool"))
        self.show(page, "#timeline?file={file}&line={line}".format(**result["findings"][0]["cause"]))
        self.assertRegex(self.text(".details"), "^Thread 2, .*work in parse_tables.*thread 1 waits")

    def test_the_locations_are_ranked_by_their_blame(self):
        page, result = ring()
        self.show(page, "#locations")
        blame = result["by_location"][SLOW]["blame_s"]
        self.assertRegex(self.text("tbody tr"), rf"^rank 41 cause of 1100%{blame:.2f} s")
        self.click("Own waiting")
        self.assertEqual(self.texts("tbody b")[:3], ["rank 42", "rank 43", "rank 44"])
        self.click("List more")
        self.assertEqual((len(self.texts("tbody b")), self.text("tbody b")), (RANKS, "rank 42"))
        self.click(f"{blame:.2f} s", "tbody")
        self.assertIn("Rank 41 ends the wait", self.text(".ender"))

    def test_a_link_points_at_one_wait(self):
        self.show(ring()[0], "#finding")
        waiter, latecomer = re.match(r"(Rank \d+) waits .*? for rank (\d+)", self.text(".chain .symptom")).groups()
        self.click("See this wait")
        self.assertRegex(self.text(".details"), f"^{waiter}, .*Rank {latecomer} ends the wait")
        seen = self.state()
        self.show(ring()[0], self.find(".details .tools a").get_dom_attribute("href"))
        self.assertEqual(self.state(), seen)
        self.visit("#timeline?select=99@1&rows=7-3,x,70-99999999999&from=5&to=Infinity&for=x")
        self.assertEqual(self.state(), ((0, round(ring()[1]["run"]["wall_s"] * 1e9)), "0-63", ""))

    def test_only_a_faster_run_is_green(self):
        script = """const isGreen = (text) => d3.rgb(text).g > Math.max(d3.rgb(text).r, d3.rgb(text).b) + 20;
            return [isGreen(getComputedStyle(document.querySelector("main > p")).color),
                isGreen(getComputedStyle(document.querySelector(".interval")).backgroundColor)];"""
        for before, after, verdict in (
            ("perf", "fixed", "faster"),
            ("fixed", "perf", "slower"),
            ("perf", "timer", "inconclusive"),
        ):
            self.show(made_by("compare", EXCESS / before, EXCESS / after)[0])
            self.assertIn(verdict, self.text("h1"))
            self.assertEqual(self.browser.execute_script(script), [verdict == "faster"] * 2, verdict)
        whole = self.span(0)
        self.focus("[data-key=after_timeline]")
        self.press("+")
        self.reload()
        self.assertEqual(self.span(0), whole)
        self.assertAlmostEqual(self.span(1)[1] - self.span(1)[0], whole[1] / 2, delta=2)


class Browsing(TimelineCase):
    """Layout, focus, input and history, in which browsers differ."""

    def test_a_causes_line_leads_to_it_at_work_and_to_the_wait_that_follows(self):
        self.show(excess()[0], "#source")
        self.click("timeline", "tr[aria-current]")
        self.assertRegex(self.text(".details"), rf"^Thread 1, .* work in refine_mesh early_excess.c:{CAUSE_LINE}")
        self.assertIn("thread 2", self.text(".waiters"))
        filtered = self.colours()
        self.assertGreater(filtered["wait"], 0.02)

        self.press("-")
        before = self.state()
        self.click("Remove this filter")
        self.assertEqual((self.find_all(".filter"), self.state()), ([], before))
        self.assertGreater(self.colours()["work"], 1.5 * filtered["work"])

    def test_a_wait_is_followed_to_its_cause_in_a_row_out_of_view(self):
        self.show(ring()[0], f"#timeline?select={SECOND_HAND_WAIT}&rows=43-50")
        self.assertIn("waiting (late sender) in its own call of MPI_Recv", self.text(".details .own"))
        self.assertRegex(self.text(".ender"), r"^Rank 42 ends the wait\. The time of rank 42 meanwhile: \d+% waiting")
        first = self.state()
        self.press("f")
        self.assertRegex(self.text(".details"), r"^Rank 42, .*Rank 41 ends the wait.* 100% work in compute")
        self.click("Follow to rank 41")
        self.assertRegex(self.text(".details"), r"^Rank 41, .*4\.0 ms work in compute")
        self.assertEqual((self.span(), self.rows()), (first[0], "41-50"))
        self.back()
        self.back()
        self.assertEqual(self.state(), first)

        # The wait is in the middle of the first row.
        canvas = self.find("canvas")
        ActionChains(self.browser, 0).move_to_element_with_offset(
            canvas, 30, 25 - canvas.size["height"] // 2
        ).double_click().perform()
        self.settle()
        self.assertRegex(self.text(".details"), "^Rank 42, ")

    def test_the_matrix_points_at_the_cause_and_leads_to_the_chosen_pair(self):
        def pass_on_more(data):
            """As when a victim has more neighbours than the cause has."""
            for cell in data["run"]["picture"]["matrix"]["cells"]:
                cell[4] *= 3 if cell[0] == SLOW + 1 else 1

        self.show(ring()[0], "#matrix", pass_on_more)
        self.assertIn("Rank 42 waits for rank 41", self.text(".details"))
        self.assertEqual(self.text("tbody td"), "rank 41")
        self.focus("canvas")
        self.press(Keys.ARROW_DOWN + Keys.ARROW_RIGHT)
        self.click("See their timeline")
        self.assertEqual(self.rows(), "42-43")
        self.assertRegex(self.text(".details"), "^Rank 43, .*Rank 42 ends the wait")
        span = self.span()
        self.click("Remove this filter")
        self.assertEqual((self.rows(), self.span()), ("0-63", span))
        self.back()
        self.back()
        self.reload()
        self.assertIn("Rank 43 waits for rank 42", self.text(".details"))
        self.click("Bytes")
        self.assertIn("From rank 42 to rank 43", self.text(".details"))

    def test_the_zoom_the_selection_and_the_theme_outlast_back_and_a_reload(self):
        self.show(ring()[0])
        self.addCleanup(self.browser.execute_script, "sessionStorage.clear()")
        whole = self.state()
        self.focus("canvas")
        self.press("++" + Keys.ARROW_LEFT * 3 + Keys.PAGE_DOWN + Keys.ARROW_DOWN)
        chosen = self.state()
        self.assertTrue(chosen[0] != whole[0] and chosen[2])
        # The last key leaves before the address has been written.
        self.press("+-1")
        self.press("t")
        self.back()
        self.assertEqual(self.state(), chosen)
        self.reload()
        self.assertEqual((self.state(), self.find("html").get_attribute("data-theme")), (chosen, "dark"))

    def test_the_source_opens_at_the_cause_and_lists_the_costliest_lines(self):
        is_seen = """const { left, top } = arguments[0].getBoundingClientRect();
            return arguments[0].contains(document.elementFromPoint(left + 3, top + 3));"""
        self.show(excess()[0], edit=bury_the_cause)
        self.open("Source")
        self.assertEqual(self.text("tr[aria-current] th"), str(600 + CAUSE_LINE))
        for selector in ("tr[aria-current] code", ".costliest a", "nav a"):
            self.assertTrue(self.browser.execute_script(is_seen, self.find(selector)), selector)
        self.assertEqual(self.browser.switch_to.active_element.text, "cause of 1")
        self.assertEqual(len(self.find_all(".listing a:not([tabindex='-1'])")), 2)
        self.assertEqual(self.texts(".costliest b")[:2], ["early_excess.c:609", "early_excess.c:611"])
        self.click("early_excess.c:611")
        self.assertIn("relax", self.text("tr[aria-current]"))
        self.click("timeline", "tr[data-line='618']")
        self.assertIn("pthread_barrier_wait", self.text(".details .own"))
        self.back()
        self.assertEqual(self.text("tr[aria-current] th"), "618")

    def test_every_view_fits_a_narrow_window(self):
        # In frames, since neither browser makes a window so narrow.
        self.addCleanup(self.browser.switch_to.default_content)
        compared = self.save(made_by("compare", EXCESS / "perf", frozen("examples/sums_by_thread"))[0])
        ranks, full = self.save(ring()[0]), self.save(excess()[0], add_everything)
        frames = [(compared, 390), (ranks, 390), (full, 390), (full, 500), (full, 640)]
        tags = [f"<iframe src='{page.name}#source' width={width} height=800></iframe>" for page, width in frames]
        self.browser.get(self.save("<!doctype html>" + "".join(tags)).as_uri())
        for number, (page, width) in enumerate(frames):
            self.browser.switch_to.default_content()
            self.browser.switch_to.frame(number)
            if page != ranks:
                self.assertGreater(self.find("tr[aria-current] .text").size["width"], width - 110)
            self.assertEqual(self.browser.execute_script(MISFITS), [], width)
        self.assertEqual(self.browser.complaints(), [])


class BrowsingInFirefox(Browsing):
    kind = Firefox
