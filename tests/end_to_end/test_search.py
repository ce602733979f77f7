"""Methodologies and requirements, on real programs."""

import json

from support import Case, example, frozen, manual, needs_two_cores


def confirmed(result):
    return [row for row in result["search"]["hypotheses"] if row["verdict"] == "confirmed"]


def methods(result, goal):
    return [(step["method"], step["rule"]) for step in result["search"]["steps"] if step["goal"] == goal]


@needs_two_cores
class Methodologies(Case):
    def test_w3_ends_at_the_lock_the_function_and_the_phase(self):
        result = self.read(frozen("examples/neural_net"), "--methodology", "w3", "--require", "timed")
        finding = self.assert_first(result, "lock_contention", "update_activations")
        end = result["tables"]["conclusions"][0]
        self.assertEqual((end["why"], end["where"]), ("lock", "the mutex activation_lock, update_activations"))
        wall = result["run"]["wall_s"]
        self.assertTrue(0.1 * wall < end["from_s"] < end["to_s"] < 0.9 * wall, end)
        self.assertEqual(finding["when"], {"from_s": end["from_s"], "to_s": end["to_s"]})
        self.assertIn("in-order-of-time", [step["ordered_by"] for step in result["search"]["steps"]])
        self.assertRegex(
            self.culprit("explain").stdout,
            r"w3 \[named-methodology\][\s\S]*refuted +io[\s\S]*The rule lock-contention",
        )

    def test_requirements_change_the_plan_and_not_the_answer(self):
        program = self.compile("lock_heavy.c")
        results = {}
        for requirement in ("minimize-runs", "minimize-data"):
            result = results[requirement] = self.diagnose(
                program, options=["--methodology", "w3", "--require", requirement, "--max-runs", "6"]
            )
            self.assert_first(result, "lock_contention", "post_entry")
            self.assertEqual(self.output.count("started"), result["search"]["runs"])
        few, small = (results[name]["search"] for name in ("minimize-runs", "minimize-data"))
        self.assertEqual((few["runs"], small["runs"]), (1, 2))
        with self.given_the_cores():
            self.assertLess(small["data_bytes"], few["data_bytes"] / 5)
        self.assertIn("depth-first", [step["ordered_by"] for step in small["steps"]])
        self.assertIn("breadth-first", [step["ordered_by"] for step in few["steps"]])
        self.diagnose(program, options=["--require", "minimize-data"])
        self.assertEqual(self.output.count("started"), 1)

    def test_faults_that_hide_each_other_are_a_pair(self):
        result = self.read(frozen("shapes/hidden_pair"), "--require", "interacting-faults")
        self.assertGreaterEqual(len(result["findings"]), 2)
        first, second = result["findings"][:2]
        self.assertEqual({first["cause"]["function"], second["cause"]["function"]}, {"back_off", "poll_device"})
        self.assertEqual((first["together_with"], second["together_with"]), ([1], [0]))
        self.assertGreater(first["joint_gain_s"], 2 * first["gain_alone_s"])
        self.assertIn("together with fixing 2", self.culprit("explain").stdout)
        self.assertEqual(methods(self.read("last"), "conclude"), [("model-based", "large-losses-gain-little")])
        self.assertEqual(
            [one for one in self.read("last", "--require", "independent-faults")["findings"] if one["together_with"]],
            [],
        )

    def test_ptopp_says_where_speed_up_is_lost(self):
        program = example("serial_stretch")
        result = self.diagnose("env", "OMP_THREAD_LIMIT={N}", program, options=["--param", "N=2,1"])
        self.assertEqual([row["setting"] for row in result["tables"]["speedup"]], ["1", "2"])
        with self.given_the_cores():
            loss = result["tables"]["speedup_losses"][0]
            self.assertEqual(
                (loss["cause"], loss["function"]), ("serial_section", result["findings"][0]["cause"]["function"])
            )

    def test_quartz_weighs_what_runs_alone(self):
        result = self.read(frozen("examples/serial_setup"), "--methodology", "quartz")
        first = result["tables"]["weighted_time"][0]
        self.assertEqual(first["function"], result["findings"][0]["cause"]["function"])
        self.assertAlmostEqual(first["busy"], 1, 1)

    def test_mtool_traces_where_its_survey_points(self):
        result = self.diagnose(self.compile("lock_heavy.c"), options=["--methodology", "mtool", "--max-runs", "2"])
        self.assertEqual([row["name"] for row in result["search"]["experiments"]], ["survey", "main"])
        with self.given_the_cores():
            self.assertEqual(
                [row["function"] for row in result["tables"]["sites"] if row["measured"] == "traced"], ["work"]
            )

    def test_chaosmon_plans_and_evaluates_the_manuals_views(self):
        result = self.diagnose(
            example("neural_net"), options=["--views", self.write("views.toml", manual("search.md", "toml")[0])]
        )
        rows = {(row["view"], row["group"]): row for row in result["tables"]["views"]}
        self.assertEqual(
            {view: row["measured"] for (view, _), row in rows.items()},
            {"queueing": "sampled", "longest_wait": "traced", "progress": "sampled"},
        )
        self.assertTrue(600 < rows["progress", None]["value"] <= 1200)
        with self.given_the_cores():
            self.assertGreater(rows["longest_wait", None]["value"], 0.0002)
            self.assertEqual({row["why"] for row in confirmed(result)}, {"queueing"})


class Runs(Case):
    SCRIPT = 'echo "ran $N $(cat)"; test ! -e "stop$N" || kill -KILL $PPID'

    def sweep(self, *options, values="1,2,3", **more):
        with open(self.folder / "input", "rb") as source:
            return self.culprit(
                "diagnose",
                "--json",
                "result.json",
                "--param",
                f"N={values}",
                *options,
                "--",
                "sh",
                "script",
                stdin=source,
                **more,
            )

    def setUp(self):
        super().setUp()
        self.write("script", self.SCRIPT)
        self.write("input", "data")

    def test_the_most_runs_are_never_passed(self):
        self.assertEqual(self.sweep("--max-runs", "2").stdout, "ran 1 data\nran 3 data\n")
        self.assertEqual(self.sweep("--max-runs", "1", "--fresh").stdout, "ran 3 data\n")
        done = self.culprit("diagnose", "--param", "N=1,2", "--", "sh", "script", input="piped")
        self.assertEqual(done.stdout, "ran 2 piped\n")
        self.assertIn("is a pipe", done.stderr)

    def test_no_run_follows_a_failure(self):
        self.write("script", "echo ran; exit 3")
        done = self.sweep()
        self.assertEqual((done.returncode, done.stdout), (3, "ran\n"), done.stderr)

    def test_later_runs_inherit_nothing_from_earlier_ones(self):
        self.write("script", "grep SigIgn /proc/self/status; ulimit -n")
        self.assertEqual(self.sweep().stdout, self.run_program("sh", "script").stdout * 3)

    def test_a_killed_search_resumes_and_changes_are_noticed(self):
        stop = self.write("stop3", "")
        self.assertEqual(self.sweep().returncode, -9)
        stop.unlink()
        self.assertEqual(self.sweep().stdout, "ran 3 data\n")
        self.assertEqual([row["reused"] for row in self.result()["search"]["experiments"]], [True, True, False])
        self.assertEqual(self.sweep().stdout, "")
        for change in (
            lambda: self.write("script", self.SCRIPT + " "),
            lambda: self.write("input", "more"),
            lambda: self.environment.update(A="1"),
        ):
            change()
            self.assertEqual(self.sweep().stdout.count("ran"), 3)

    def test_a_plan_runs_nothing(self):
        done = self.sweep("--plan", "--serial", "./serial")
        self.assertRegex(done.stdout, r"4 experiments[\s\S]*\./serial[\s\S]*N=1 sh script")
        self.assertFalse((self.folder / ".culprit").exists())
        done = self.culprit(
            "diagnose", "--plan", "--json", "-", "--require", "minimize-data", "--max-runs", "6", "--", "./missing"
        )
        self.assertEqual([row["name"] for row in json.loads(done.stdout)["search"]["experiments"]], ["survey", "main"])

    def test_impossible_requests_are_refused_before_any_run(self):
        for options, words in [
            ("--methodology guess", "auto, w3"),
            ("--require speed", "minimize-runs"),
            ("--require independent-faults --require interacting-faults", "both"),
            ("--methodology ptopp", "--param"),
            ("--methodology chaosmon", "--views"),
            ("--param N", "name and values"),
            ("--views script", "script:1"),
        ]:
            done = self.culprit("diagnose", *options.split(), "--", "echo", "ran")
            self.assertEqual((done.returncode, done.stdout), (125, ""), options)
            self.assertIn(words, done.stderr)
