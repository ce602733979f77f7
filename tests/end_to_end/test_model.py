"""`culprit model` on sequences drawn from known chains, on tables as people save them, and on traces."""

import gzip
import json
import math
import random

from support import ROOT, Case, example

CHAIN = {"A": {"B": 0.7, "C": 0.3}, "B": {"A": 0.4, "C": 0.6}, "C": {"A": 1.0}}
MEANS = {"A": 0.01, "B": 0.03, "C": 0.02}
# The shares of the visits are as 1 : 0.7 : 0.72.
OCCUPANCIES = {"A": 0.01 / 0.0454, "B": 0.021 / 0.0454, "C": 0.0144 / 0.0454}


def walk(seed, visits, chain=CHAIN, means=MEANS):
    draw = random.Random(seed)
    state = next(iter(chain))
    for _ in range(visits):
        yield state, draw.expovariate(1 / means[state])
        state = draw.choices(list(chain[state]), list(chain[state].values()))[0]


def cycle(stays, times, jitter=0.0, seed=1):
    draw = random.Random(seed)
    return [(state, time * draw.uniform(1 - jitter, 1 + jitter)) for _ in range(times) for state, time in stays]


def table(stays):
    lines, time = ["time,state"], 0
    for state, holding in stays:
        lines.append(f"{time:.9f},{state}")
        time += holding
    return "\n".join([*lines, f"{time:.9f},end\n"])


def by_name(result, field):
    return {state["name"]: state[field] for state in result["states"]}


class ModelCase(Case):
    def model(self, *arguments):
        done = self.culprit("model", "--json", "result.json", *map(str, arguments))
        self.assertEqual(done.returncode, 0, done.stderr)
        self.report = done.stdout + done.stderr
        return self.result()

    def model_of(self, stays, *options):
        return self.model(*options, self.write("states.csv", table(stays)))

    def assert_fails(self, arguments, *words):
        done = self.culprit("model", *arguments)
        self.assertEqual((done.returncode, done.stdout, done.stderr.count("\n")), (2, "", 1), done.stderr)
        for word in words:
            self.assertIn(word, done.stderr)


class Chains(ModelCase):
    def test_known_chains_are_recovered_within_sampling_error(self):
        for seed in range(5):
            result = self.model_of(walk(seed, 6000))
            visits = by_name(result, "visits")
            for move in result["transitions"]:
                true = CHAIN[move["from"]][move["to"]]
                self.assertLessEqual(
                    abs(move["probability"] - true), 4 * math.sqrt(true * (1 - true) / visits[move["from"]])
                )
            for state in result["states"]:
                error = 4 / math.sqrt(state["visits"])
                self.assertAlmostEqual(state["mean_holding_s"] / MEANS[state["name"]], 1, delta=error)
                self.assertAlmostEqual(state["occupancy"] / OCCUPANCIES[state["name"]], 1, delta=error)
                self.assertAlmostEqual(state["stationary"], state["occupancy"], delta=0.002)
                self.assertIn(state["distribution"], ("exponential", "gamma"))
            self.assertEqual(
                (result["fit"]["fits"], result["period_s"], result["phases"], result["predictors"]),
                (True, None, [], []),
            )

    def test_the_period_is_the_whole_cycle(self):
        cases = [
            [("A", 0.003), ("B", 0.007)],
            [("A", 0.0095), ("B", 0.0005)],
            [("A", 0.004), ("B", 0.001), ("A", 0.004), ("C", 0.001)],
        ]
        for stays in cases:
            for jitter, times in ((0, 10), (0, 300), (0.1, 40), (0.3, 1000), (0.5, 3000)):
                with self.subTest(stays, jitter=jitter, times=times):
                    self.assertAlmostEqual(self.model_of(cycle(stays, times, jitter))["period_s"], 0.01, delta=0.0003)

    def test_memory_is_a_poor_fit_and_the_tree_says_what_it_is(self):
        result = self.model_of(cycle([("A", 1), ("B", 1), ("A", 1), ("C", 1)], 100, 0.2))
        self.assertFalse(result["fit"]["fits"])
        rules = {
            (one["state"], *one["conditions"], one["outcome"])
            for one in result["predictors"]
            if one["probability"] > 0.99
        }
        self.assertTrue(rules & {("A", "the state before is B", "C"), ("A", "the state before is C", "B")}, rules)

    def test_the_tree_predicts_a_long_wait(self):
        draw = random.Random(1)
        stays = []
        for _ in range(400):
            work = draw.choice(["read", "solve", "write"])
            stays += [(work, draw.uniform(1, 2)), ("wait", draw.uniform(1, 2) * (10 if work == "write" else 1))]
        first = self.model_of(stays)["predictors"][0]
        self.assertEqual(
            (first["target"], first["state"], first["conditions"]), ("long_wait", "wait", ["the state before is write"])
        )

    def test_each_phase_has_its_own_model(self):
        early = list(walk(1, 1500))
        late = list(walk(2, 1500, means={"A": 0.05, "B": 0.005, "C": 0.005}))
        first, second = self.model_of(early + late)["phases"]
        self.assertAlmostEqual(first["to_s"], sum(time for _, time in early), delta=1.5)
        self.assertEqual((first["states"][0]["name"], second["states"][0]["name"]), ("B", "A"))

    def test_an_ensemble_is_tested_for_belonging_together(self):
        runs = [self.write(f"run{seed}.csv", table(walk(seed, 1000))) for seed in range(3)]
        result = self.model(*runs)
        self.assertEqual((result["ensemble"]["belong_together"], sum(by_name(result, "visits").values())), (True, 3000))
        for other in (walk(9, 1000, {**CHAIN, "A": {"B": 0.3, "C": 0.7}}), walk(9, 1000, means={**MEANS, "B": 0.06})):
            ensemble = self.model(*runs, self.write("odd.csv", table(other)))["ensemble"]
            self.assertEqual((ensemble["belong_together"], ensemble["outlier"][-7:]), (False, "odd.csv"))


class Transforms(ModelCase):
    STAYS = [("start", 5), *cycle([("a1", 1), ("a2", 2), ("b", 3)], 20), ("rare", 0.1), ("stop", 4)]

    def test_none_applies_unasked(self):
        self.assertEqual(
            by_name(self.model_of(self.STAYS), "visits"),
            {"start": 1, "a1": 20, "a2": 20, "b": 20, "rare": 1, "stop": 1},
        )

    def test_each_and_their_order(self):
        self.assertEqual(
            by_name(self.model_of(self.STAYS, "--clip", "5.5:11"), "mean_holding_s"), {"a1": 0.5, "a2": 2, "b": 3}
        )
        self.assertEqual(by_name(self.model_of(self.STAYS, "--project", "^a=A"), "visits")["A"], 20)
        self.assertEqual(by_name(self.model_of(self.STAYS, "--filter", "2%"), "visits")["other"], 1)
        both = self.model_of(
            self.STAYS, "--project", "^a=A", "--aggregate", "A,b=step", "--project", "^st(art|op)$=ends"
        )
        self.assertEqual(by_name(both, "visits"), {"step": 20, "ends": 2, "rare": 1})
        self.assert_fails(["--aggregate", "A,b=step", "--project", "^a=A", "states.csv"], "no state 'A'")
        self.assert_fails(["--project", "(=x", "states.csv"], "regular expression")
        self.assert_fails(["--clip", "500:600", "states.csv"], "leaves nothing")

    def test_auto_clips_and_aggregates(self):
        result = self.model_of(self.STAYS, "--auto")
        self.assertEqual((by_name(result, "visits"), round(result["period_s"], 6)), ({"a1+a2+b": 20}, 6))
        self.assertEqual(result["transforms"], ["--clip 5:125", "--aggregate a1,a2,b=a1+a2+b"])
        chain = {"A": {"B": 1}, "B": {"C": 0.5, "D": 0.5}, "C": {"A": 1}, "D": {"A": 1}}
        result = self.model_of([("boot", 3), *walk(1, 900, chain, {**MEANS, "D": 0.01})], "--auto")
        self.assertEqual(by_name(result, "visits").keys(), {"A+B", "C", "D"})

    def test_locations_apart_and_jointly(self):
        self.write("two.csv", "time,state,location\n0,run,p\n0,run,q\n1,wait,p\n3,wait,q\n4,,p\n4,,q\n")
        self.assertEqual(by_name(self.model("two.csv"), "occupancy"), {"run": 0.5, "wait": 0.5})
        self.assertEqual(by_name(self.model("--location", "q", "two.csv"), "occupancy"), {"run": 0.75, "wait": 0.25})
        self.assertEqual(
            by_name(self.model("--joint", "two.csv"), "occupancy"),
            {"run x2": 0.25, "run x1 + wait x1": 0.5, "wait x2": 0.25},
        )


class Tables(ModelCase):
    def test_tables_as_people_save_them(self):
        clean = table(walk(1, 200))
        expected = self.model(self.write("clean.csv", clean))
        continental = clean.replace(",", ";").replace(".", ",")
        variants = {
            "semicolons": continental,
            "all at once": "\ufeffStates of run 3, Monday;\r\n;\r\n"
            + continental.replace("time;state", " Time ; STATE").replace("\n", "\r\n;\r\n"),
            "title": "What the solver did\n\n" + clean,
            "quoted": "".join('"' + line.replace(",", '","').replace(".", ",") + '"\n' for line in clean.splitlines()),
            "tabs": clean.replace(",", "\t").replace("time", "Time (s)"),
            "swapped": "".join(",".join(reversed(line.split(","))) + ",\n" for line in clean.splitlines()),
            "units": clean.replace("state\n", "state\n[s],-\n", 1),
            "utf-16": clean.encode("utf-16"),
            "gzip": gzip.compress(clean.encode()),
        }
        for name, content in variants.items():
            with self.subTest(name):
                self.assertEqual(self.model(self.write("saved.csv", content)), expected)

    def test_bad_tables_get_one_message(self):
        for content, words in [
            ("Title\ntime,state\n0,a\n\n2,b\n1.5,a\n3,b\n", ["line 6", "backwards"]),
            ("time,state\n0,a\nsoon,b\n2,a\n", ["line 3", "soon"]),
            ("time,state\n0,a\n#DIV/0!,b\n2,a\n", ["line 3", "#DIV/0!"]),
            ("time,state\n0,5,a\n1,5,b\n", ["line 2", "decimal"]),
            ("time,state\n0,a\n", ["two rows"]),
            ("when,what\n0,a\n1,b\n", ["'time' and 'state'"]),
            ("", ["bad.csv"]),
        ]:
            with self.subTest(content):
                self.assert_fails([self.write("bad.csv", content)], "bad.csv", *words)

    def test_names_stay_text(self):
        result = self.model(self.write("odd.csv", 'time,state\n0,"a,""{0}"" \x1b[31m"\n1,b\n2,end\n'))
        self.assertIn('a,"{0}" \x1b[31m', by_name(result, "visits"))
        self.assertNotIn("\x1b", self.report)


class Traces(ModelCase):
    def test_activities_functions_and_sites_of_a_run(self):
        result = self.model("--", example("early_excess"))
        self.assertLessEqual({"compute", "barrier wait", "barrier itself"}, by_name(result, "visits").keys())
        self.assertIn("refine_mesh", by_name(self.model("--states", "functions", "last"), "visits"))
        sites = by_name(self.model("--states", "sites", "--location", "2", "last"), "visits")
        self.assertTrue(any(name.startswith("pthread_barrier_wait at early_excess.c:") for name in sites), sites)
        self.assertEqual(self.result()["sequences"], 1)
        self.assertIn("compute x2", by_name(self.model("--joint", "last"), "visits"))

    def test_marks_and_a_variables_values(self):
        program = self.compile("modes.c")
        result = self.model("--repeat", "2", "--", program)
        self.assertEqual((by_name(result, "visits"), result["ensemble"]["runs"]), ({"fill": 20, "drain": 20}, 2))
        self.assertLessEqual({"0.5", "2"}, by_name(self.model("--variable", "level", "--", program), "visits").keys())

    def test_other_tools_traces(self):
        self.assertIn("message wait", by_name(self.model(self.generate("ring", 4, 2000)), "visits"))
        done = self.culprit(
            "model", "--json", "-", "--states", "functions", ROOT / "tests/fuzz/seeds/csv/two-ranks.csv"
        )
        self.assertGreater(len(json.loads(done.stdout)["states"]), 1)
