"""Common faults are named by their mechanism, at the line that the user controls, with advice that fits."""

import json
import os
import subprocess
from unittest.mock import ANY

from support import GOLDEN, PROGRAMS, ROOT, Case, frozen, mpirun, needs_two_cores

TAIL_CALLING_LIBRARY = """
__attribute__((noinline)) static void iterate(void) { for (volatile int step = 0; step < 2000000;) step = step + 1; }
void solve(void) { iterate(); }
"""


def share(finding, result):
    return finding["gain_s"] / result["run"]["wall_s"]


class Frozen(Case):
    def test_the_advice_names_the_real_fix(self):
        for name, kind, words in (
            ("napping_workers", "polling", "condition variable"),
            ("woken_crowd", "wakeups", "notify_one"),
            ("stalled_send", "no_overlap", "MPI_Test"),
            ("starved_writer", "lock_contention", "prefer writers"),
            ("mapped_records", "page_faults", "pread"),
            ("counted_handle", "true_sharing", "raw pointer"),
            ("ordered_halves", "lock_contention", "schedule(static,1)"),
        ):
            with self.subTest(name):
                first = self.read(frozen(f"misses/{name}"))["findings"][0]
                self.assertEqual(first["kind"], kind)
                self.assertIn(words, first["advice"])

    def test_memory_that_is_freed_and_taken_again_is_one_finding_at_its_allocation(self):
        (only,) = self.read(frozen("misses/scratch_arrays"))["findings"]
        self.assertEqual((only["cause"]["function"], only["symptom"]["function"]), ("new_slope", "advance"))
        self.assertTrue(only["at_least"])
        self.assertIn("would save at least", self.culprit("diagnose", frozen("misses/scratch_arrays")).stdout)

    def test_a_commit_is_one_finding_at_its_flush(self):
        (only,) = self.read(frozen("misses/each_commit"))["findings"]
        self.assertRegex(only["explanation"], "3,000 calls to fdatasync take .*, and the writing")

    def test_a_library_is_named_by_its_entry_point_in_every_view(self):
        result = self.read(frozen("shapes/openmp_save"))
        names = [result["findings"][0]["cause"]["function"], result["blame"][0]["function"]]
        self.assertEqual([*names, result["critical_path"][0]["function"]], ["compress2"] * 3)
        self.assertIn("is not yours to change", result["findings"][0]["advice"])

    def test_a_stage_is_not_given_more_threads_than_there_are_cores(self):
        advice = self.read(frozen("examples/slow_filter"))["findings"][0]["advice"]
        self.assertIn("on 2 threads, one for each core", advice)

    def test_a_pattern_is_stated_only_if_it_explains_a_finding(self):
        self.assertIsNone(self.read(frozen("openmp/lock-gcc"))["pattern"])
        self.assertIsNotNone(self.read(frozen("openmp/lock-gcc"), "--methodology", "hercule")["pattern"])
        self.assertNotIn("Its pattern", self.culprit("diagnose", frozen("examples/balanced")).stdout)

    def test_intervals_hold_the_measured_gain_eight_times_in_ten(self):
        holds, widths = [], []
        for file in sorted(GOLDEN.glob("*/*/truth.json")):
            faults = json.loads(file.read_text()).get("faults", [])
            for answer in (json.loads(one.read_text()) for one in file.parent.glob("[pt]*.expected.json")):
                if len(faults) == 1 and answer["findings"]:
                    gains = sorted(faults[0]["measured_gains"])
                    low, high = (answer["findings"][0][end] / answer["wall_s"] for end in ("gain_low_s", "gain_high_s"))
                    holds.append(low <= gains[len(gains) // 2] <= high)
                    widths.append((high - low) / 2)
        self.assertGreater(len(holds), 50)
        self.assertGreater(sum(holds) / len(holds), 0.8)
        self.assertLess(sorted(widths)[len(widths) // 2], 0.1)

    def test_the_headline_has_an_interval(self):
        result = self.read(frozen("examples/two_faults"))
        self.assertLess(result["combined_gain_low_s"], result["combined_gain_s"])
        self.assertLess(result["combined_gain_s"], result["combined_gain_high_s"])


@needs_two_cores
class Live(Case):
    def test_costs_inside_libraries(self):
        program = self.compile("mechanisms/library_costs.cpp", "-latomic")
        for way, kind, function, words in (
            ("locale", "lock_contention", "format_numbers", "global locale"),
            ("atomic", "lock_contention", "read_bounds", "8 bytes"),
            ("readers", "true_sharing", "read_table", "batch of reads"),
            ("flush", "fine_granularity", "write_lines", "do not flush"),
        ):
            with self.subTest(way):
                first = self.assert_first(self.diagnose(program, way), kind, function)
                self.assertIn(words, first["advice"])

    def test_costs_in_the_use_of_the_system(self):
        program = self.compile("mechanisms/system_costs.c")
        for way, kind, function, words in (
            ("lookup", "blocking_call", "name_owners", "call getpwuid_r once"),
            ("protect", "blocking_call", "guard_page", "mapping lock"),
            ("file", "lock_contention", "save_tiles", "a file of its own"),
            ("signal", "polling", "collect_order", "predicate"),
            ("fork", "page_faults", "run_hooks", "posix_spawn"),
            ("pipe", "no_overlap", "send_pieces", "F_SETPIPE_SZ"),
            ("stream", "fine_granularity", "stream_events", "use a buffer"),
            ("herd", "wakeups", "pass_token", "a condition of its own"),
            ("turns", "lock_contention", "score_entry", "outside"),
            ("reap", "polling", "run_jobs", "in place of usleep"),
            ("backlog", "blocking_call", "call_server", "backlog"),
        ):
            with self.subTest(way):
                self.assertIn(words, self.assert_first(self.diagnose(program, way), kind, function)["advice"])
                twin = self.diagnose(program, way, "fixed")
                self.assertEqual([one for one in twin["findings"] if words in one["advice"]], [])

    def test_ranks_that_a_broadcast_keeps_in_step_are_no_pipeline(self):
        program = self.compile("mechanisms/root_writes.c", compiler="mpicc.openmpi")
        self.assert_first(self.diagnose(*mpirun(2), program), "serial_section", "write_frame")

    def test_local_calls_of_mpi_are_a_cost_and_no_wait(self):
        result = self.diagnose(*mpirun(2), self.compile("mechanisms/typed_elements.c", compiler="mpicc.openmpi"))
        self.assert_first(result, "fine_granularity", "share_element")
        self.assertNotIn("wait in MPI_Type", self.report)

    def test_a_server_that_waits_before_it_replies(self):
        program = self.compile("mechanisms/slow_replies.c")
        for way, function, words in (
            ("timer", "await_timer", "rate limit"),
            ("asleep", "ask_back_end", "more workers"),
        ):
            with self.subTest(way):
                self.assertIn(
                    words, self.assert_first(self.diagnose(program, way), "blocking_call", function)["advice"]
                )

    def test_a_time_limit_that_another_thread_waits_out(self):
        result = self.diagnose(self.compile("mechanisms/throttled.c"))
        self.assert_first(result, "blocking_call", "await_quota")

    def test_a_scripts_serial_step(self):
        (self.folder / "noise").write_bytes(os.urandom(8 << 20))
        (self.folder / "part").write_bytes(os.urandom(2 << 20))
        script = "gzip -c noise noise noise noise >/dev/null; bzip2 -c part >one & bzip2 -c part >two; wait"
        first = self.diagnose("sh", "-c", script)["findings"][:1]
        with self.given_the_cores():
            self.assertEqual([(one["kind"], one["cause"]["module"]) for one in first], [("idle_cores", "gzip")])

    def test_a_message_of_middling_size_can_stand_still(self):
        program = self.compile("mechanisms/strided_surface.c", compiler="mpicc.openmpi")
        self.assert_first(self.diagnose(*mpirun(2), program), "no_overlap", "step_ocean")

    def test_seeds_that_only_libc_writes_are_falsely_shared(self):
        result = self.diagnose(self.compile("mechanisms/packed_seeds.c"))
        self.assertEqual(self.assert_first(result, "false_sharing", "draw_samples")["cause"]["object"], "seeds")

    def test_a_chain_of_processes_that_outlasts_another(self):
        (self.folder / "noise").write_bytes(os.urandom(3 << 20))
        script = "pack() { for n in $(seq $1); do gzip -c noise >/dev/null; done; }; pack 12 & pack 3; wait"
        self.assert_first(self.diagnose("sh", "-c", script), "load_imbalance", ANY)

    def test_an_entry_point_that_leaves_no_frame_is_named_by_its_caller(self):
        library = self.write("solver.c", TAIL_CALLING_LIBRARY)
        subprocess.run(["cc", "-O2", "-s", "-shared", "-fPIC", library, "-o", self.folder / "libsolver.so"], check=True)
        program = self.compile("mechanisms/locked_solver.c", self.folder / "libsolver.so")
        self.assert_first(self.diagnose(program), "lock_contention", "solve_in_turn")

    def test_a_sleep_between_probes_is_polling(self):
        program = self.compile("mechanisms/napping_master.c", compiler="mpicc.openmpi")
        self.assert_first(self.diagnose(*mpirun(2), program), "polling", "await_request")

    def test_regions_on_too_few_cores_are_not_too_small(self):
        self.environment["OMP_NUM_THREADS"] = str(8 * len(os.sched_getaffinity(0)))
        result = self.diagnose(self.compile("mechanisms/crowded_regions.c", "-fopenmp"))
        self.assert_first(result, "oversubscription", "relax_cells")
        self.assertIn("diagnose --try", self.report)

    def test_a_ready_made_stage_gains_what_the_cores_give(self):
        (self.folder / "noise").write_bytes(os.urandom(30 << 20))
        result = self.diagnose("sh", "-c", "cat noise | gzip | wc -c")
        first = self.assert_first(result, "slow_stage", ANY)
        self.assertLess(share(first, result), 1.05 - 1 / result["run"]["cores"])
        self.assertNotEqual((result["pattern"] or {}).get("name"), "master_worker")

    def test_a_build_is_no_recursion(self):
        compile_one = f"cc -D_GNU_SOURCE -O2 -I{ROOT}/examples -c {PROGRAMS}/mechanisms/system_costs.c -o $@"
        (self.folder / "Makefile").write_text(
            f".PHONY: all\nall: a.o b.o c.o d.o e.o f.o g.o h.o\n%.o:\n\t{compile_one}\n"
        )
        result = self.diagnose("make", "-j2")
        self.assertNotIn("recursion", json.dumps(result["findings"]))
        self.assertNotEqual((result["pattern"] or {}).get("name"), "divide_and_conquer")

    def test_a_task_that_is_waited_for_at_once(self):
        result = self.diagnose(self.compile("mechanisms/awaited_tasks.cpp"))
        first = self.assert_first(result, "no_overlap", "show_pages")
        with self.given_the_cores():
            self.assertAlmostEqual(share(first, result), 0.5, delta=0.1)
        twin = self.diagnose(self.compile("mechanisms/awaited_tasks.cpp", "-DFIXED=1"))
        self.assertNotIn("no_overlap", [finding["kind"] for finding in twin["findings"]])

    def test_a_process_for_each_item(self):
        program = self.compile("mechanisms/starts.c")
        for way in ("fork", "vfork"):
            with self.subTest(way):
                result = self.diagnose(program, way)
                first = self.assert_first(result, "fine_granularity", "convert_items")
                self.assertIn("processes of true", first["explanation"])
                with self.given_the_cores():
                    self.assertGreater(share(first, result), 0.5)
        self.assertNotIn("fine_granularity", [one["kind"] for one in self.diagnose(program, "work")["findings"]])

    def test_uneven_workers_that_nobody_joins(self):
        result = self.diagnose(self.compile("mechanisms/unjoined_workers.c"))
        first = self.assert_first(result, "load_imbalance", "render_block")
        with self.given_the_cores():
            self.assertAlmostEqual(share(first, result), 3 / 8, delta=0.1)

    def test_work_comes_to_a_poller_when_its_semaphore_is_posted(self):
        result = self.diagnose(self.compile("misses/napping_workers.c"))
        first = self.assert_first(result, "polling", "await_frame")
        with self.given_the_cores():
            self.assertGreater(share(first, result), 0.4)

    def test_a_write_that_waits_for_a_delayed_acknowledgement(self):
        first = self.assert_first(self.diagnose(self.compile("mechanisms/held_back.c")), "blocking_call", "answer")
        with self.given_the_cores():
            self.assertIn("TCP_NODELAY", first["advice"])

    def test_inflation_shows_in_steps_that_sometimes_run_alone(self):
        result = self.diagnose(self.compile("mechanisms/crowded_memory.c"), "steps")
        first = self.assert_first(result, "work_inflation", "sweep_grid")
        with self.given_the_cores():
            self.assertAlmostEqual(share(first, result), 6 / 14, delta=0.12)
            # Sharing the lone steps out would only slow them as much.
            self.assertEqual(len(result["findings"]), 1)

    def test_otherwise_it_takes_a_run_on_one_core(self):
        program = self.compile("mechanisms/crowded_memory.c")
        self.assert_healthy(self.diagnose(program))
        result = self.diagnose(program, options=["--max-runs", "2"])
        first = self.assert_first(result, "work_inflation", "sweep_grid")
        with self.given_the_cores():
            self.assertAlmostEqual(share(first, result), 0.6, delta=0.12)
        self.assertEqual(result["search"]["runs"], 2)
        self.assertEqual(self.read("last")["findings"][0]["kind"], "work_inflation")
        self.assert_healthy(self.diagnose(program, "even", options=["--max-runs", "2"]))
