"""Names and lines come from whatever the binary has, and stay with the recording."""

import os
import shutil

from support import PROGRAMS, ROOT, Case, example, needs_two_cores, region, warnings

LINE = 5


@needs_two_cores
class Symbols(Case):
    def assert_inlined_site(self, result):
        cause = self.assert_first(result, "load_imbalance", "extra_work")["cause"]
        self.assertEqual((os.path.basename(cause["file"]), cause["line"]), ("inlined.c", LINE))
        self.assertEqual(cause["stack"], ["extra_work", "worker"])
        self.assertIn("COMPUTE(200000)", cause["source"])

    def test_kinds_of_debug_information(self):
        variants = [
            "-gdwarf-4",
            "-gdwarf-5",
            "-gz",
            "-gsplit-dwarf",
            "-gdwarf-4 -gsplit-dwarf",
            "-fno-pie -no-pie",
            "-O0",
        ]
        for flags in variants:
            with self.subTest(flags=flags):
                self.assert_inlined_site(self.diagnose(self.compile("inlined.c", *flags.split())))

    def test_debug_link(self):
        for build_id in ("sha1", "none"):
            program = self.compile("inlined.c", f"-Wl,--build-id={build_id}")
            self.run_program("objcopy", "--only-keep-debug", program, "inlined.debug")
            self.run_program("objcopy", "--strip-all", "--add-gnu-debuglink=inlined.debug", program)
            self.assert_inlined_site(self.diagnose(program))

    def test_symbols_only(self):
        result = self.diagnose(self.compile("inlined.c", debug="-g0"))
        self.assertIsNone(self.assert_first(result, "load_imbalance", "worker")["cause"]["line"])
        self.assertIn("has function names only", warnings(result))

    def test_stripped(self):
        program = self.compile(ROOT / "examples" / "early_excess.c")
        symbols = [line.split() for line in self.run_program("nm", program).stdout.splitlines()]
        address = next(int(words[0], 16) for words in symbols if words[-1].startswith("refine_mesh"))
        self.run_program("strip", program)
        result = self.diagnose(program)
        self.assert_first(result, "load_imbalance", f"early_excess+{address:#x}")
        self.assertIn("is stripped", warnings(result))

    def test_libraries_unloaded_before_exit(self):
        for name in ("first", "other"):
            self.compile("plugin.c", "-shared", "-fPIC", f"-DKERNEL={name}_kernel", name=f"lib{name}.so")
        for result in self.unchanged(self.compile("plugin_host.c"), "./libfirst.so", "./libother.so"):
            self.assertEqual({row["function"] for row in result["critical_path"][:2]}, {"first_kernel", "other_kernel"})

    def test_one_site_across_processes(self):
        result = self.diagnose("sh", "-c", f"{example('early_excess')}; {example('early_excess')}")
        self.assertEqual(len([wait for wait in result["waits"] if wait["kind"] == "barrier"]), 1)
        self.assertEqual(region(result, "pthread_barrier_wait")["calls"], 160)
        self.assertEqual([finding["cause"]["function"] for finding in result["findings"]], ["refine_mesh"])

    def test_rebuilt_binary_and_moved_recording(self):
        source = self.folder / "inlined.c"
        shutil.copy(PROGRAMS / "inlined.c", source)
        self.culprit("record", "-o", "run", "--", self.compile(source))
        source.write_text("\n\n" + source.read_text().replace("extra_work", "renamed"))
        self.compile(source)
        self.assert_inlined_site(self.read(shutil.move(self.folder / "run", self.folder / "else where")))

    def test_source_as_people_save_it(self):
        source = self.folder / "inlined.c"
        text = (PROGRAMS / "inlined.c").read_bytes().replace(b"200000); }", b'200000); } /* \x1b[2J \xe9 "(exit)" */')
        source.write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
        self.assert_inlined_site(self.diagnose(self.compile(source)))
        self.assertNotRegex(self.report, "[\x1b\r]")
