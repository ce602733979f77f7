"""Input that expands or nests past a stated limit is refused with one message, by every reader."""

import gzip
import json
import shutil
import struct

from support import ROOT, Case

DEEP = 2_000_000


def padded(start, filler):
    """Ten gigabytes in ten megabytes."""
    return gzip.compress(start) + gzip.compress(filler * (16 << 20)) * 640


class Limits(Case):
    def assert_past_limit(self, command, path, word="limit"):
        done = self.culprit(*command, str(path))
        self.assertEqual((done.returncode, done.stdout, done.stderr.count("\n")), (2, "", 1), done.stderr)
        self.assertIn(word, done.stderr)
        self.assertIn(path.name, done.stderr)

    def test_a_gzipped_file_that_expands_too_far(self):
        paraver = (ROOT / "tests" / "fixtures" / "paraver" / "ranks.prv").read_bytes()
        comment = b"#" * 63 + b"\n"
        for command, name, start in (
            (["diagnose"], "paraver.gz", paraver),
            (["diagnose"], "pipit.gz", b"Timestamp (s),Event Type,Name\n"),
            (["model"], "states.gz", b"time,state\n"),
        ):
            with self.subTest(name):
                content = gzip.compress(start) + gzip.compress(comment * (1 << 18)) * 64
                self.assert_past_limit(command, self.write(name, content), "200 times")
        self.assert_past_limit(["diagnose"], self.write("chrome.gz", padded(b"[", b" ")), "200 times")
        self.assert_past_limit(["scale", "--from"], self.write("times.gz", padded(b"n,time\n", b" ")))

    def test_a_recording_that_expands_too_far(self):
        # A zstd frame that states its size, with blocks that each repeat one byte.
        size, piece = 200 << 20, 128 << 10
        count = size // piece
        runs = b"".join((piece << 3 | 2 | (i == count - 1)).to_bytes(3, "little") + b"\0" for i in range(count))
        frame = struct.pack("<IBI", 0xFD2FB528, 0xA0, size) + runs
        recording = shutil.copytree(ROOT / "tests" / "fixtures" / "recording-v2", self.folder / "padded")
        (recording / "events").write_bytes(b"CBLK" + struct.pack("<III", len(frame), 0, 0) + frame)
        self.assert_past_limit(["diagnose"], recording, "200 times")

    def test_json_that_is_nested_too_deeply(self):
        arrays = "[" * DEEP + "]" * DEEP
        objects = '{"a":' * DEEP + "1" + "}" * DEEP
        event = '{"ph": "X", "name": "a", "ts": 0, "dur": 1, "args": %s}'
        for index, content in enumerate(
            (arrays, objects, "[" * DEEP, '{"traceEvents": %s}' % arrays, "[%s]" % event % objects)
        ):
            with self.subTest(index):
                self.assert_past_limit(["diagnose"], self.write("deep.json", content), "nested")
        self.assert_past_limit(["scale", "--from"], self.write("deep.json", objects), "nested")
        self.assert_past_limit(["diagnose"], self.write("run/recording.json", arrays[:50000]).parent, "nested")

    def test_json_with_no_event_is_no_trace(self):
        for content in ([[[1]]], [1, 2], [{"name": "Ada"}], {"traceEvents": [[]]}):
            self.assert_past_limit(["diagnose"], self.write("other.json", json.dumps(content)), "'ph'")
