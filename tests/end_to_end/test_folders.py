"""A program sees none of Culprit's files change, and a killed Culprit loses none of them."""

import json
import os
import shutil
import signal
import subprocess
import time
import unittest
from pathlib import Path

from support import CULPRIT, Case, region

needs_mounts = unittest.skipIf(
    subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode != 0, "no private mounts here"
)

# Prints what changes in the current folder while a recording is sealed twice.
CHANGES = 'list() { find . -printf \'%p %s %T@\\n\' | sort; }; a=$(list); sleep 0.5; [ "$a" = "$(list)" ] || list'


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)


class Sight(Case):
    def test_a_fresh_folder_stays_empty_for_every_run(self):
        for number, arguments in enumerate(
            (
                "record -- ls -A",
                "record -o run -- ls -A",
                "record -o deep/run -- ls -A",
                "diagnose -- ls -A",
                "diagnose -o run --param N=1,2 -- ls -A",
                "diagnose --param N=1,2,3 -- ls -A",
                "model --repeat 2 --states activities -- ls -A",
                "scale --param N=1,2 --repeat 1 -- ls -A",
                "watch -- ls -A",
                ["compare", "--max-runs", "8", "--before", "ls -A", "--after", "ls -A"],
            )
        ):
            with self.subTest(arguments):
                folder = self.folder / str(number)
                folder.mkdir()
                words = arguments.split() if isinstance(arguments, str) else arguments
                # As in $HOME or /tmp.
                places = {"HOME": str(folder), "TMPDIR": str(folder)}
                done = self.culprit(*words, cwd=folder, env=self.environment | places)
                self.assertEqual((done.returncode, done.stdout), (0, ""), done.stderr)
                kept = [] if words[0] in ("scale", "watch") else list(folder.rglob("recording.json"))
                self.assertEqual(len(kept), [1, 1, 1, 1, 2, 3, 2, 0, 0, 2][number])

    def test_nothing_changes_beside_a_store(self):
        self.diagnose("true")
        for arguments in (["record"], ["diagnose", "-o", "run"]):
            self.assertEqual(self.culprit(*arguments, "--", "sh", "-c", CHANGES).stdout, "")

    def test_nothing_changes_in_a_folder_that_the_command_names(self):
        data = self.write("data/file", "text").parent
        (self.folder / "elsewhere").mkdir()
        done = self.culprit("record", "-o", data / "run", "--", "sh", "-c", f"ls {data}", cwd=self.folder / "elsewhere")
        self.assertEqual((done.stdout, (data / "run" / "events").exists()), ("file\n", True))

    def test_tar_and_git(self):
        work = self.write("work/file", "text").parent
        self.run_program("git", "init", "-q", cwd=work)
        for arguments in (["record"], ["record", "-o", "run"], ["diagnose"]):
            for command in ("tar cf ../x.tar .", "git add -A"):
                shutil.rmtree(work / "run", ignore_errors=True)
                done = self.culprit(*arguments, "--", *command.split(), cwd=work)
                self.assertEqual(done.returncode, 0, done.stderr)
        self.culprit("record", "-o", "run", "--", "true", cwd=work)
        self.assertEqual(self.run_program("git", "status", "--porcelain", cwd=work).stdout, "A  file\n")

    def test_a_folder_that_the_program_takes_is_left_to_it(self):
        done = self.culprit("record", "-o", "out", "--", "sh", "-c", "mkdir out && echo mine >out/events")
        self.assertEqual((self.folder / "out" / "events").read_text(), "mine\n")
        self.assertIn("out-2", done.stderr)
        self.assertTrue(self.read("out-2")["run"]["complete"])

    def test_a_program_that_cleans_its_folder_loses_us_nothing(self):
        self.diagnose("true")
        (self.folder / "out").mkdir()
        self.culprit("record", "-o", "out/run", "--", "rm", "-r", "out")
        self.culprit("record", "--", "rm", "-r", ".culprit")
        self.assertEqual([self.read(name)["run"]["command"][-1] for name in ("last", "out/run")], [".culprit", "out"])

    def test_a_recording_on_its_way_is_found_by_its_name(self):
        process = self.start("record", "-o", "run", "--", "sh", "-c", "sleep 0.5; echo ready; sleep 60")
        process.stdout.readline()
        self.assertEqual(self.culprit("watch", "run", "--for", "0.1s").returncode, 0)
        self.assertFalse(self.read("run")["run"]["complete"])
        self.assertIn("another Culprit", self.culprit("record", "-o", "run", "--", "true").stderr)
        self.assertIsNone(process.poll())


class Kills(Case):
    def start_stuck(self, *arguments, launcher=()):
        """Returns Culprit, and the path of its arena, once the program is about to deadlock."""
        program = f"echo $CULPRIT_ARENA; exec {self.compile('bad_end.c')} deadlock"
        process = subprocess.Popen(
            [*launcher, CULPRIT, *arguments, "--", "sh", "-c", program],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.addCleanup(self.kill, process)
        arena = Path(process.stdout.readline().strip())
        process.stdout.readline()
        return process, arena

    def kill(self, process):
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.communicate()

    def assert_whole(self, result):
        self.assertGreaterEqual(region(result, "pthread_barrier_wait")["calls"], 79)
        self.assertGreater(region(result, "extra_work")["inclusive_s"], 0)

    def test_the_next_command_adopts_the_run_and_removes_the_stacks(self):
        for launcher in ((), (self.compile("refuse_locks.c"),)):
            process, arena = self.start_stuck("diagnose", launcher=launcher)
            listed = self.culprit("runs").stdout
            self.assertIn("Not stored yet", listed)
            self.assertTrue(arena.exists())
            self.kill(process)
            self.assertIn("bad_end", json.loads(self.culprit("runs", "--json", "-").stdout)["runs"][-1]["command"])
            self.assertFalse(arena.parent.exists())
            self.assertNotIn("Not stored yet", self.culprit("runs").stdout)
            self.assertEqual(list(self.folder.rglob("arena")), [])
            self.assert_whole(self.read("last"))

    def test_a_rank_needs_no_arena_to_say_who_was_stuck(self):
        self.environment |= {"PMI_RANK": "0", "PMI_SIZE": "2"}
        process, arena = self.start_stuck("record", "-o", "job")
        tail = self.folder / "job" / "rank-0" / "tail"
        time.sleep(1)
        wait_for(tail.exists)
        self.kill(process)
        # As when a scheduler has cleaned the node.
        shutil.rmtree(arena.parent)
        del self.environment["PMI_RANK"]
        result = self.read("job")
        self.assert_whole(result)
        self.assertEqual((result["verdict"], result["hang"]["kind"]), ("hung", "deadlock"))

    def test_what_nobody_wants_is_removed(self):
        (self.folder / "gone").mkdir()
        process, arena = self.start_stuck("record", "-o", "gone/run")
        (self.folder / "gone").rmdir()
        self.kill(process)
        self.culprit("runs")
        self.assertEqual((arena.parent.exists(), (self.folder / "gone").exists()), (False, False))

    def test_a_killed_search_resumes(self):
        script = "echo $N; [ $N = 1 ] || [ -e go ] || sleep 60"
        arguments = ("diagnose", "--json", "result.json", "--param", "N=1,2", "--", "sh", "-c", script)
        process = self.start(*arguments)
        self.assertEqual([process.stdout.readline() for _ in range(2)], ["1\n", "2\n"])
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        self.write("go", "")
        self.assertEqual(self.culprit(*arguments).stdout, "2\n")


@needs_mounts
class Space(Case):
    def with_mounts(self, script):
        return self.run_program("unshare", "-rm", "sh", "-ec", script, CULPRIT)

    def test_the_arena_is_in_memory(self):
        script = 'mount -t tmpfs -o size=1g none /dev/shm; "$0" record -- sh -c \'stat -f -c %T "$CULPRIT_ARENA"\''
        self.assertEqual(self.with_mounts(script).stdout, "tmpfs\n")

    def test_no_arena_takes_from_a_small_dev_shm_or_lies_where_nothing_is_reserved(self):
        program = self.compile("steps.c")
        # A ramfs has no fallocate, and the others are too small to share.
        done = self.with_mounts(
            f"""mount -t tmpfs -o size=64m none /dev/shm; mount -t ramfs none /var/tmp
                export HOME=/var/tmp TMPDIR=/var/tmp; cd /tmp; unset XDG_RUNTIME_DIR XDG_CACHE_HOME
                "$0" record -o {self.folder}/run -- sh -c 'readlink "$CULPRIT_ARENA"; exec {program} 5 1 0'"""
        )
        self.assertIn("memfd:", done.stdout, done.stderr)
        self.assertEqual(region(self.read("run"), "pthread_barrier_wait")["calls"], 10)

    def test_a_recording_waits_for_room(self):
        done = self.with_mounts(
            """mkdir disk; mount -t tmpfs -o size=1m none disk
               "$0" record -o disk/run -- sh -c 'cat /dev/zero >disk/ballast || true'
               rm disk/ballast; "$0" diagnose --json - disk/run"""
        )
        self.assertIn("the next command will try again", " ".join(done.stderr.split()))
        self.assertTrue(json.loads(done.stdout)["run"]["complete"])
