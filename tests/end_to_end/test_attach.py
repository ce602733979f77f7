"""What attaching may change, how it finds a program's code, and what it says when the program dies."""

import json
import os
import resource
import signal
import subprocess
import threading
import time
from pathlib import Path

from live import LiveCase, open_files
from support import CULPRIT, region, warnings

# Root could open a deleted library through /proc, which no other user can.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


def written_code(pid):
    """The lines of the process's map that are executable and have pages that no file backs."""
    areas = []
    for line in Path(f"/proc/{pid}/smaps").read_text().splitlines():
        words = line.split()
        if not words[0].endswith(":"):
            area = words
        elif words[0] == "Anonymous:" and words[1] != "0" and "x" in area[1]:
            areas.append(" ".join(area))
    return areas


def busiest(result):
    return next(one["function"] for one in result["resources"] if one["activity"] == "cpu" and one["function"])


class ReadOnly(LiveCase):
    def without(self, *calls):
        """The start of a command that is killed if it calls ptrace, and is refused the other calls."""
        killer = self.compile("refuse_perf.c", "-DREFUSED=SYS_ptrace", "-DANSWER=SECCOMP_RET_KILL_PROCESS")
        return [killer, *(self.compile("refuse_perf.c", f"-DREFUSED=SYS_{call}", name=call) for call in calls), CULPRIT]

    def read_only(self, start, pid, *arguments):
        done = self.run_program(*start, *arguments, "--pid", pid, "--json", "result.json")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(written_code(pid), [])
        return self.result()

    def test_no_command_stops_or_writes_by_default(self):
        pid = self.subject()
        start = self.without()
        result = self.read_only(start, pid, "diagnose", "--for", "1s", "--hypothesis", "rate(steps) > 0")
        self.assertEqual(
            [(one["kind"], one["cause"]["object"]) for one in result["findings"]][:1], [("lock_contention", "gate")]
        )
        self.assertIn("With --probes", warnings(result))
        self.assertIn("left running", warnings(result))
        self.read_only(
            start, pid, "watch", "--for", "0.2s", "--metric", "cpu(function=step)", "--metric", "value(level)"
        )
        self.read_only(start, pid, "steer", "--for", "0.2s", "--dry-run", "--do", "set level = 2")

    def test_a_running_holder_is_seen_without_a_stop(self):
        pid = self.launch(self.compile("live/holder.c"))
        result = self.read_only(self.without(), pid, "diagnose", "--for", "1.5s")
        causes = {one["cause"]["function"] for one in result["findings"] if one["kind"] == "lock_contention"}
        self.assertLessEqual(causes, {"update_table"})
        self.assertIsNotNone(region(result, "update_table"))

    def test_without_perf_events_it_is_inconclusive_and_says_what_would_help(self):
        pid = self.launch(self.compile("live/holder.c"))
        result = self.read_only(self.without("perf_event_open"), pid, "diagnose", "--for", "0.5s")
        self.assertFalse(result["conclusive"])
        self.assertIn("--sampler timer", warnings(result))

    def test_probes_that_name_no_function_need_the_option(self):
        pid = self.subject()
        self.assert_refuses(["watch", "--pid", pid, "--metric", "calls_per_s(object=gate)"], "--probes")
        self.assertEqual(written_code(pid), [])
        self.assertGreater(self.means("calls_per_s(object=gate)", options=("--for", "0.3s", "--probes"))[0], 0)

    def test_naming_a_function_patches_no_other(self):
        pid = self.subject()
        self.attach("diagnose", "--for", "0.5s", "--progress", "step")
        self.assertEqual([area for area in written_code(pid) if "libc" in area], [])

    def test_a_killed_culprits_probes_are_only_reported(self):
        pid = self.subject()
        watcher = self.start("watch", "--pid", pid, "--stream", "--metric", "calls_per_s(step)", stdin=subprocess.PIPE)
        next(event for event in map(json.loads, watcher.stdout) if event.get("values", {}).get("calls_per_s(step)"))
        watcher.kill()
        watcher.wait()
        self.assertIn("probes of a Culprit that was killed", warnings(self.attach("watch", "--for", "20ms")))
        self.attach("watch", "--for", "20ms", "--probes")
        self.assertEqual(warnings(self.attach("watch", "--for", "20ms")), "")


class Mappings(LiveCase):
    def setUp(self):
        super().setUp()
        self.path = self.compile("live/mappings.c")

    def assert_running(self):
        before = self.ask()
        while self.ask() == before:
            self.assertIsNone(self.program.poll())

    def test_code_is_named_and_probed_however_it_is_mapped(self):
        for way in ("twice", "moved", "data"):
            with self.subTest(way):
                self.launch(self.path, way)
                own, steps, sleeps, _ = self.means(
                    "rate(rounds)", "calls_per_s(step)", "calls_per_s(usleep)", "cpu", options=("--for", "0.5s")
                )
                self.assertAlmostEqual(steps / own, 1, delta=0.2)
                self.assertAlmostEqual(sleeps / own, 1, delta=0.2)
                self.assertEqual(busiest(self.result()), "crunch")
                self.assert_running()
                self.program.kill()

    def test_a_launched_program_is_named_in_the_same_way(self):
        for way in ("twice", "moved", "whole"):
            for sampler in ("auto", "timer"):
                with self.subTest(way=way, sampler=sampler):
                    script = f"sleep 0.4 | {self.path} {way}"
                    result = self.diagnose("sh", "-c", script, options=["--sampler", sampler])
                    self.assertIsNotNone(region(result, "crunch"), result["regions"])

    def test_code_that_cannot_be_patched_safely_is_left_alone(self):
        for way, function, reason in (
            ("twice", "crunch", "a second copy of it"),
            ("whole", "step", "a second copy of it"),
            ("shared", "step", "shared with other processes"),
            ("patched", "step", "differs from its file"),
            ("", "restartable", "cannot be moved"),
        ):
            with self.subTest(way):
                pid = self.launch(self.path, way)
                before = Path(f"/proc/{pid}/maps").read_text(), written_code(pid)
                self.assertEqual(self.means(f"calls_per_s({function})", options=("--for", "0.1s")), [None])
                self.assertIn(reason, warnings(self.result()))
                self.assertEqual((Path(f"/proc/{pid}/maps").read_text(), written_code(pid)), before)
                self.program.kill()

    def test_a_replaced_library_keeps_its_names_and_is_not_patched(self):
        library = self.compile("live/library.c", "-shared", "-fPIC", name="libwork.so")
        pid = self.launch(*UNPRIVILEGED, self.path, "library", library)
        os.replace(self.compile("live/library.c", "-shared", "-fPIC", "-DWORK=never_runs", name="new.so"), library)
        os.remove(self.path)
        start = [*UNPRIVILEGED, CULPRIT]
        metrics = ["--metric=calls_per_s(library_work)", "--metric=calls_per_s(step)", "--metric=time_in(work)"]
        done = self.run_program(*start, "watch", "--pid", pid, "--for", "0.5s", "--json", "-", *metrics)
        result = json.loads(done.stdout)
        library_calls, steps, under_work = [row["mean"] for row in result["metrics"]]
        self.assertEqual((busiest(result), library_calls), ("library_work", None))
        self.assertIn("deleted or replaced", warnings(result))
        self.assertGreater(steps, 0)
        self.assertGreater(under_work, 0.5)
        done = self.run_program(*start, "diagnose", "--pid", pid, "--for", "0.5s", "--json", "-")
        self.assertIsNotNone(region(json.loads(done.stdout), "library_work"))
        self.assertNotIn("never_runs", done.stdout)


class Stops(LiveCase):
    def test_a_large_write_is_not_cut_short(self):
        self.launch(self.compile("live/blocked.c"))
        self.assertEqual(self.means("calls_per_s(step)", options=("--for", "0.4s")), [None])
        self.assertIn("a stop would cut short", warnings(self.result()))
        self.assertEqual(self.ask().split()[0], str(1 << 20))
        self.assertGreater(self.means("calls_per_s(step)", options=("--for", "0.2s"))[0], 0)

    def test_frequent_stops_do_not_put_off_a_time_out(self):
        pid = self.launch(self.compile("live/blocked.c"))
        self.ask()
        watcher = self.start("watch", "--pid", pid, "--stream", stdin=subprocess.PIPE)
        events = map(json.loads, watcher.stdout)
        timeouts = set()
        for _ in range(100):
            for command, answer in (("enable", "enabled"), ("read", "sample"), ("disable", "disabled")):
                print(json.dumps({"command": command, "metric": "calls_per_s(step)"}), file=watcher.stdin, flush=True)
                next(event for event in events if event["event"] == answer)
            timeouts.add(self.ask().split()[1])
            if len(timeouts) == 3:
                break
        self.assertEqual(len(timeouts), 3)

    def test_a_sandboxed_program_is_not_made_to_call_the_kernel(self):
        sandbox = self.compile("refuse_perf.c")
        self.launch(sandbox, self.compile("live/subject.c"))
        self.assertEqual(self.means("calls_per_s(step)", options=("--for", "0.1s")), [None])
        self.assertIn("seccomp filter of its own", warnings(self.result()))


class Death(LiveCase):
    COMMANDS = (["diagnose"], ["watch"], ["steer", "--when", "value(level) > 1", "--do", "alert"])
    attaches = 0

    def subject(self):
        if not (self.folder / "subject").exists():
            self.compile("live/subject.c")
        return self.launch("./subject", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)))

    def attach_until(self, end, *arguments, watched=None):
        """Calls `end` once Culprit has begun to look at the process, and returns the status and the report."""
        self.attaches += 1
        output = self.folder / f"result-{self.attaches}.json"
        culprit = self.watcher = self.start(*arguments, "--for", "60s", "--json", str(output))
        wanted = f"/proc/{watched or self.program.pid}/task/"
        while not any(wanted in path for path in open_files(culprit.pid)):
            self.assertIsNone(culprit.poll())
            time.sleep(0.02)
        time.sleep(0.5)
        end()
        report = " ".join(culprit.stdout.read().split())
        status = culprit.wait()
        self.run_json = json.loads(output.read_text())["run"]
        return status, report

    def test_a_crash_comes_first_and_fails_the_command(self):
        for command in self.COMMANDS:
            with self.subTest(command[0]):
                pid = self.subject()
                status, report = self.attach_until(
                    lambda: self.program.send_signal(signal.SIGSEGV), *command, "--pid", pid
                )
                death = (
                    f"The program (process {pid}) died of signal 11 (Segmentation fault) while Culprit was attached."
                )
                self.assertEqual((status, report[: len(death)]), (2, death))
                self.assertNotRegex(report, "left running|runs on")
                self.assertEqual(self.run_json["exit_status"], 128 + signal.SIGSEGV)
                self.assertEqual(self.run_json["death"], death + " Culprit had only read it.")

    def test_a_death_that_the_parent_has_collected_is_not_taken_for_success(self):
        pid = self.subject()
        threading.Thread(target=self.program.wait, daemon=True).start()
        status, report = self.attach_until(lambda: os.kill(int(pid), signal.SIGKILL), "watch", "--pid", pid)
        self.assertEqual(status, 2)
        self.assertRegex(report, rf"^The program \(process {pid}\) (died of signal 9|ended .* may have died)")

    def test_a_failure_is_told_from_a_normal_end(self):
        for command in ("diagnose", "watch"):
            for own_status, status in ((0, 0), (3, 2)):
                with self.subTest(command=command, status=own_status):
                    script = f"print('ready', flush=True); input(); print(); exit({own_status})"
                    pid = self.launch("/usr/bin/python3", "-c", script)
                    ended, report = self.attach_until(self.ask, command, "--pid", pid)
                    self.assertEqual((ended, self.run_json["exit_status"]), (status, own_status))
                    self.assertEqual("failed with status 3" in report[:80], own_status == 3)
                    self.assertNotRegex(report, "left running|runs on")

    def test_a_crash_of_a_descendant_is_told(self):
        self.compile("live/subject.c")
        script = "import subprocess, time; child = subprocess.Popen(['./subject']); time.sleep(600)"
        pid = self.launch(
            "/usr/bin/python3", "-c", script, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        )
        child = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())

        def crash():
            os.kill(child, signal.SIGABRT)
            while (
                "State:\tZ" not in Path(f"/proc/{child}/status").read_text()
                or len(os.listdir(f"/proc/{child}/task")) > 1
            ):
                time.sleep(0.01)
            self.watcher.send_signal(signal.SIGINT)

        status, report = self.attach_until(crash, "watch", "--pid", pid, watched=child)
        self.assertEqual(status, 2)
        self.assertRegex(report, rf"^The program's process {child} \(subject\) died of signal 6")

    def test_a_death_in_a_jobs_folder_is_told(self):
        self.compile("live/subject.c")
        self.launch(CULPRIT, "record", "-o", "job", "--", "./subject", stderr=subprocess.DEVNULL)
        self.assertTrue(any(self.culprit("watch", "job", "--for", "20ms").returncode == 0 for _ in range(100)))
        watcher = self.start("watch", "job", "--stream", "--metric", "cpu", stdin=subprocess.PIPE)
        os.kill(json.loads(watcher.stdout.readline())["processes"][0]["process"], signal.SIGKILL)
        end = next(event for event in map(json.loads, watcher.stdout) if event["event"] == "end")
        self.assertIn("died of signal 9", end["death"])
        self.assertEqual(watcher.wait(), 2)
