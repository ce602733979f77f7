"""Chrome's JSON: what it means, and the ways in which it is saved or damaged."""

import gzip
import json
import random

from support import Case, answers, region, warnings


def whole(name, begin, end, tid=1, **more):
    return {"ph": "X", "name": name, "ts": begin, "dur": end - begin, "pid": 1, "tid": tid, **more}


def flow(phase, time, tid, number=1, **more):
    return {"ph": phase, "cat": "c", "name": "f", "id": number, "ts": time, "pid": 1, "tid": tid, **more}


HANDOVER = [
    whole("make", 0, 4000),
    flow("s", 4000, 1),
    whole("café", 0, 1000, 2),
    flow("f", 4010, 2),
    whole("use", 4010, 5000, 2),
]


class Chrome(Case):
    def parse(self, content):
        is_raw = isinstance(content, (str, bytes))
        return self.read(self.write("trace.data", content if is_raw else json.dumps({"traceEvents": content})))

    def test_a_flow_ends_the_wait_before_its_slice(self):
        result = self.parse(HANDOVER)
        self.assert_waits(result, {"condition": 0.003})
        self.assertEqual([(row["function"], row["seconds"]) for row in result["blame"]], [("make", 0.003)])
        self.assertEqual([row["function"] for row in result["critical_path"][:2]], ["make", "use"])

    def test_a_flow_bound_to_a_slice_ends_the_wait_in_it_or_before_it(self):
        make = [whole("make", 0, 4000), flow("s", 4000, 1), whole("start", 0, 1000, 2)]
        self.assert_waits(
            self.parse([*make, whole("pop", 1000, 4020, 2), flow("f", 4015, 2, bp="e")]), {"condition": 0.003}
        )
        self.assert_waits(
            self.parse([*make, whole("use", 4010, 5000, 2), flow("f", 4015, 2, bp="e")]), {"condition": 0.003}
        )
        self.assert_waits(
            self.parse([*make, whole("other", 1000, 4010, 2), whole("use", 4010, 5000, 2), flow("f", 4010, 2, bp="e")]),
            {},
        )

    def test_a_chain_of_steps_is_blamed_on_its_start(self):
        events = [whole("make", 0, 4000), flow("s", 4000, 1), flow("t", 4000, 2), flow("f", 4000, 3)]
        for tid in (2, 3):
            events += [whole("start", 0, 10, tid), whole("use", 4000, 4100, tid)]
        self.assertEqual(
            [(row["function"], row["seconds"]) for row in self.parse(events)["blame"]], [("make", 0.00798)]
        )

    def test_one_file_for_each_rank(self):
        ranks = {
            10: [whole("heavy", 0, 9000), whole("MPI_Send", 9000, 9010), flow("s", 9001, 1)],
            2: [whole("heavy", 0, 1000), whole("MPI_Recv", 1000, 9020), flow("f", 9020, 1, bp="e")],
        }
        paths = [self.write(f"run/rank{rank}.json", json.dumps(events)) for rank, events in ranks.items()]
        self.write("run/settings.json", '{"size": 2}')
        result = self.read("run")
        self.assert_waits(result, {"late_sender": 0.008})
        self.assertEqual(self.assert_first(result, "load_imbalance", "heavy")["cause"]["locations"], [1])
        self.assertEqual((result["run"]["ranks"], result["run"]["messages"]), (2, 1))
        self.assertEqual(answers(self.read(paths[1], str(paths[0]))), answers(result))
        self.assertIn("heavy", self.culprit("explain", *paths, "1").stdout)

    def test_each_files_own_flows_stay_in_it(self):
        for rank in range(2):
            self.write(f"run/{rank}.json", json.dumps([{**event, "ts": event["ts"] + rank} for event in HANDOVER]))
        self.assertEqual([row["blame_s"] for row in self.read("run")["by_location"]], [0.003, 0, 0.003, 0])

    def test_without_flows_it_gives_the_profile_and_says_so(self):
        result = self.parse([whole("outer", 0, 10), whole("inner", 2, 5), whole("outer", 3, 4)])
        self.assertEqual(
            region(result, "outer"),
            {"name": "outer", "calls": 2, "inclusive_s": 11e-6, "exclusive_s": 8e-6, "inclusive_outermost_s": 10e-6},
        )
        self.assertEqual((result["findings"], result["waits"]), ([], []))
        self.assertIn("flow events", warnings(result))
        self.assertRegex(self.culprit("diagnose", "last").stdout, r"own time[\s\S]*outer")
        self.assertEqual(self.culprit("diagnose", "--fail-above", "10%", "last").returncode, 1)

    def test_unclosed_and_overlapping_slices_are_counted(self):
        stray = {"ph": "E", "ts": 0, "pid": 1, "tid": 1}
        result = self.parse(
            [stray, whole("a", 1, 11), whole("b", 5, 15), {"ph": "B", "name": "c", "ts": 20, "pid": 1, "tid": 1}]
        )
        self.assertEqual(
            [(row["calls"], row["inclusive_s"]) for row in result["regions"]], [(1, 1e-5), (1, 1e-5), (1, 0)]
        )
        for words in ("1 unclosed call", "1 end with no beginning", "1 overlap"):
            self.assertIn(words, warnings(result))

    def test_epoch_times_lose_no_digit(self):
        result = self.parse('[{"ph":"B","name":"a","ts":1798200000123456.001},{"ph":"E","ts":1.798200000123456008e15}]')
        self.assertEqual(region(result, "a")["inclusive_s"], 7e-9)

    def test_every_way_of_saving_gives_the_same(self):
        clean = answers(self.parse(HANDOVER))
        text = json.dumps(HANDOVER, ensure_ascii=False, indent=1)
        for name, content in {
            "unit": json.dumps({"displayTimeUnit": "ms", "traceEvents": HANDOVER, "other": [[{"traceEvents": []}]]}),
            "strings": json.dumps([{key: str(value) for key, value in event.items()} for event in HANDOVER]),
            "unclosed": text[:-1] + ",\n",
            "windows": "\ufeff" + text.replace("\n", "\r\n"),
            "utf-16": text.encode("utf-16"),
            "latin-1": text.encode("latin-1"),
            "gzip": gzip.compress(text.encode()),
            "deep": json.dumps(HANDOVER).replace('"ph"', '"args":' + "[" * 5000 + "]" * 5000 + ',"ph"'),
        }.items():
            with self.subTest(name):
                self.assertEqual(answers(self.parse(content)), clean)

    def test_events_with_no_thread_are_their_processes(self):
        result = self.parse([{"ph": "X", "name": "a", "ts": 0, "dur": 1, "pid": pid} for pid in (1, "1", 2)])
        self.assertEqual((result["run"]["locations"], region(result, "a")["calls"]), (2, 3))

    def test_a_cut_file_keeps_what_it_has(self):
        text = json.dumps({"traceEvents": [whole("a", 2 * i, 2 * i + 1) for i in range(20000)]}).encode()
        for content in (text[: len(text) // 2], gzip.compress(text)[:40000]):
            result = self.parse(content)
            self.assertFalse(result["run"]["complete"])
            self.assertIn("cut off", warnings(result))
            self.assertTrue(1000 < region(result, "a")["calls"] < 20000)

    def test_a_file_of_several_gigabytes(self):
        # Its spaces and line breaks vary, or it would be past the limit on how far a file may expand.
        draw = random.Random(1)
        filler = gzip.compress(b"".join(b" " * draw.randrange(300) + b"\n" for _ in range(450000)), 1)
        ends = [
            gzip.compress(text.encode()) for text in (json.dumps(HANDOVER[:2])[:-1] + ",", json.dumps(HANDOVER[2:])[1:])
        ]
        self.assert_waits(self.parse(ends[0] + filler * 66 + ends[1]), {"condition": 0.003})

    def test_what_is_no_trace_or_past_a_limit_is_refused(self):
        self.assert_refused(self.write("a.json", '{"a": 1}'), "traceEvents")
        self.assert_refused(self.write("b.json", ""), "empty")
        self.assert_refused(self.write("c.json", gzip.compress(b'[{"name":"' + b"x" * (70 << 20), 1)), "limit")
        self.assert_refused(
            self.write("d.json", json.dumps([whole("a", 0, 1), whole("a", 4e15, 4e15, 2)])), "one clock"
        )
