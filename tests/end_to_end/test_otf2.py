"""OTF2 archives with exact answers, whole and damaged."""

import os
import random
import shutil

from archive import TEAM, UNDEFINED, WORLD, Archive, otf2
from support import Case, answers, region, warnings


def send(rank, tag=0, communicator=WORLD):
    return "MpiSend", rank, communicator, tag, 8


def receive(rank, tag=0, communicator=WORLD):
    return "MpiRecv", rank, communicator, tag, 8


def collective(operation, root=UNDEFINED):
    return "MpiCollectiveEnd", operation, WORLD, root, 8, 8


class Archives(Case):
    def start(self, count, **options):
        self.archive = Archive(self.folder / f"archive{len(os.listdir(self.folder))}", count, **options)
        return self.archive.locations

    def finish(self, **options):
        return self.read(self.archive.close(**options))

    def late_sender(self, shift=0, **options):
        first, second = self.start(2, **options)
        for location, offset in ((first, 0), (second, shift)):
            location.call(offset, offset + 0.001, "MPI_Barrier", collective(otf2.COLLECTIVE_OP_BARRIER))
        first.call(1, 90, "solve").call(90, 91, "MPI_Send", send(1))
        second.call(shift + 1, shift + 10, "solve").call(shift + 10, shift + 92, "MPI_Recv", receive(0))


class Clocks(Archives):
    def steps(self, drift, meet):
        """A minute in which rank 1 has more work, and a clock that runs fast or slow."""
        for rank, location in enumerate(self.start(2, origin=10**9)):
            rate = 1 + rank * drift
            for begin in range(0, 60_000, 100):
                arrival = begin + (99.9 if rank else 60)
                location.call(begin * rate, arrival * rate, "solve")
                meet(location, rank, arrival * rate, (begin + 100) * rate)
        return self.finish()

    def test_a_drift_within_the_waits_is_corrected(self):
        def barrier(location, _rank, begin, end):
            location.call(begin, end, "MPI_Barrier", collective(otf2.COLLECTIVE_OP_BARRIER))

        def exchange(location, rank, begin, end):
            location.call(begin, begin + 0.01, "MPI_Send", send(1 - rank))
            location.call(begin + 0.01, end, "MPI_Recv", receive(1 - rank))

        for meet in (barrier, exchange):
            true = self.steps(0, meet)
            self.assertNotIn("clocks", warnings(true))
            for drift in (200e-6, -200e-6):
                with self.subTest(meet.__name__, drift=drift):
                    result = self.steps(drift, meet)
                    self.assertAlmostEqual(result["findings"][0]["gain_s"], true["findings"][0]["gain_s"], delta=0.05)
                    self.assertIn("drifted apart by 200 ppm", warnings(result))


class Mpi(Archives):
    def test_the_verdict_is_of_the_time_after_mpi_init(self):
        for rank, location in enumerate(self.start(2)):
            location.call(0, 10_000, "MPI_Init").call(10_000, 10_010 + 80 * rank, "solve")
            location.call(10_010 + 80 * rank, 10_091, "MPI_Barrier", collective(otf2.COLLECTIVE_OP_BARRIER))
            location.call(10_091, 10_092, "MPI_Finalize")
        trace = self.archive.close()
        self.assertAlmostEqual(self.assert_first(self.read(trace), "load_imbalance", "solve")["gain_s"], 0.04, 2)
        statuses = [self.culprit("diagnose", "--fail-above", limit, str(trace)).returncode for limit in ("30%", "60%")]
        self.assertEqual(statuses, [1, 0])

    def test_a_late_sender_is_blamed(self):
        self.late_sender()
        result = self.finish()
        self.assert_waits(result, {"late_sender": 0.08})
        self.assertAlmostEqual(self.assert_first(result, "load_imbalance", "solve")["gain_s"], 0.04, 2)

    def test_receives_match_in_the_order_of_posting(self):
        first, second = self.start(2)
        first.call(10, 11, "MPI_Send", send(1)).call(50, 51, "MPI_Send", send(1))
        for request in (1, 2):
            second.call(request, request + 1, "MPI_Irecv", ("MpiIrecvRequest", request))
        second.call(5, 52, "MPI_Wait", ("MpiIrecv", 0, WORLD, 0, 8, 2)).call(
            52, 53, "MPI_Wait", ("MpiIrecv", 0, WORLD, 0, 8, 1)
        )
        self.assert_waits(self.finish(), {"late_sender": 0.045})

    def test_a_long_path_is_compared_whole(self):
        first, second = self.start(2)
        for step in range(500):
            first.call(step, step + 0.5, "heavy").call(step + 0.5, step + 0.75, "light").call(
                step + 0.75, step + 1, "MPI_Comm_rank"
            )
            second.call(step / 2, step / 2 + 0.25, "light").call(step / 2 + 0.25, step / 2 + 0.5, "MPI_Comm_rank")
        first.call(500, 501, "MPI_Send", send(1))
        second.call(250, 502, "MPI_Recv", receive(0))
        self.assertEqual([(row["function"], row["seconds"]) for row in self.finish()["blame"]], [("heavy", 0.25)])

    def test_a_late_receiver_and_a_probe(self):
        first, second = self.start(2)
        first.call(0, 1, "MPI_Isend", ("MpiIsend", 1, WORLD, 0, 8, 7)).call(1, 31, "MPI_Wait", ("MpiIsendComplete", 7))
        second.call(30, 31, "MPI_Recv", receive(0)).call(31, 52, "MPI_Probe").call(52, 53, "MPI_Recv", receive(0))
        first.call(51, 51.5, "MPI_Send", send(1))
        self.assert_waits(self.finish(), {"late_receiver": 0.029, "late_sender": 0.02})

    def test_each_kind_of_collective(self):
        for operation, root, waits in [
            (otf2.COLLECTIVE_OP_ALLREDUCE, UNDEFINED, {"all_to_all": 0.03}),
            (otf2.COLLECTIVE_OP_BCAST, 2, {"late_broadcast": 0.01}),
            (otf2.COLLECTIVE_OP_REDUCE, 0, {"early_reduce": 0.02}),
            (otf2.COLLECTIVE_OP_SCAN, UNDEFINED, {"early_scan": 0.01}),
        ]:
            for location, arrival in zip(self.start(3), (0, 20, 10)):
                location.call(arrival, 21, "MPI_Collective", collective(operation, root))
            self.assert_waits(self.finish(), waits)

    def test_a_non_blocking_collective_and_a_fence(self):
        for location, arrival in zip(self.start(2), (0, 20)):
            location.call(arrival, arrival + 1, "MPI_Ibarrier", ("NonBlockingCollectiveRequest", 1))
            location.call(
                arrival + 5,
                26,
                "MPI_Wait",
                ("NonBlockingCollectiveComplete", otf2.COLLECTIVE_OP_BARRIER, WORLD, UNDEFINED, 0, 0, 1),
            )
            location.call(
                30 + arrival,
                51,
                "MPI_Win_fence",
                ("RmaCollectiveEnd", otf2.COLLECTIVE_OP_BARRIER, otf2.RMA_SYNC_LEVEL_PROCESS, 0, UNDEFINED, 0, 0),
            )
        self.archive.more = [("RmaWin", 0, 0, WORLD, otf2.RMA_WIN_FLAG_NONE)]
        self.assert_waits(self.finish(), {"barrier": 0.015, "one_sided": 0.02})

    def test_ranks_are_those_of_the_communicator(self):
        first, second, third = self.start(3)
        group = (0, otf2.GROUP_TYPE_COMM_GROUP, otf2.PARADIGM_MPI, otf2.GROUP_FLAG_NONE)
        self.archive.more = [
            ("Group", 2, *group, [2, 0]),
            ("Group", 3, *group, [1]),
            ("Comm", 1, 0, 2, WORLD, otf2.COMM_FLAG_NONE),
            ("InterComm", 2, 0, 2, 3, WORLD, otf2.COMM_FLAG_NONE),
        ]
        third.call(10, 11, "MPI_Send", send(1, 0, 1))
        first.call(0, 12, "MPI_Recv", receive(0, 0, 1)).call(12, 13, "MPI_Send", send(0, 0, 2))
        second.call(0, 14, "MPI_Recv", receive(1, 0, 2))
        self.assertEqual([row["waiting_s"] for row in self.finish()["by_location"]], [0.01, 0.012, 0])

    def test_samples_name_the_cause(self):
        first, second = self.start(2)
        names = ["main", "light", "heavy", "MPI_Barrier"]
        self.archive.more = [
            ("CallingContext", i, self.archive.region(name), UNDEFINED, 0 if i else UNDEFINED)
            for i, name in enumerate(names)
        ]
        for location, end in ((first, 100), (second, 40)):
            for time in range(end):
                location.record(time, "CallingContextSample", 1 if time < 40 else 2, 1, 0)
            location.record(end, "CallingContextEnter", 3, 1).record(101, *collective(otf2.COLLECTIVE_OP_BARRIER))
            location.record(101, "CallingContextLeave", 3)
        result = self.finish()
        self.assertEqual(self.assert_first(result, "load_imbalance", "heavy")["cause"]["stack"], ["heavy", "main"])
        self.assertEqual([region(result, "heavy")[key] for key in ("calls", "inclusive_s")], [None, 0.06])
        self.assertEqual(region(result, "main")["inclusive_s"], 0.202)

    def test_a_wait_with_no_record_is_no_finding(self):
        first, second = self.start(2)
        first.call(0, 1, "MPI_Send", send(1)).call(1, 90, "solve").call(90, 91, "MPI_Allreduce")
        second.call(0, 2, "MPI_Recv", receive(0)).call(2, 91, "MPI_Allreduce")
        result = self.finish()
        self.assertEqual(result["findings"], [])
        self.assertIn("above all MPI_Allreduce", warnings(result))


class Threads(Archives):
    def test_forks_barriers_and_tasks(self):
        master, worker = self.start(2, are_ranks=False)
        master.call(0, 10, "read").record(10, "ThreadFork", otf2.PARADIGM_OPENMP, 2).record(10, "ThreadTeamBegin", TEAM)
        master.call(15, 15, "!$omp create task", ("ThreadTaskCreate", TEAM, 0, 1)).call(20, 56, "!$omp taskwait")
        master.call(60, 61, "!$omp implicit barrier")
        worker.record(10, "ThreadTeamBegin", TEAM).enter(10, "!$omp implicit barrier").record(
            15, "ThreadTaskSwitch", TEAM, 0, 1
        )
        worker.call(15, 55, "task body").record(55, "ThreadTaskComplete", TEAM, 0, 1).leave(
            61, "!$omp implicit barrier"
        )
        result = self.finish()
        self.assert_waits(result, {"start_stop": 0.01, "task_wait": 0.04, "barrier": 0.005})
        self.assertEqual(result["blame"][0]["function"], "task body")

    def test_creation_locks_and_joins(self):
        main, child = self.start(2, are_ranks=False)
        acquire, release = (
            ("ThreadAcquireLock", otf2.PARADIGM_PTHREAD, 5, 1),
            ("ThreadReleaseLock", otf2.PARADIGM_PTHREAD, 5, 1),
        )
        main.call(0, 0, "pthread_create", ("ThreadCreate", TEAM, 1)).call(1, 2, "pthread_mutex_lock", acquire).call(
            2, 40, "update"
        )
        main.call(40, 41, "pthread_mutex_unlock", release).call(41, 50, "pthread_join", ("ThreadWait", TEAM, 1))
        child.record(1, "ThreadBegin", TEAM, 1).call(5, 41, "pthread_mutex_lock", acquire).call(
            42, 43, "pthread_mutex_unlock", release
        )
        child.record(50, "ThreadEnd", TEAM, 1)
        result = self.finish()
        self.assert_waits(result, {"lock": 0.035, "join": 0.009})
        self.assert_first(result, "lock_contention", "update")


class Damage(Archives):
    def test_an_anchor_of_any_name_as_file_or_folder(self):
        self.late_sender()
        anchor = self.archive.close()
        clean = answers(self.read(anchor))
        for path in (anchor.parent, anchor.parent / "traces"):
            self.assertEqual(answers(self.read(path)), clean)
        for name in ("run 1.otf2", "anchor"):
            anchor = anchor.rename(anchor.with_name(name))
            self.assertEqual(answers(self.read(anchor)), clean)
            self.assertEqual(answers(self.read(anchor.parent)), clean)

    def test_definitions_repeated_or_out_of_order_and_a_huge_count(self):
        self.late_sender(origin=1_798_200_000_123_456_789)
        result = self.finish(arrange=lambda all: all[::-1] + all[1:3], stated_events=2**62)
        self.assert_waits(result, {"late_sender": 0.08})
        self.assertEqual(region(result, "MPI_Barrier")["inclusive_s"], 2e-6)
        self.assertIn("2 repeated definitions", warnings(result))

    def test_clocks_that_disagree_are_moved(self):
        self.late_sender(shift=30)
        result = self.finish()
        self.assertAlmostEqual(result["waits"][0]["seconds"], 0.08, 5)
        self.assertIn("moved by up to 30 ms", warnings(result))

    def test_unbalanced_regions_and_unmatched_messages(self):
        first, second = self.start(2)
        first.leave(0, "a").enter(1, "a").enter(2, "b").leave(3, "a").call(4, 5, "MPI_Send", send(1, 9)).record(
            6, "Enter", 99
        )
        second.call(0, 9, "MPI_Recv", receive(0))
        result = self.finish()
        for words in (
            "2 unclosed",
            "1 end with no",
            "1 overlap",
            "1 use of an undefined",
            "for 1 send",
            "for 1 receive",
        ):
            self.assertIn(words, warnings(result))
        self.assertEqual((result["run"]["unmatched_messages"], result["findings"]), (2, []))

    def test_short_windows_of_many_ranks_give_the_gain_of_a_whole_replay(self):
        anchor = self.generate("halo", 300, 6e5)
        gains = []
        for most in (10**9, 9000):
            (self.folder / "most.clp").write_text(f"(defglobal MAIN ?*most-replayed* = {most})")
            done = self.culprit("diagnose", "--knowledge", "most.clp", "--json", "result.json", anchor)
            self.assertEqual("Gains come from replaying" in " ".join(done.stdout.split()), most == 9000)
            gains.append(self.result()["findings"][0]["gain_s"] / self.result()["run"]["wall_s"])
        self.assertAlmostEqual(*gains, delta=0.02)

    def test_cut_and_missing_files(self):
        anchor = self.generate("ring", 4, 6e5)
        events = self.read(anchor)["run"]["events"]
        for size in (1_300_000, 5000):
            os.truncate(anchor.parent / "traces" / "1.evt", size)
            result = self.read(anchor)
            self.assertFalse(result["run"]["complete"])
            self.assertTrue(0.75 * events < result["run"]["events"] < events)
        (anchor.parent / "traces" / "2.evt").unlink()
        self.assertIn("events of 1 location could not be read", warnings(self.read(anchor)))
        shutil.rmtree(anchor.parent / "traces")
        self.assert_refused(anchor, "none of its event files")
        os.truncate(anchor.with_suffix(".def"), 100)
        self.assert_refused(anchor, "traces.def is cut off")
        anchor.with_suffix(".def").unlink()
        self.assert_refused(anchor, "no traces.def")

    def test_any_damage_gives_a_result_or_one_message(self):
        anchor = self.generate("halo", 3, 1200)
        draw = random.Random(1)
        for _ in range(60):
            path = draw.choice([anchor, anchor.with_suffix(".def"), anchor.parent / "traces" / "1.evt"])
            clean = path.read_bytes()
            damaged = bytearray(clean)
            for _ in range(3):
                damaged[draw.randrange(len(damaged))] = draw.randrange(256)
            path.write_bytes(damaged)
            done = self.culprit("diagnose", anchor)
            self.assertIn((done.returncode, done.stderr.count("culprit: ")), [(0, 0), (2, 1)], done.stderr)
            path.write_bytes(clean)
