"""The visual report's account, gains, latency, Python frames, tried fixes and devices, in a browser."""

import functools

from browser import BrowserCase
from sample_pages import add_devices, add_latency, add_trial, excess, made_by
from support import frozen

# It takes that much of a core's time in each part, however busy the machine is.
SCRIPT = """
import os, time, zlib

def pack(data):
    end = time.thread_time() + 0.2
    while time.thread_time() < end:
        zlib.compress(data, 9)

def spin():
    end = time.thread_time() + 0.2
    while time.thread_time() < end:
        for _ in range(5000): pass

pack(os.urandom(200_000))
spin()
"""


class Contents(BrowserCase):
    def shares(self, selector):
        """Where each starts and ends, as shares of its parent's width."""
        script = """return [...document.querySelectorAll(arguments[0])].map((one) => {
            const [own, all] = [one, one.parentElement].map((element) => element.getBoundingClientRect());
            return [own.left, own.right].map((x) => (x - all.left) / all.width);
        });"""
        return self.browser.execute_script(script, selector)

    def assert_widths(self, selector, expected):
        widths = [end - start for start, end in self.shares(selector)]
        self.assertEqual(len(widths), len(expected))
        for width, share in zip(widths, expected):
            self.assertAlmostEqual(width, share, delta=0.01)

    def test_the_account_has_each_use_of_the_cores_and_each_loss(self):
        page, result = made_by("diagnose", frozen("examples/torus"))
        whole = result["run"]["cores"] * result["run"]["wall_s"]
        shares = [row["seconds"] / whole for row in result["core_time"]]
        self.show(page)
        self.assert_widths(".stacked span", [share for share in shares if share >= 0.001])
        large, small = result["dismissed"][0], result["dismissed"][-1]
        self.assertEqual([loss["reason"] in self.text() for loss in (large, small)], [True, False])
        self.click("See the whole account")
        self.assertIn(f"{shares[0]:.0%}Work", self.text("tbody"))
        self.assertIn("The verdict: unexplained", self.text())
        for loss in result["dismissed"]:
            self.assertIn(f"{loss['what']}. {loss['reason']}", self.text())
        self.assertIn("cannot explain", self.text(".warning"))
        marked = [text.startswith("unexplained") for text in self.texts("section td:last-child")]
        self.assertEqual(marked, [not loss["explained"] for loss in result["dismissed"]])

    def test_gains_are_drawn_with_their_intervals(self):
        page, result = excess()
        wall, finding = result["run"]["wall_s"], result["findings"][0]
        self.show(page)
        drawn = self.shares(".track i")[0]
        self.open("Findings")
        expected = [wall - result[f"combined_gain_{end}_s"] for end in ("high", "low")]
        expected += [finding["gain_low_s"], finding["gain_high_s"]]
        for share, seconds in zip(drawn + self.shares(".track i")[0], expected):
            self.assertAlmostEqual(share, seconds / wall, delta=0.01)
        self.assertFalse({"Tried", "Latency", "Devices"} & set(self.tabs()))

    def test_latency_leads_from_the_slowest_calls_to_their_cause(self):
        self.show(excess()[0], edit=add_latency)
        self.assertEqual(self.text(".saving"), "Takes 7.0 ms off the 99th percentile")
        self.open("Latency")
        self.assertEqual(self.texts(".intervals dd:not(.track)"), ["1.0 ms", "8.0 ms", "2.0 ms", "1.0 ms", "16 ms"])
        self.assert_widths(".interval", [1 / 16, 8 / 16, 2 / 16, 1 / 16, 1])
        self.assertIn("92 calls queued", self.text())
        self.assertTrue(self.text("tbody tr").startswith("90%In a lock"))
        self.click("refine_mesh", "tbody")
        self.assertIn("refine_mesh", self.text("tr[aria-current]"))

    def test_a_tried_fix_is_green_only_with_the_same_output(self):
        self.show(excess()[0], edit=add_trial)
        self.click("Tried: saved 50 ms")
        self.assertIn("likely 40 ms to 60 ms), with the same output", self.text(".trial .gain"))
        self.assertEqual(self.texts("tbody td")[:3], ["as it is", "0.39 s", "./solver"])
        self.click("Copy")
        self.assertRegex(self.browser.execute_script("return String(getSelection())"), r"^env .* <b>a-very.*\.dat$")
        self.show(excess()[0], "#finding", functools.partial(add_trial, difference="result.txt"))
        self.assertIn("it changes result.txt", self.text(".trial .warning"))
        self.assertEqual(self.texts(".intervals dt"), ["The run", "Predicted gain", "Measured gain"])

    def test_the_best_value_of_a_parameter_has_its_table(self):
        result = self.report("diagnose", "--param", "PAUSE=0.15,0.01", "--", "sh", "-c", "sleep $PAUSE")
        self.open("Tried")
        self.assertEqual(self.text("main p code"), f"PAUSE={result['best']['value']}")
        self.assertEqual(self.texts("td:first-child"), ["0.15", "0.01"])

    def test_a_device_has_its_idle_time_by_cause_and_its_kernels(self):
        self.show(excess()[0], edit=add_devices)
        self.assertIn("A step goes from 40 ms to 30 ms", self.text(".saving"))
        self.assertIn("GPU 0 is busy for 0.10 s of 0.40 s (25%)", self.text())
        self.press("1")
        self.assertIn("After the fix30 ms", self.text())
        self.click("See the devices")
        self.assert_widths(".stacked span", [0.25, 0.5, 0.1, 0.15])
        self.assertEqual(self.texts(".device tbody td")[:3], ["0.20 s", "50%", "The host loads data"])
        self.assertRegex(self.text(".halving"), r"^Halving void gemm<float, 128>.* would save 30 ms")
        self.assertEqual(self.texts(".device")[1], "GPU 1 is busy for 0.00 s of 0.00 s (0%).")

    def test_python_is_told_from_the_native_code_beneath_it(self):
        self.report("diagnose", "--", "/usr/bin/python3", self.write("blend.py", SCRIPT))
        self.open("Flame graph")
        self.assertLessEqual({"<module>", "pack", "spin"}, set(self.texts(".flame .python")))
        self.assertIn("deflate", self.texts(".flame a:not(.python)"))
        self.assertNotIn("PyObject_Vectorcall", self.texts(".flame a"))
        self.open("Source")
        self.assertCountEqual(self.texts(".costliest b")[:2], ["blend.py:7", "blend.py:12"])
        self.click("timeline", "tr[data-line='7']")
        self.assertIn("work in deflate, from pack blend.py:7", self.text(".details"))
