"""GPU traces with exact answers, in each tracer's form, and the public ones."""

import contextlib
import dataclasses
import json
import random
import sqlite3
import sys
import unittest

import corpus
from support import ROOT, Case, answers, warnings

sys.path.insert(0, str(ROOT / "benchmarks"))
from training import COMPUTE_STREAM, HOST, NCCL_STREAM, Job, Rank  # noqa: E402

OLD_CATEGORIES = {"kernel": "Kernel", "cuda_runtime": "Runtime", "cpu_op": "Operator", "user_annotation": "Operator"}


def idle(result, device=0):
    return {row["cause"]: row["seconds"] for row in result["devices"][device]["idle"]}


class Gpus(Case):
    def trace(self, job, **options):
        return job.write(self.folder / f"job{len(list(self.folder.iterdir()))}", **options)

    def parse(self, events):
        return self.read(self.write("trace.json", json.dumps({"traceEvents": events})))

    def play(self, step, count=40):
        """The events of one rank, and how many seconds they take."""
        events = []
        rank = Rank(events.append)
        for number in range(count):
            with rank.inside(f"ProfilerStep#{number}", "user_annotation"):
                step(rank)
        return events, (max(rank.now, *rank.free.values()) - 1000) / 1e6

    def assert_only(self, result, kind, function, gain):
        self.assertEqual([(one["kind"], one["cause"]["function"]) for one in result["findings"]], [(kind, function)])
        self.assertAlmostEqual(result["findings"][0]["gain_s"], gain, delta=0.01 * gain)
        self.assertEqual(result["verdict"], "losses")
        for device in result["devices"]:
            self.assertAlmostEqual(
                device["busy_s"] + sum(row["seconds"] for row in device["idle"]), device["span_s"], 9
            )
        return result["findings"][0]

    def assert_fix(self, job, kind, function, **fixed):
        gain = job.seconds() - dataclasses.replace(job, **fixed).seconds()
        return self.assert_only(self.read(self.trace(job)), kind, function, gain)


def straggling(ranks):
    """A job in which rank 5 has half as much again, and its fix."""
    job = Job(ranks, kernel=lambda rank, _: 3750.0 if rank == 5 else 2500.0)
    return job, {"kernel": lambda *_: 2500.0 + 1250.0 / ranks}


class Ranks(Gpus):
    def test_a_straggler(self):
        for ranks in (8, 256):
            with self.subTest(ranks):
                job, fixed = straggling(ranks)
                finding = self.assert_fix(job, "load_imbalance", "gemm", **fixed)
                self.assertIn("Rank 5 straggles", finding["summary"])

    def test_a_synchronisation(self):
        for ranks in (8, 256):
            with self.subTest(ranks):
                finding = self.assert_fix(
                    Job(ranks, synchronises=True), "starved_device", "aten::item", synchronises=False
                )
                self.assertIn("cudaStreamSynchronize", finding["summary"])

    def test_a_healthy_job_gets_its_kernels(self):
        for ranks in (8, 256):
            with self.subTest(ranks):
                job = Job(ranks)
                result = self.read(self.trace(job))
                self.assertEqual((result["verdict"], result["findings"], len(result["devices"])), ("clear", [], ranks))
                device = result["devices"][0]
                self.assertEqual(device["kernels"][0]["name"], "gemm")
                halved = dataclasses.replace(job, kernel=lambda *_: 1250.0)
                self.assertAlmostEqual(device["halving_gain_s"], job.seconds() - halved.seconds(), 3)

    def test_a_different_straggler_each_time(self):
        job = Job(4, steps=8, kernel=lambda rank, step: 3500.0 if rank == step % 4 else 2500.0)
        self.assertIn("different", self.assert_fix(job, "load_imbalance", "gemm", kernel=lambda *_: 2750.0)["summary"])

    def test_one_starved_rank_is_no_imbalance_of_kernels(self):
        job = Job(4, loading=lambda rank: 30_000.0 if rank == 2 else 0.0)
        loader = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
        self.assertIn("rank 2", self.assert_fix(job, "starved_device", loader, loading=lambda _: 0.0)["summary"])

    def test_communication_that_nothing_overlaps(self):
        self.assert_fix(Job(2, reducing=10_000.0), "no_overlap", "nccl:all_reduce", reducing=0.0)

    def test_clocks_are_aligned(self):
        job, _ = straggling(8)
        job.steps = 40
        true = self.read(self.trace(job))["findings"][0]["gain_s"]
        result = self.read(self.trace(job, clock=lambda rank, time: time * (1 + rank * 1e-4) + (rank * 7 % 5) * 3e6))
        self.assertIn("Rank 5", self.assert_only(result, "load_imbalance", "gemm", true)["summary"])
        self.assertIn("clocks drifted", warnings(result))
        self.assertEqual(self.read(self.trace(Job(8), clock=lambda rank, time: time + rank * 5e4))["findings"], [])

    def test_the_partitions_do_not_matter(self):
        for job in (straggling(8)[0], Job(synchronises=True)):
            trace = self.trace(job)
            self.assertEqual(*(answers(self.read(trace, "--partitions", count)) for count in "13"))

    def test_a_pipeline_stage_is_linked_by_its_sends(self):
        events = [[], []]
        first, second = (Rank(own.append) for own in events)
        for _ in range(10):
            first.kernel("stage", 2000)
            for rank in (first, second):
                rank.call("cudaLaunchKernel")
            end = max(max(rank.free[COMPUTE_STREAM], rank.now) for rank in (first, second)) + 50
            for rank, role in (
                (first, {"Collective name": "send", "Dst Rank": 1}),
                (second, {"Collective name": "recv", "Src Rank": 0}),
            ):
                rank.run("ncclDevKernel_SendRecv", lambda _: end, COMPUTE_STREAM, **role)
            second.kernel("stage", 4000)
        for number, own in enumerate(events):
            self.write(f"stages/{number}.json", json.dumps({"traceEvents": own}))
        self.assertIn(
            "Rank 1", self.assert_first(self.read(self.folder / "stages"), "load_imbalance", "stage")["summary"]
        )


class OneGpu(Gpus):
    def assert_step(self, step, fixed, kind, function):
        events, seconds = self.play(step)
        return self.assert_only(self.parse(events), kind, function, seconds - self.play(fixed)[1])

    def test_host_code_has_its_python_line_and_a_gain_for_each_step(self):
        def step(rank, time=8000):
            with rank.inside("train.py(31): augment", "python_function"):
                with rank.inside("torch/functional.py(99): stack", "python_function"):
                    rank.now += time
            rank.kernel("gemm", 2000)

        finding = self.assert_step(step, lambda rank: step(rank, 0), "starved_device", "augment")
        self.assertEqual((finding["cause"]["file"], finding["cause"]["line"]), ("train.py", 31))
        self.assertAlmostEqual(finding["step"]["now_s"], 0.008, 4)
        self.assertAlmostEqual(finding["step"]["fixed_s"], 0.002, 3)

    def test_launches_that_are_too_small(self):
        def step(rank, time=40):
            for _ in range(200):
                with rank.inside("aten::add"):
                    rank.now += time
                    rank.kernel("tiny", 10, operator="aten::inner")

        finding = self.assert_step(step, lambda rank: step(rank, 0), "starved_device", "aten::add")
        self.assertIn("too small", finding["summary"])

    def test_a_pageable_copy(self):
        def step(rank, time=4000):
            with rank.inside("aten::to"):
                rank.calls += 1
                begin = rank.now
                rank.run("Memcpy HtoD (Pageable -> Device)", lambda start: start + time, COMPUTE_STREAM, "gpu_memcpy")
                rank.now = rank.free[COMPUTE_STREAM] + 1 if time else rank.now + 5
                rank.slice("cuda_runtime", "cudaMemcpyAsync", begin, rank.now, correlation=rank.calls)
            rank.kernel("gemm", 8000)

        self.assertIn("pinned", self.assert_step(step, lambda rank: step(rank, 0), "no_overlap", "aten::to")["advice"])

    def test_the_backward_thread_follows_the_main_one(self):
        def step(rank, time=20_000):
            rank.work("load_data", time)
            rank.kernel("forward", 1000)
            with rank.inside("backward", "user_annotation"):
                rank.thread += 1
                for _ in range(4):
                    rank.kernel("gradient", 1000, operator="autograd::engine::evaluate_function: MmBackward0")
                    rank.now += 100
                rank.thread -= 1

        self.assert_step(step, lambda rank: step(rank, 0), "starved_device", "load_data")

    def test_a_stream_waits_for_an_event_whether_or_not_the_tracer_says_which(self):
        for is_traced in (True, False):

            def step(rank, time=9000):
                rank.work("load_data", time)
                rank.wait_event(COMPUTE_STREAM, NCCL_STREAM, is_traced)
                rank.kernel("first", 2000)
                rank.wait_event(NCCL_STREAM, COMPUTE_STREAM, is_traced)
                rank.kernel("second", 2000, NCCL_STREAM)

            with self.subTest(is_traced):
                self.assert_step(step, lambda rank: step(rank, 0), "starved_device", "load_data")

    def test_a_graph_is_one_launch_of_many_kernels(self):
        def step(rank, time=9000):
            rank.work("load_data", time)
            rank.call("cudaGraphLaunch")
            for _ in range(5):
                rank.run("node", lambda begin: begin + 1000, COMPUTE_STREAM)

        self.assert_step(step, lambda rank: step(rank, 0), "starved_device", "load_data")

    def test_the_warm_up_is_set_apart(self):
        compiling = iter([500_000])

        def step(rank):
            rank.kernel("gemm", 100)
            rank.work("compile", next(compiling, 0))
            rank.kernel("gemm", 10_000)
            rank.item()

        result = self.parse(self.play(step)[0])
        self.assertEqual((result["verdict"], result["steps"]["count"], result["steps"]["warm_up"]), ("clear", 39, 1))
        self.assertAlmostEqual(idle(result)["warm-up"], 0.5, 2)

    def test_a_delay_before_the_first_operation_alone_is_no_finding(self):
        starting = iter([4000])

        def step(rank):
            rank.work("start_profiler", next(starting, 0))
            rank.kernel("gemm", 10_000)
            rank.item()

        result = self.parse(self.play(step, 4)[0])
        self.assertEqual((result["verdict"], result["findings"]), ("clear", []))

    def test_half_a_millisecond_in_one_function_is_no_launch(self):
        def step(rank, time=700):
            rank.work("prepare", time)
            rank.kernel("gemm", 200)

        finding = self.assert_step(step, lambda rank: step(rank, 0), "starved_device", "prepare")
        self.assertIn("while the host is in prepare", finding["summary"])

    def test_every_dialect_and_order_gives_the_same(self):
        events = Job(synchronises=True).events()[0]
        expected = self.parse(events)
        old = [
            {
                **one,
                "cat": OLD_CATEGORIES[one["cat"]],
                "tid": f"stream {one['tid']}" if one["pid"] == 0 else str(one["tid"]),
            }
            for one in events
        ]
        rocm = [{**one, "name": one["name"].replace("cuda", "hip")} for one in events]
        shuffled = [dict(reversed(one.items())) for one in random.Random(1).sample(events, len(events))]
        floats = [
            {**one, "tid": float(one["tid"]), "args": {key: float(value) for key, value in one["args"].items()}}
            for one in events
            if all(isinstance(value, int) for value in one["args"].values())
        ]
        self.assertEqual(len(floats), len(events))
        for form in (old, rocm, shuffled, floats):
            result = self.parse(form)
            self.assertEqual(result["devices"], expected["devices"])
            self.assertEqual(result["findings"][0]["gain_s"], expected["findings"][0]["gain_s"])

    def test_the_tracers_own_span_is_no_work(self):
        span = {
            "ph": "X",
            "cat": "Trace",
            "name": "PyTorch Profiler (0)",
            "pid": "Spans",
            "tid": "x",
            "ts": 0,
            "dur": 9e6,
        }
        result = self.parse([span, *Job().events()[0]])
        self.assertEqual((result["verdict"], result["warnings"]), ("clear", []))
        self.assertAlmostEqual(result["run"]["wall_s"], Job().seconds(), 6)
        self.assertEqual((result["regions"][-1]["name"], result["regions"][-1]["exclusive_s"]), (span["name"], 0))

    def test_a_cut_file_is_counted(self):
        text = json.dumps({"traceEvents": Job().events()[0]})
        result = self.read(self.write("cut.json", text[: len(text) // 2]))
        self.assertIn("cut off", warnings(result))
        self.assertEqual((result["run"]["complete"], len(result["devices"])), (False, 1))

    def test_compare_names_the_gap_and_the_kernel(self):
        before, after = Job(synchronises=True), Job(kernel=lambda *_: 2000.0, synchronises=True, preparing=0.0)
        done = self.culprit("compare", "--json", "result.json", str(self.trace(before)), str(self.trace(after)))
        result = self.result()
        self.assertEqual(result["verdict"], "faster")
        self.assertEqual(
            [(row["what"], row["name"]) for row in result["device_changes"]],
            [("gap", "synchronisation"), ("kernel", "gemm")],
        )
        self.assertAlmostEqual(result["steps"]["after"]["median_s"], 0.016, 3)
        self.assertIn("The median step goes from 26 ms to 16 ms.", done.stdout + done.stderr)


class Nsight(Gpus):
    def export_of(self, events, *changes):
        path = self.folder / f"report {len(list(self.folder.iterdir()))}?.sqlite"
        process = (1 << 48) + (HOST << 24)
        names = {name: number for number, name in enumerate(sorted({one["name"] for one in events}))}
        with contextlib.closing(sqlite3.connect(path)) as base, base:
            base.execute("CREATE TABLE StringIds (id, value)")
            base.execute("CREATE TABLE NVTX_EVENTS (start, end, globalTid, text)")
            base.execute("CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, nameId, correlationId)")
            base.execute(
                "CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL "
                "(start, end, globalPid, shortName, correlationId, deviceId, streamId)"
            )
            for name, number in names.items():
                base.execute("INSERT INTO StringIds VALUES (?, ?)", (number, name + "_v7000" * name.startswith("cuda")))
            for one in events:
                times = round(one["ts"] * 1000), round((one["ts"] + one["dur"]) * 1000)
                call = names[one["name"]], one["args"].get("correlation")
                table, row = {
                    "kernel": ("CUPTI_ACTIVITY_KIND_KERNEL", (process, *call, 0, one["tid"])),
                    "cuda_runtime": ("CUPTI_ACTIVITY_KIND_RUNTIME", (process + HOST, *call)),
                }.get(one["cat"], ("NVTX_EVENTS", (process + HOST, f"{one['name']}, op_id = {times[0]}")))
                base.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * (2 + len(row)))})", (*times, *row))
            for change in changes:
                base.execute(change)
        return path

    def test_it_gives_what_pytorchs_trace_does(self):
        events = Job(synchronises=True).events()[0]
        expected, result = self.parse(events), self.read(self.export_of(events))
        self.assertEqual(
            (result["run"]["format"], result["devices"], result["steps"]),
            ("nsight", expected["devices"], expected["steps"]),
        )
        self.assert_only(result, "starved_device", "aten::item", expected["findings"][0]["gain_s"])

    def test_a_whole_graph_is_work(self):
        renamed = "ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL RENAME TO CUPTI_ACTIVITY_KIND_GRAPH_TRACE"
        result = self.read(self.export_of(Job().events()[0], renamed))
        self.assertEqual((result["verdict"], result["devices"][0]["kernels"][0]["name"]), ("clear", "CUDA graph"))

    def test_without_launches_an_idle_gpu_is_not_clear(self):
        result = self.read(self.export_of(Job(synchronises=True).events()[0], "DROP TABLE CUPTI_ACTIVITY_KIND_RUNTIME"))
        self.assertEqual((result["verdict"], list(idle(result))[0]), ("unexplained", "unknown"))
        self.assertIn("no table CUPTI_ACTIVITY_KIND_RUNTIME", warnings(result))

    def test_what_cannot_be_read_gets_a_remedy(self):
        events = Job().events()[0]
        for path, message in [
            (self.export_of(events, "DROP TABLE CUPTI_ACTIVITY_KIND_KERNEL"), "--trace=cuda"),
            (self.export_of(events, "DROP TABLE StringIds"), "no table StringIds"),
            (self.export_of(events, "ALTER TABLE NVTX_EVENTS DROP COLUMN globalTid"), "no column 'globalTid'"),
            (self.write("cut.sqlite", self.export_of(events).read_bytes()[:12_000]), "cut short or damaged"),
            (self.write("reports/run.nsys-rep", b"\0NVIDIA"), "nsys export --type sqlite --output"),
            (self.folder / "reports", "run.sqlite"),
        ]:
            with self.subTest(message):
                done = self.culprit("diagnose", str(path))
                self.assertEqual(done.returncode, 2)
                self.assertIn(message, done.stderr)


class NoDependencies(Gpus):
    def workers(self, times, name="solve"):
        return [
            {"ph": "X", "name": name, "pid": 1, "tid": name + str(n), "ts": 0, "dur": time}
            for n, time in enumerate(times)
        ]

    def test_far_more_of_the_same_work_is_inferred(self):
        result = self.parse(self.workers([1e6, 1e6, 2e6, 1e6]) + self.workers([1e5], "log"))
        finding = self.assert_only(result, "load_imbalance", "solve", 0.75)
        self.assertEqual((finding["evidence"], finding["cause"]["locations"]), ("inferred", [2]))
        self.assertEqual([row["work_s"] for row in result["tables"]["time_by_location"]], [2, 1, 1, 1, 0.1])

    def test_other_work_or_a_little_more_is_not(self):
        for events in (self.workers([1e6, 1e6]) + self.workers([3e6], "render"), self.workers([1e6, 1.1e6, 1e6])):
            result = self.parse(events)
            self.assertEqual((result["verdict"], result["findings"]), ("unexplained", []))

    def test_the_report_lists_the_busiest_locations_and_counts_the_rest(self):
        trace = self.write("trace.json", json.dumps(self.workers([1e6 + n for n in range(14)])))
        done = self.culprit("diagnose", "--json", "result.json", str(trace))
        report = done.stdout + done.stderr
        self.assertEqual([f"solve{n}" in report.split() for n in (13, 4, 3)], [True, True, False])
        self.assertIn("And 4 more, which --json lists.", report)
        self.assertEqual(len(self.result()["tables"]["time_by_location"]), 14)

    def test_bazels_critical_path_is_no_thread(self):
        path = [{**one, "cat": "critical path component", "tid": "path"} for one in self.workers([2e6])]
        result = self.parse(self.workers([1e6, 1e6]) + path)
        self.assertEqual((result["findings"], len(result["tables"]["time_by_location"])), ([], 2))


@unittest.skipUnless(corpus.ROOT.is_dir(), "CULPRIT_CORPUS is not set")
class Public(Case):
    def test_each_has_its_busy_time_and_its_cause(self):
        results = {}
        for path, expected in corpus.inputs("gpu"):
            result = results[path.parent.name] = self.read(path)
            self.assertEqual(len(result["devices"]), len(expected.get("devices", [])))
            for device, wanted in zip(result["devices"], expected.get("devices", [])):
                for key, seconds in wanted.items():
                    self.assertAlmostEqual(device[key], seconds, delta=0.001 * seconds, msg=path)
            self.assertNotIn("no other end", warnings(result))
        loader = results["pytorch-loader-0-workers"]["findings"][0]
        self.assertIn("DataLoader", loader["cause"]["function"])
        self.assertEqual((loader["cause"]["file"], loader["cause"]["line"]), ("resnet50_profiler_api.py", 42))
        twin = results["pytorch-loader-4-workers"]["steps"]["median_s"]
        self.assertAlmostEqual(loader["step"]["fixed_s"], twin, delta=0.15 * twin)
        self.assertIn("launches that are too small", results["pytorch-nccl-starved"]["findings"][0]["summary"])
        for name in ("nsight-healthy", "nsight-two-gpus"):
            self.assertEqual((results[name]["verdict"], results[name]["findings"]), ("clear", []))
        self.assertEqual(results["training-uneven-stages"]["findings"][0]["summary"].count("PP rank 3"), 2)
