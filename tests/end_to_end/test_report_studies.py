"""The visual reports of `model` and `scale`, in a browser."""

import csv
import io
import json
import os
import random

from browser import BrowserCase
from selenium.webdriver import ActionChains, Keys
from support import BUILD

MARKUP = "<img src=x onerror=alert(1)>"
QUOTED = 'it\'s "a", (b)|$c'
DASHED = "-x"


def states_file(names, origin=0):
    """Two locations go round the first three every 12 ms, and now and then through the fourth."""
    draw = random.Random(1)
    text = io.StringIO()
    rows = csv.writer(text)
    rows.writerow(["time", "state", "location"])
    for location in ("a", "b"):
        for lap in range(200):
            visits = [(0, names[0]), (6, names[1]), (10, names[2])] + [(11, names[3])] * (draw.random() < 0.02)
            for offset, state in visits:
                time = 12 * lap + offset
                rows.writerow([f"{origin + time // 1000}.{time % 1000:03}", state, location])
    return text.getvalue()


class Model(BrowserCase):
    def choose(self, *names):
        for name in names:
            self.click(next(one for one in self.find_all("svg .state") if one.get_attribute("data-state") == name))

    def assert_command_agrees(self):
        """The command that the page shows gives the states and the transitions that it shows."""
        path = f"{BUILD / 'bin'}:{os.environ['PATH']}"
        command = self.text("#command").replace("culprit model", "culprit model --json result.json", 1)
        done = self.run_program("sh", "-c", command, env={**self.environment, "PATH": path})
        self.assertEqual(done.returncode, 0, done.stderr)
        result = self.result()
        shown = [one.get_attribute("data-state") for one in self.find_all("table [data-state]")]
        self.assertCountEqual(shown, [state["name"] for state in result["states"]])
        cells = dict(zip(shown, self.texts(".state-list td:nth-child(3)")))
        self.assertEqual(cells, {state["name"]: f"{state['visits']:,}" for state in result["states"]})
        chain = self.browser.execute_script(
            """const query = new URLSearchParams(location.hash.split("?")[1]);
            return chainOf(transformsIn(query).reduce(applyTransform, unpackSequences(page)));"""
        )
        for part, fields in (("states", ("name", "occupancy")), ("transitions", ("from", "to", "count"))):
            ours, theirs = (
                [[round(row[f], 9) if f == "occupancy" else row[f] for f in fields] for row in side[part]]
                for side in (chain, result)
            )
            self.assertCountEqual(ours, theirs)
        return result

    def strongest_period(self):
        labels = [bar.get_attribute("aria-label") for bar in self.find_all(".power")]
        return float(next(label for label in labels if "100%" in label).split()[1])

    def test_selections_apply_the_transforms_of_the_command_shown(self):
        self.report("model", self.write("my states.csv", states_file(["load", "solve", "store", "retry"])).name)
        self.assertEqual(list(self.open_each_view()), ["Model", "As text"])
        self.assertEqual(self.text("#command"), "culprit model 'my states.csv'")
        self.assertEqual([len(self.find_all(f".by-{view}")) for view in ("time", "event", "frequency")], [1, 1, 1])
        self.assertAlmostEqual(self.strongest_period(), 12, delta=1.5)

        cover = self.find(".by-time svg")
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", cover)
        ActionChains(self.browser).drag_and_drop_by_offset(cover, 400, 0).perform()
        self.settle()
        self.assertIn("--clip ", self.text("#command"))
        self.assertLess(self.assert_command_agrees()["states"][0]["visits"], 200)
        self.assertAlmostEqual(self.strongest_period(), 12, delta=1.5)
        self.click("Undo")

        self.choose("load", "solve")
        self.click("Aggregate")
        self.assertEqual(self.text("#command"), "culprit model --aggregate load,solve=load+solve 'my states.csv'")
        self.assert_command_agrees()
        self.find(".state-list input[type=number]").send_keys(Keys.CONTROL, "a", Keys.NULL, "5")
        self.click("Filter")
        self.assertIn("other", [state["name"] for state in self.assert_command_agrees()["states"]])
        self.click("Reset")
        self.assertEqual(self.text("#command"), "culprit model 'my states.csv'")

    def test_odd_names_and_epoch_times_stay_what_they_are(self):
        states = self.write("odd.csv", states_file([DASHED, MARKUP, QUOTED, "rare"], origin=1_700_000_000))
        self.report("model", "--clip", "10%:90%", states.name)
        self.assertLessEqual({MARKUP, QUOTED}, set(self.texts(".state-list code")))
        self.choose(MARKUP, QUOTED)
        self.click("Project")
        self.assertEqual(len(self.assert_command_agrees()["states"]), 3)
        self.click("Undo")
        self.choose(DASHED, MARKUP, QUOTED)
        self.click("Aggregate")
        self.assert_command_agrees()
        events = self.find(".by-event")
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", events)
        ActionChains(self.browser).drag_and_drop_by_offset(events, 200, 0).perform()
        self.settle()
        self.assertIn("--clip 17000000", self.text("#command"))
        self.assert_command_agrees()
        self.assertEqual(self.find_all("img"), [])

    def test_the_keyboard_is_enough(self):
        self.report("model", self.write("states.csv", states_file(["load", "solve", "store", "retry"])))
        self.focus("svg .state")
        self.press(Keys.ENTER, Keys.ARROW_UP, " ")
        self.assertEqual(len(self.find_all("svg [aria-checked=true]")), 2)
        self.focus("[data-key=Project]")
        self.press(Keys.ENTER)
        self.assertEqual(len(self.assert_command_agrees()["states"]), 3)

    def test_a_program_need_not_run_again(self):
        self.report("model", "--", BUILD / "examples" / "early_excess")
        self.assertEqual(self.text("#command"), "culprit model 1")
        self.assert_command_agrees()


class Scale(BrowserCase):
    def test_a_law_is_drawn_with_its_interval_and_its_predictions(self):
        draw = random.Random(1)
        rows = [
            {"params": {"p": p, "n": n}, "callpath": name, "metric": "time", "value": law(p, n) * draw.gauss(1, 0.02)}
            for name, law in ((MARKUP, lambda p, n: 1 + 5 * n / p), ("exchange", lambda p, n: 2 + 0.5 * p))
            for p in (2, 4, 8, 16, 32)
            for n in (10, 20, 30, 40, 50)
            for _ in range(3)
        ]
        measurements = self.write("times.jsonl", "\n".join(map(json.dumps, rows)))
        result = self.report("scale", "--from", measurements.name, "--predict", "p=64,n=50")
        text = self.open_each_view()["Scaling"]
        for model in result["models"]:
            self.assertIn(model["name"], text)
            self.assertIn(model["formula"], text)
        self.assertEqual(self.find_all("img"), [])
        self.assertEqual(len(self.find_all(".beside .measured")), 25)
        self.assertEqual(len(self.find_all(".beside .band")), 5)
        predicted = self.find(".beside .predicted")
        self.assertIn(f"{result['models'][0]['predictions'][0]['value']:.4g}", predicted.get_attribute("aria-label"))
        on_curve = """const { cx, cy } = document.querySelector(".beside .predicted circle");
            const point = new DOMPoint(cx.baseVal.value - 0.5, cy.baseVal.value);
            return document.querySelector(".beside .law").isPointInStroke(point);"""
        self.assertTrue(self.browser.execute_script(on_curve))
        self.click("Along n")
        self.click(result["models"][1]["name"], ".multiples")
        self.assertIn(result["models"][1]["formula"], self.text(".formula"))
