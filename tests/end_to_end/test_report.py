"""The visual report of a diagnosis and of a comparison, in a browser."""

import json
import re
import shutil

from browser import BrowserCase, data_of
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from support import CULPRIT, ROOT, Case, example, frozen, mpirun, needs_two_cores
from test_chrome import flow, whole

HOSTILE = "</script><img src=x onerror=alert(1)>\"'&amp;<!--@DATA@"


def relay(slow="make"):
    """In each of ten steps thread 1 works for 4 ms, while 2 waits for it and 3 waits for 2."""
    events = []
    for step in range(10):
        at, first, second = step * 5000, 3 * step, 3 * step + 1
        events += [whole(slow, at, at + 4000), flow("s", at + 4000, 1, first), whole("rest", at + 4000, at + 5000)]
        events += [whole("start", at, at + 500, 2), flow("f", at + 4010, 2, first)]
        events += [whole("pass", at + 4010, at + 4200, 2), flow("s", at + 4200, 2, second)]
        events += [whole("start", at, at + 500, 3), flow("f", at + 4210, 3, second)]
        events += [whole("use", at + 4210, at + 4900, 3)]
    return json.dumps({"traceEvents": events})


class Run(BrowserCase):
    @needs_two_cores
    def test_a_finding_leads_to_its_source_line_and_its_moment(self):
        result = self.report("diagnose", "--", example("early_excess"))
        finding = self.assert_first(result, "load_imbalance", "refine_mesh")
        self.assertEqual(self.view(), "overview")
        self.assertIn("It could take about", self.text("h1"))
        self.assertIn("refine_mesh", self.text(".columns"))
        with self.given_the_cores():
            self.assertGreater(min(self.colours()[name] for name in ("work", "wait")), 0.02)

        self.click(finding["summary"])
        self.assertEqual(self.view(), "finding")
        cause, symptom = self.texts(".chain li")[:2]
        self.assertIn("refine_mesh", cause)
        self.assertIn("pthread_barrier_wait", symptom)
        self.assertIn("refine_mesh", self.text(".butterfly"))
        self.click("refine_mesh", ".chain")
        self.assertEqual(self.view(), "source")
        source = (ROOT / "examples" / "early_excess.c").read_text().splitlines()
        line = finding["cause"]["line"]
        self.assertEqual(self.text("tr[aria-current] th"), str(line))
        self.assertEqual(self.text("tr[aria-current] code"), source[line - 1])
        self.assertIn("cause of 1", self.text("tr[aria-current]"))
        self.assertIn(source[line - 2], self.texts(".listing code"))

        self.click("timeline", "tr[aria-current]")
        self.assertEqual(self.view(), "timeline")
        self.assertIn(f"work in refine_mesh early_excess.c:{line}", self.text(".details"))
        self.back()
        self.assertEqual(self.view(), "source")
        views = self.open_each_view()
        self.assertLessEqual({"Flame graph", "Efficiency", "Communication", "Search"}, views.keys())
        self.assertEqual("Inference" in views, result["pattern"] is not None)
        self.assertFalse({"Sharing", "Aborts"} & views.keys())

    def test_each_view_of_a_job_has_the_diagnosis_own_figures(self):
        result = self.report("diagnose", self.generate("ring", 6, 20_000))
        views = self.open_each_view()
        self.assertNotIn("Source", views)
        self.assertIn(f"Load balance {result['efficiency']['load_balance']:.0%}", views["Efficiency"])
        self.assertIn(result["search"]["steps"][-1]["method"], views["Search"])
        self.assertIn(result["findings"][0]["summary"], views["As text"])

        self.open("Inference")
        held = [node for node in result["pattern"]["inference"] if node["holds"]]
        taken = [node for node in held if node["lost_s"] >= 0.05 * result["pattern"]["lost_s"]]
        self.assertEqual(len(self.find_all(".card.taken")), len(taken) + 1)
        self.assertEqual(len(self.find_all(".card.refused")), len(result["pattern"]["inference"]) - len(held))

        self.open("Flame graph")
        self.assertLessEqual({"main", "compute", "MPI_Recv"}, set(self.texts(".flame a")))
        self.click("Blame", "main")
        widths = {frame.text: frame.size["width"] for frame in self.find_all(".flame a")}
        blame = {row["function"]: row["seconds"] for row in result["blame"]}
        self.assertAlmostEqual(widths["compute"] / widths["All"], blame["compute"] / sum(blame.values()), 2)

        picture = data_of(self.page)["run"]["picture"]
        cells = picture["matrix"]["cells"]
        self.assertEqual(sum(cell[2] for cell in cells), result["run"]["messages"])
        self.assertEqual(sum(cell[3] for cell in cells), result["run"]["messages"] * 1024)
        self.assertAlmostEqual(sum(cell[4] for cell in cells), sum(wait["seconds"] for wait in result["waits"]), 6)
        self.open("Communication")
        self.assertIn("waits for rank 0", self.text(".details"))
        self.focus("canvas")
        self.press(Keys.ARROW_DOWN)
        self.assertIn("waits for rank 1", self.text(".details"))

    def test_the_timeline_works_by_keyboard_and_by_mouse(self):
        self.report("diagnose", self.write("relay.json", relay()))
        while self.view() != "timeline":
            self.press("]")
        self.assertEqual(self.span(), (0, 50_000_000))
        self.focus("canvas")
        self.press("+", "+")
        self.assertEqual(self.span(), (18_750_000, 31_250_000))
        self.press(Keys.ARROW_RIGHT)
        self.assertEqual(self.span(), (21_250_000, 33_750_000))
        self.press(Keys.ARROW_DOWN)
        self.assertIn("4.0 ms work in make", self.text(".details"))
        self.press(Keys.ARROW_DOWN)
        self.assertRegex(self.text(".details"), r"3\.5 ms waiting \(condition\).*The main thread ends the wait")
        self.press(",")
        self.assertIn("500 µs work in start", self.text(".details"))
        self.press("0")
        self.assertEqual(self.span(), (0, 50_000_000))

        canvas = self.find("canvas")
        origin = ActionChains(self.browser).move_to_element(canvas)
        origin.scroll_from_origin(ScrollOrigin.from_element(canvas), 0, -600).perform()
        self.settle()
        start, end = self.span()
        self.assertLess(end - start, 25_000_000)
        ActionChains(self.browser).drag_and_drop_by_offset(canvas, -100, 0).perform()
        self.settle()
        self.assertGreater(self.span()[0], start)

        for switch in ("Critical path", "Dependencies"):
            before = canvas.screenshot_as_png
            self.click(switch, ".tools")
            canvas = self.find("canvas")
            self.assertNotEqual(canvas.screenshot_as_png, before, switch)
        self.click("Colour by function")
        self.assertIn("make", self.text(".legend"))

    def test_a_chain_is_followed_from_its_start(self):
        self.report("diagnose", frozen("examples/delayed_chain"))
        self.press("1")
        links = [re.match(r"(Rank \d) waits .*for (rank \d)", text) for text in self.texts(".chain .symptom")]
        self.assertEqual(self.view(), "finding")
        self.assertGreater(len(links), 1)
        for earlier, later in zip(links, links[1:]):
            self.assertEqual(later[2], earlier[1].lower())
        self.assertIn("Bytes", self.open_each_view()["Communication"])

    @needs_two_cores
    def test_sharing_and_aborts_have_graphs(self):
        for name, view in (("sums_by_thread", "Sharing"), ("conflicting_updates", "Aborts")):
            result = self.report("diagnose", "--", example(name))
            effects = [effect for effect in result["effects"] if effect["kind"].endswith(("sharing", "abort"))]
            with self.given_the_cores():
                self.assertTrue(effects, name)
            self.assertIn(effects[0]["object"], self.open_each_view()[view])
            self.open(view)
            self.assertTrue(self.find_all(".edge"))
            line = int(self.text("a.card b").rpartition(":")[2])
            self.assertIn(line, [link[end]["line"] for link in effects[0]["links"] for end in ("cause", "victim")])
            self.click(self.find("a.card"))
            self.assertEqual(self.text("tr[aria-current] th"), str(line))

    def test_a_view_with_nothing_to_show_is_left_out(self):
        self.report("diagnose", self.write("alone.json", json.dumps([whole("only", 0, 1000)])))
        views = ["Overview", "Cores", "Timeline", "Flame graph", "Profile", "Search", "As text"]
        self.assertEqual(list(self.open_each_view()), views)
        self.report("diagnose", "--", "true")
        self.assertNotIn("Findings", self.open_each_view())

    def test_a_long_run_is_sums_with_exact_windows(self):
        result = self.report("diagnose", self.generate("halo", 200, 1_500_000))
        self.assertLess(self.page.stat().st_size, 10e6)
        periods = data_of(self.page)["run"]["picture"]["timeline"]["periods"]
        self.assertEqual({period[2] for period in periods}, {True, False})
        self.assertEqual([one[1] for one in periods[:-1]], [one[0] for one in periods[1:]])
        waiting = self.browser.execute_script(
            """const { labels } = page.run.picture.timeline;
            return d3.sum(timelineOf(page.run).rows, (row) => d3.sum(row.keys, (key, i) =>
                labels[key].activity === waitActivity ? row.weights[i] * (row.ends[i] - row.starts[i]) : 0));"""
        )
        self.assertAlmostEqual(waiting / 1e9 / sum(wait["seconds"] for wait in result["waits"]), 1, 2)
        self.assertIn("rank 0", self.open_each_view()["Findings"])
        plot = data_of(self.page)["run"]["picture"]["plots"][0]
        self.assertEqual(plot["chain"][0]["latecomer"], 0)
        cell = next(period for period in periods if not period[2])
        self.visit(f"#timeline?select=1@{cell[0]}")
        self.assertIn("Rank 1, the sum of", self.text(".details"))
        self.click("Go to the nearest wait")
        self.assertRegex(self.text(".details"), "^Rank 1, at .* ends the wait")
        self.assertAlmostEqual(plot["paths"][0]["late_s"] / plot["paths"][0]["early_s"], 160 / 110, delta=0.1)

    def test_short_threads_share_rows(self):
        events = [whole("job", 100 * tid, 100 * tid + 190, tid) for tid in range(1, 200)]
        self.report("diagnose", self.write("short.json", json.dumps(events)))
        self.assertEqual(self.browser.execute_script("return timelineOf(page.run).rows.length"), 2)
        self.assertGreater(self.colours()["work"], 0.3)

    def test_markup_in_names_stays_text(self):
        self.report("diagnose", self.write("<b>'\".json", relay(HOSTILE)))
        views = self.open_each_view()
        for name in ("Overview", "Flame graph", "Profile", "As text"):
            self.assertIn(HOSTILE, views[name])
        self.assertIn("<b>", self.browser.title)

        odd = self.folder / "<img src=x onerror=alert(1)> & \"a'#?.c"
        odd.write_text((ROOT / "examples" / "serial_setup.c").read_text().replace("planted:", HOSTILE))
        self.report("diagnose", "--", self.compile(odd, name="odd"))
        self.open("Source")
        for link in self.find_all("main .choices a"):
            if link.text == odd.name:
                self.click(link)
                break
        self.assertIn(odd.name, self.text(".listing thead"))
        self.assertIn(HOSTILE, self.text(".listing"))
        for tab in self.tabs():
            self.open(tab)
            self.assertEqual(self.find_all("img"), [])

    def test_it_starts_light_or_dark_as_the_system_is(self):
        self.report("diagnose", self.write("relay.json", relay()))
        self.assertEqual(self.find("html").get_attribute("data-theme"), "light")
        self.addCleanup(self.browser.execute_cdp_cmd, "Emulation.setEmulatedMedia", {"features": []})
        dark = {"features": [{"name": "prefers-color-scheme", "value": "dark"}]}
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", dark)
        self.reload()
        self.assertEqual(self.find("html").get_attribute("data-theme"), "dark")

    def test_a_comparison_has_both_runs(self):
        before, after = self.generate("ring", 4, 8_000), self.generate("halo", 4, 8_000)
        result = self.report("compare", before, after)
        self.assertIn(result["verdict"], self.text("h1"))
        self.assertEqual(len(self.find_all("canvas")), 2)
        self.assertIn("compute", self.text(".butterfly"))
        self.assertIn("MPI_Waitall", self.open_each_view()["Profile"])
        self.click("Before", "nav")
        self.open("Profile")
        self.assertNotIn("MPI_Waitall", self.text())
        self.assertIn("MPI_Recv", self.text())


class File(Case):
    def draw(self, *arguments, launcher=()):
        done = self.run_program(*launcher, CULPRIT, "diagnose", "--html", "page.html", *map(str, arguments))
        self.assertEqual(done.returncode, 0, done.stderr)
        return data_of(self.folder / "page.html")["run"]["picture"]

    def test_the_picture_does_not_depend_on_the_partitions(self):
        trace = self.generate("ring", 12, 1_000_000)
        alone = self.draw("--partitions", "1", trace)
        self.assertTrue(alone["plots"][0]["chain"])
        self.assertTrue(alone == self.draw("--partitions", "3", trace))
        self.assertTrue(alone == self.draw("--distributed", trace, launcher=mpirun(2)))

    def test_a_source_that_has_changed_is_not_shown_as_it_is_now(self):
        source = shutil.copy(ROOT / "examples" / "serial_setup.c", self.folder / "mine.c")
        self.assertEqual(self.culprit("record", "-o", "run", "--", self.compile(source)).returncode, 0)

        def listing():
            return next(one for one in self.draw("run")["listings"] if one["file"].endswith("mine.c"))

        fresh = listing()
        self.assertEqual(fresh["origin"], "checked")
        source.write_bytes(b"\xef\xbb\xbf" + source.read_bytes().replace(b"\n", b"\r\n"))
        self.assertEqual(listing(), fresh)
        source.write_text("secret\n" * 100)
        stale = listing()
        self.assertEqual(stale["origin"], "recorded")
        known = {line["number"]: line["text"].strip() for line in fresh["lines"]}
        self.assertEqual([line["text"] for line in stale["lines"]], [known[line["number"]] for line in stale["lines"]])

    def test_a_file_that_cannot_be_written_is_refused_before_the_program_runs(self):
        for options in (["--html", "no/such.html"], ["--html", "."], ["--html", "a", "--json", "./a"]):
            done = self.culprit("diagnose", *options, "--", "touch", "ran")
            self.assertEqual((done.returncode, done.stderr.count("\n")), (125, 1), done.stderr)
            self.assertIn("--html", done.stderr)
        self.assertFalse((self.folder / "ran").exists())

    def test_the_page_can_take_the_place_of_the_text(self):
        done = self.culprit("diagnose", "--html", "-", str(self.write("relay.json", relay())))
        self.assertTrue(done.stdout.startswith("<!doctype html>") and done.stdout.endswith("</html>\n"))
