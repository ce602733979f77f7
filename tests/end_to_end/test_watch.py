"""Probes and metrics in a running program, which must never be harmed."""

import json
import os
import pty
import random
import signal
import subprocess
import time
from pathlib import Path

from live import LiveCase, open_files
from support import CULPRIT, PROGRAMS, example, mpirun, warnings

LOOP = next(
    number
    for number, line in enumerate((PROGRAMS / "live/subject.c").read_text().splitlines(), 1)
    if "the loop" in line
)


class Metrics(LiveCase):
    def test_counts_agree_with_the_programs_own_however_it_is_built(self):
        for flags in ((), ("-no-pie", "-fno-pie"), ("-O0",), ("-static",), ("-fcf-protection=full", "-Os")):
            with self.subTest(flags):
                self.subject(*flags)
                own, steps, calls, rounds, takings, napping = self.means(
                    "rate(steps)",
                    "calls_per_s(step)",
                    "calls_per_s(first)",
                    f"calls_per_s(loop=subject.c:{LOOP})",
                    "calls_per_s(object=gate)",
                    "time_in(step)",
                    options=("--for", "0.6s", "--max-overhead", "50%"),
                )
                for measured, each in ((steps, 1), (calls, 4), (rounds, 4), (takings, 1)):
                    self.assertAlmostEqual(measured / own, each, delta=0.1 * each)
                self.assertGreater(napping, 0.9)
                self.assertEqual(warnings(self.result()), "")

    def test_waits_are_told_apart_by_kind_object_function_and_thread(self):
        self.subject()
        for sampler in ("auto", "timer"):
            waiting, at_gate, elsewhere, sleeping, napping, reading, threads, factor = self.means(
                "sync_wait",
                "lock_wait(step, object=gate)",
                "sync_wait(function=nap)",
                "sleep_wait(nap)",
                "time_in(nap)",
                "io_wait(thread=0)",
                "threads",
                "value(factor) * 4",
                options=("--for", "1s", "--sampler", sampler),
            )
            self.assertGreater(waiting, 0.2)
            self.assertAlmostEqual(at_gate, waiting, delta=0.05)
            self.assertAlmostEqual(sleeping, napping, delta=0.15)
            self.assertEqual((elsewhere, round(reading, 2), round(threads), factor), (0, 1, 2, 2))

    def test_a_function_that_is_jumped_into_is_sampled_and_the_user_is_told(self):
        self.subject()
        calls, share = self.means("calls_per_s(entangled)", "time_in(entangled)")
        self.assertIsNone(calls)
        self.assertLess(share, 0.6)
        self.assertIn(
            "time_in(entangled): it is sampled, since it is too short for a jump, or its first bytes",
            warnings(self.result()),
        )

    def test_a_library_function_and_a_call_that_is_under_way(self):
        self.subject()
        steps, sleeps, forever = self.means("calls_per_s(step)", "calls_per_s(usleep)", "time_in(work)")
        self.assertAlmostEqual(sleeps / steps, 1, delta=0.1)
        self.assertGreater(forever, 0.9)

    def test_hot_probes_are_rationed_or_replaced(self):
        self.launch(self.compile("live/throwing.cpp"))
        calls, share = self.means(
            "calls_per_s(mix)", "time_in(pass_on)", options=("--for", "2s", "--max-overhead", "0.2%")
        )
        self.assertGreater(calls, 1000)
        self.assertIsNotNone(share)
        self.assertEqual({probe["state"] for probe in self.result()["probes"]}, {"rationed", "sampled"})
        self.assertIn("past --max-overhead", warnings(self.result()))

    def test_messages_by_tag_peer_rank_and_function(self):
        for kind in ("openmpi", "mpich"):
            program = self.compile("../../examples/steering/distribution.c", compiler=f"mpicc.{kind}")
            metrics = [
                "messages_per_s(tag=0)",
                "bytes_per_s(sweep, tag=0, peer=1)",
                "messages_per_s(rank=1)",
                "messages_per_s(main)",
                "message_wait(tag=5)",
            ]
            done = self.culprit(
                "watch",
                "--max-overhead",
                "100%",
                "--json",
                "result.json",
                *(f"--metric={one}" for one in metrics),
                "--",
                *mpirun(2, kind),
                program,
                "1",
            )
            self.assertEqual(done.returncode, 0, done.stderr)
            messages, size, *none = [row["mean"] for row in self.result()["metrics"]]
            self.assertAlmostEqual(size / messages, 4, delta=0.8)
            self.assertEqual(none, [0, 0, 0])

    def test_a_launched_program_keeps_its_input_output_and_status(self):
        done = self.culprit("watch", "--metric", "value(level)", "--", self.compile("live/subject.c"), input="")
        self.assertEqual((done.returncode, done.stdout), (7, "ready\n"))

    def test_mistakes_get_one_message(self):
        pid = self.subject()
        for metric, words in (
            ("calls_per_s(nothing)", "no function 'nothing'"),
            ("value(nothing)", "no variable"),
            ("speed(step)", "'speed' is no metric"),
            ("cpu(tag=1)", "no focus here"),
            ("cpu +", "no expression"),
            ("value(limits)", "not one number"),
            ("messages_per_s(step)", "no MPI"),
            ("cpu(rank=3)", "no process is in the focus"),
            ("time_in(loop=subject.c:9999)", "no code for"),
        ):
            self.assert_refuses(["watch", "--pid", pid, "--for", "0.1s", "--metric", metric], words)
        self.assert_refuses(["watch", "--pid", "4194303"], "no process 4194303")
        self.assert_refuses(["watch"], "--pid PID")
        self.assert_refuses(["watch", str(self.folder)], "no job is recording")
        self.assert_refuses(
            ["watch", "--metric", "time_in(nothing)", "--", example("convergence")], "no function", status=125
        )


class Views(LiveCase):
    def test_the_stream_enables_reads_and_disables(self):
        pid = self.subject()
        watcher = self.start("watch", "--pid", pid, "--stream", stdin=subprocess.PIPE)

        def ask(request):
            watcher.stdin.write((json.dumps({**request, "id": 1}) if isinstance(request, dict) else request) + "\n")
            watcher.stdin.flush()
            return next(
                event
                for event in map(json.loads, watcher.stdout)
                if "id" in event or event["event"] in ("error", "end")
            )

        self.assertEqual(json.loads(watcher.stdout.readline())["processes"][0]["process"], int(pid))
        self.assertEqual(ask({"command": "enable", "metric": "value(level)"})["event"], "enabled")
        self.assertEqual(ask({"command": "enable", "metric": "time_in(nap)"})["event"], "enabled")
        self.assertIn("no function", ask({"command": "enable", "metric": "time_in(nothing)"})["message"])
        self.assertIn("no request", ask("[nonsense")["message"])
        self.assertEqual(json.loads(watcher.stdout.readline())["event"], "sample")
        self.assertIn("gate", [one["object"] for one in ask({"command": "resources"})["resources"]])
        self.assertEqual(ask({"command": "disable", "metric": "time_in(nap)"})["event"], "disabled")
        self.assertEqual(ask({"command": "read"})["values"], {"value(level)": 1})
        self.assertEqual((ask({"command": "quit"})["event"], watcher.wait()), ("end", 0))

    def test_a_terminal_is_redrawn_until_ctrl_c(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        with subprocess.Popen(
            [CULPRIT, "watch", "--pid", self.subject()], stdout=subprocess.PIPE, stderr=theirs, text=True
        ) as watcher:
            shown = b""
            while shown.count(b"Ctrl-C ends it") < 3:
                shown += os.read(ours, 4096)
            watcher.send_signal(signal.SIGINT)
            self.assertIn("runs on", watcher.communicate()[0])
        os.close(theirs)
        self.assertIn(b"A\x1b[J", shown)
        self.assertIn(b"step, on gate", shown)


class Safety(LiveCase):
    METRICS = [
        f"{kind}({name})"
        for name in ("descend", "may_throw", "choose", "pass_on", "mix", "malloc")
        for kind in ("time_in", "calls_per_s")
    ]

    def chosen(self, dice):
        return [f"--metric={metric}" for metric in dice.sample(self.METRICS, 4)]

    def test_rounds_of_probing_leave_results_and_code_as_they_were(self):
        dice = random.Random(1)
        for flags in (("-foptimize-sibling-calls",), ("-O0",)):
            pid = self.launch(self.compile("live/throwing.cpp", *flags))
            for _ in range(15):
                self.attach("watch", "--for", "20ms", *self.chosen(dice))
            self.assertEqual(self.ask(), "0 wrong, code intact")
            self.assertLessEqual(Path(f"/proc/{pid}/maps").read_text().count("r-xp 00000000 00:00 0 \n"), 2)

    def test_the_program_outlives_a_killed_culprit_and_the_next_cleans_up(self):
        dice = random.Random(2)
        pid = self.launch(self.compile("live/throwing.cpp"))
        for _ in range(25):
            watcher = self.start("watch", "--pid", pid, *self.chosen(dice))
            time.sleep(dice.uniform(0.005, 0.15))
            watcher.kill()
            watcher.wait()
        self.attach("watch", "--for", "20ms", "--probes")
        self.assertTrue(self.ask().startswith("0 wrong"))
        self.assertEqual(
            self.attach("watch", "--for", "0.3s", "--metric", "calls_per_s(choose)")["warnings"].count("patched"), 0
        )

    def test_two_culprits_share_a_probe(self):
        pid = self.subject()
        other = self.start(
            "watch", "--pid", pid, "--for", "2s", "--json", "-", "--metric", "calls_per_s(step) / rate(steps)"
        )
        self.assertGreater(self.means("time_in(step)", options=("--for", "0.7s"))[0], 0.9)
        self.assertAlmostEqual(json.loads(other.stdout.read())["metrics"][0]["mean"], 1, delta=0.15)

    def test_epoll_wait_is_never_interrupted(self):
        self.subject()
        for _ in range(5):
            self.attach("watch", "--for", "20ms", "--metric", "time_in(epoll_wait)")
        self.attach("diagnose", "--for", "0.3s", "--progress", "step")
        self.attach("steer", "--for", "0.2s", "--do", "set method = second", "--do", "call raise_level(1)")
        self.assertEqual(self.state()["interruptions"], 0)

    def test_a_refused_ptrace_gives_the_command_that_works(self):
        program = self.compile("live/subject.c")
        pid = self.launch(program)
        refuser = self.compile("refuse_perf.c", "-DREFUSED=SYS_ptrace")
        done = self.run_program(
            refuser, CULPRIT, "steer", "--pid", pid, "--metric", "calls_per_s(step)", "--do", "set level = 2"
        )
        self.assertEqual((done.returncode, done.stderr.count("\n")), (2, 1), done.stderr)
        self.assertIn(f"culprit steer --metric 'calls_per_s(step)' --do 'set level = 2' -- {program}", done.stderr)
        self.assertEqual(self.state()["level"], 1)

    def test_no_socket_is_opened(self):
        watcher = self.start("watch", "--pid", self.subject(), "--stream", stdin=subprocess.PIPE)
        watcher.stdout.readline()
        self.assertEqual([path for path in open_files(watcher.pid) if "socket" in path], [])


class Diagnosis(LiveCase):
    def test_an_attached_server_gets_a_cause_hypotheses_and_throughput(self):
        self.subject()
        result = self.attach(
            "diagnose", "--for", "2s", "--progress", "step", "--hypothesis", "calls_per_s(first) > 3 * rate(steps)"
        )
        self.assertEqual(self.assert_first(result, "lock_contention", "nap")["cause"]["object"], "gate")
        held = [(one["why"], one["where"]) for one in result["search"]["hypotheses"] if one["verdict"] == "confirmed"]
        self.assertIn(("lock", "gate, step"), held)
        self.assertIn(("synchronisation", None), held)
        self.assertEqual(result["search"]["methodology"], "w3")
        self.assertGreater(result["progress"][0]["fixed_per_s"], 1.3 * result["progress"][0]["per_s"])
        self.assertIn("waits are sampled", warnings(result))
        self.assertEqual(self.read("last")["findings"][0]["kind"], "lock_contention")

    def test_a_launched_program_has_its_progress_counted(self):
        result = self.diagnose(
            example("algorithm"),
            "1",
            options=["--progress", "sort_by_insertion", "--hypothesis", "calls_per_s(sort_by_merging) < 1"],
        )
        self.assertAlmostEqual(result["progress"][0]["count"] / int(self.output.split()[0]), 1, delta=0.25)
        self.assertEqual(result["search"]["hypotheses"][0]["verdict"], "confirmed")
