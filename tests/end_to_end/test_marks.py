"""The public header."""

from support import Case, needs_two_cores


@needs_two_cores
class Marks(Case):
    def test_marks_need_no_linking_in_any_kind_of_executable(self):
        for flags in ([], ["-fno-pie", "-no-pie"], ["-masm=intel"]):
            with self.subTest(flags=flags):
                program = self.compile("marks.c", "-Wall", "-Wpedantic", "-Werror", *flags)
                self.assertEqual(self.run_program(program).stdout, "finished\n")
                result = self.diagnose(program)
                self.assertEqual({row["name"]: row["count"] for row in result["phases"]}, {"warm-up": 2, "solve": 2})
                self.assertEqual(
                    {row["name"]: row["count"] for row in result["states"]}, {"computing": 40, "meeting": 40}
                )
                progress = result["progress"][0]
                self.assertEqual((progress["name"], progress["count"]), ("cell", 40000))
                with self.given_the_cores():
                    self.assertEqual([finding["phase"] for finding in result["findings"][:1]], ["solve"])
                self.assertGreater(progress["fixed_per_s"], progress["per_s"])

    def test_static_program_still_links_and_runs(self):
        self.assertEqual(self.run_program(self.compile("marks.c", "-static")).stdout, "finished\n")
