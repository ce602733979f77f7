"""`culprit scale` on files with known laws, on Extra-P's own examples, and on a real sweep."""

import gzip
import json
import math
import random
import unittest

import corpus
from support import Case

SIZES = (2, 4, 8, 16, 32)


def rows(law, points, noise=0.0):
    draw = random.Random(1)
    return [(*point, law(*point) * draw.gauss(1, noise)) for point in points for _ in range(3)]


def table(header, lines):
    return header + "\n" + "".join(",".join(f"{value:.9g}" for value in line) + "\n" for line in lines)


def value_of(formula, at):
    return eval(formula.replace("^", "**"), {"log2": math.log2, **at})


class ScaleCase(Case):
    def scale(self, *arguments):
        done = self.culprit("scale", "--json", "result.json", *map(str, arguments))
        self.assertEqual(done.returncode, 0, done.stderr)
        self.report = done.stdout + done.stderr
        return self.result()

    def fit(self, content, *options):
        return self.scale("--from", self.write("data.txt", content), *options)


class Laws(ScaleCase):
    def test_known_laws_are_predicted_within_their_intervals(self):
        laws = [
            lambda n: 7,
            lambda n: 2 + 3 * n,
            lambda n: 1 + 0.1 * n * n,
            lambda n: 3 + n * math.log2(n),
            lambda n: 1 + 20 / n,
            lambda n: 2 + 5 * math.log2(n),
            lambda n: 0.5 + 30 / n + 0.1 * n,
        ]
        for number, law in enumerate(laws):
            for noise in (0, 0.02):
                with self.subTest(number, noise=noise):
                    one = self.fit(table("n,time", rows(law, [(n,) for n in (1, *SIZES)], noise)))["models"][0][
                        "predictions"
                    ][0]
                    self.assertEqual(one["at"], {"n": 64})
                    self.assertAlmostEqual(one["value"] / law(64), 1, delta=0.001 + 4 * noise)
                    self.assertTrue(one["low"] - 1e-6 <= law(64) <= one["high"] + 1e-6, one)

    def test_several_parameters(self):
        def law(n, p, k):
            return 2 + 0.5 * n * k / p + 0.3 * math.log2(p)

        content = table(
            "n,p,k,time", rows(law, [(n, p, k) for n in SIZES for p in SIZES for k in (1, 2, 3, 4, 5)], 0.01)
        )
        one = self.fit(content, "--predict", "n=100,p=128")["models"][0]["predictions"][0]
        self.assertEqual(one["at"], {"n": 100, "p": 128, "k": 5})
        self.assertAlmostEqual(one["value"] / law(100, 128, 5), 1, delta=0.03)

    def test_which_takes_over_where(self):
        content = "p,region,value\n" + "".join(f"{p},solve,{800 / p}\n{p},reduce,{p / 8}\n" for p in SIZES)
        first, second = self.fit(content)["takeovers"]
        self.assertEqual((first["to"], second["to"], second["measured"]), ("solve|value", "reduce|value", False))
        self.assertAlmostEqual(second["at"], 80, delta=4)

    def test_warnings_where_the_data_cannot_carry_it(self):
        good = rows(lambda n: n, [(n,) for n in SIZES], 0.01)
        self.assertEqual(self.fit(table("n,time", good))["warnings"], [])
        self.assertIn("times the largest", " ".join(self.fit(table("n,time", good), "--predict", "n=5000")["warnings"]))
        self.assertIn("only 2 values", " ".join(self.fit(table("n,time", good[:6]))["warnings"]))
        self.assertIn("No law fits", " ".join(self.fit(table("n,time", zip(SIZES, (5, 1, 9, 2, 6))))["warnings"]))

    def test_every_format_gives_the_same_law(self):
        points = [(n, 1.5 + n / 2) for n in SIZES]
        lines = [
            json.dumps({"params": {"n": n}, "callpath": "f", "metric": "time", "value": value}) for n, value in points
        ]
        csv = "n,region,time\n" + "".join(f"{n},f,{value}\n" for n, value in points)
        by_ids = {
            "parameters": [{"id": 1, "name": "n"}],
            "callpaths": [{"id": 1, "name": "f"}],
            "metrics": [{"id": 1, "name": "time"}],
            "coordinates": [
                {"id": n, "parameter_value_pairs": [{"parameter_id": 1, "parameter_value": n}]} for n in SIZES
            ],
            "measurements": [
                {"callpath_id": 1, "metric_id": 1, "coordinate_id": n, "value": value} for n, value in points
            ],
        }
        by_names = {
            "parameters": ["n"],
            "measurements": {"f": {"time": [{"point": [n], "values": [value]} for n, value in points]}},
        }
        text = "PARAMETER n\nPOINTS 2 4 (8) 16 32\nREGION f\nMETRIC time\n" + "".join(
            f"DATA {value}\n" for _, value in points
        )
        saved = "\ufeffTimes, Monday\r\n\r\n" + csv.replace(",", ";").replace(".", ",").replace("\n", "\r\n;;\r\n")
        talpas = "\n".join(lines).replace("params", "parameters").replace(", ", ";")
        units = csv.replace("time\n", "time,Remarks\n-,,[s]\n").replace(",2.5", ",2.5,cold cache")
        dashes = csv.replace("time\n", "time\n-,,-\n")
        swapped = "".join(",".join(reversed(line.split(","))) + "\n" for line in csv.splitlines())
        documents = ("\n".join(lines), talpas, json.dumps(by_ids), json.dumps(by_names, indent=1))
        for content in (csv, saved, units, dashes, swapped, text, *documents):
            with self.subTest(content[:30]):
                model = self.fit(content)["models"][0]
                self.assertEqual((model["name"], model["formula"]), ("f|time", "1.5 + 0.5 * n"))

    def test_bad_files_get_one_message(self):
        for content, word in [
            ("n,time\n1,2\n2,slow\n", "line 3"),
            ("PARAMETER n\nPOINTS 1\nDATA 1\nDATA 2\n", "line 4"),
            ('{"params":{"n":1},"value":1}\n{"params":{"n":2}', "line 2"),
            ('{"a":' * 5000, "nested"),
            ("a,b,c,d,time\n1,1,1,1,1\n", "1 to 3"),
            ("", "header"),
            (gzip.compress(b"PARAMETER n\nPOINTS 1 2\nDATA 100\nDATA 200\n", 0)[:-10], "break off"),
        ]:
            done = self.culprit("scale", "--from", self.write("bad.txt", content))
            self.assertEqual((done.returncode, done.stderr.count("\n")), (2, 1), done.stderr)
            self.assertIn(word, done.stderr)
        self.assertIn("cannot read absent.csv", self.culprit("scale", "--from", "absent.csv").stderr)


@unittest.skipUnless(corpus.ROOT.is_dir(), "CULPRIT_CORPUS is not set")
class ExtraP(ScaleCase):
    def misses(self, model, parameters, formula):
        """Each one's mean error at the points with a largest value. Culprit is not shown those, though Extra-P was."""
        largest = {name: max(one["at"][name] for one in model["measured"]) for name in parameters}
        held = [one for one in model["measured"] if any(one["at"][name] == largest[name] for name in parameters)]
        shown = [(*one["at"].values(), one["value"]) for one in model["measured"] if one not in held]
        options = [
            word
            for one in held
            for word in ("--predict", ",".join(f"{name}={value}" for name, value in one["at"].items()))
        ]
        ours = self.fit(table(",".join([*parameters, "time"]), shown), *options)["models"][0]["predictions"]
        return (
            sum(abs(own["value"] / one["value"] - 1) for own, one in zip(ours, held)) / len(held),
            sum(abs(value_of(formula, one["at"]) / one["value"] - 1) for one in held) / len(held),
        )

    def test_predictions_agree_or_held_out_points_fit_better(self):
        for folder in sorted((corpus.ROOT / "extrap").iterdir()):
            expected = json.loads((folder / "expected.json").read_text())
            result = self.scale("--from", folder / expected["file"])
            models = {model["name"]: model for model in result["models"]}
            for name, formula in expected["models"].items():
                with self.subTest(folder.name, model=name):
                    model = models[name.rstrip("|")]
                    one = model["predictions"][0]
                    if abs(one["value"] / value_of(formula, one["at"]) - 1) > 0.05:
                        self.assertLess(*self.misses(model, result["parameters"], formula))


class Sweeps(ScaleCase):
    def test_a_sweep_fits_wall_time_states_functions_and_losses(self):
        program = self.compile("steps.c")
        result = self.scale(
            "--param", "N=4,8,16,24,32", "--repeat", "2", "--predict", "N=64", "--", program, "{N}", "4", "0"
        )
        names = [model["name"] for model in result["models"]]
        self.assertEqual((names[0], result["runs"]), ("wall time", 10))
        self.assertLessEqual(
            {"loss: load_imbalance in extra_work", "function: extra_work", "occupancy: barrier wait"}, set(names)
        )
        wall = result["models"][0]
        self.assertGreater(wall["predictions"][0]["high"], wall["measured"][-1]["low"])
        self.assertIn("Run 10 of 10", self.report)

    def test_no_part_outlasts_the_whole(self):
        hidden_by_a_sleep = f"sleep 0.6 & {self.compile('steps.c')} {{N}} 0 0; wait"
        sweep = "--param", "N=4,8,16,24,32", "--repeat", "1", "--predict", "N=2000"
        wall, *parts = self.scale(*sweep, "--", "sh", "-c", hidden_by_a_sleep)["models"]
        times = {part["name"]: part["predictions"][0] for part in parts if not part["name"].startswith("occupancy")}
        self.assertIn("state: compute", times)
        for name, part in times.items():
            for key in ("low", "value", "high"):
                self.assertLessEqual(part[key], wall["predictions"][0]["high" if key == "high" else "value"], name)

    def test_a_parameter_may_be_in_the_environment_and_a_failure_stops_the_sweep(self):
        done = self.culprit("scale", "--param", "STATUS=0,3,4", "--", "sh", "-c", "echo ran; exit $STATUS")
        self.assertEqual((done.returncode, done.stdout), (3, "ran\nran\n"))
        self.assertIn("status 3", done.stderr)
        done = self.culprit("scale", "--param", "N=1,2", "--predict", "M=4", "--", "echo", "ran")
        self.assertEqual((done.returncode, done.stdout), (125, ""))
