"""Every command's JSON has a schema, and the check that all suites go through refuses what is wrong."""

import copy
import json
import re
import subprocess

import schemas
from jsonschema import Draft202012Validator, RefResolver
from support import ROOT, Case, example

RECORDING = str(ROOT / "tests" / "fixtures" / "recording-v2")
STATES = "time,state\n" + "".join(f"{i},{'abc'[i % 3]}\n" for i in range(30))


def published(name):
    """The schema as a user's validator reads it."""
    files = {(schemas.FOLDER / file).as_uri(): source for file, source in schemas.SOURCES.items()}
    address = (schemas.FOLDER / f"{name}.schema.json").as_uri()
    return Draft202012Validator(files[address], resolver=RefResolver(address, files[address], store=files))


class Schemas(Case):
    def test_the_files_are_schemas_with_every_field_described(self):
        for file, source in schemas.SOURCES.items():
            with self.subTest(file=file):
                Draft202012Validator.check_schema(source)
                self.assertEqual(source["$schema"], Draft202012Validator.META_SCHEMA["$id"])
                fields = [field for part in schemas.parts(source) for field in part.get("properties", {}).items()]
                bare = [
                    name for name, field in fields if not field.keys() & {"description", "$ref", "enum", "required"}
                ]
                self.assertEqual(bare, [])

    def test_every_command_fits_its_schema_which_has_room_for_later_fields(self):
        self.write("states.csv", STATES)
        self.write("times.csv", "n,time\n" + "".join(f"{n},{n * n + 3}\n" for n in range(1, 7)))
        server = ["--for", "0.3s", "--", example("buffer_pool"), "0.5"]
        commands = {
            "diagnose": ["--hypothesis", "cpu > 0", "--fail-above", "100%", RECORDING],
            "diagnose --plan": ["--", "true"],
            "explain": [],
            "record": ["--", "true"],
            "export": ["--format", "folded", "-o", "stacks", RECORDING],
            "model": ["states.csv"],
            "compare": [RECORDING, RECORDING],
            "scale": ["--from", "times.csv"],
            "watch": ["--metric", "calls_per_s(serve)", *server],
            "steer": ["--do", "set pool_pages = 64", *server],
            "doctor": [],
            "runs": [],
            "runs hypotheses": [],
            "runs retry": ["1"],
        }
        offered = re.findall(r"^  ([a-z]+) ", self.culprit("--help").stdout, re.MULTILINE)
        self.assertEqual({form.split()[0] for form in commands}, set(offered))
        self.assertEqual(commands.keys(), schemas.OUTPUTS.keys())
        for form, arguments in commands.items():
            with self.subTest(form=form):
                done = self.culprit(*form.split(), "--json", "result.json", *arguments)
                self.assertEqual(done.returncode, 0, done.stderr)
                name, later = schemas.OUTPUTS[form][0], self.result() | {"later": 1}
                published(name).validate(later)
                self.assertRaisesRegex(AssertionError, "'later' was unexpected", schemas.check, later, name)
                (self.folder / "result.json").unlink()

    def test_every_event_of_the_stream_fits(self):
        program = subprocess.Popen([example("buffer_pool"), "100"], stdout=subprocess.DEVNULL)
        self.addCleanup(program.wait)
        self.addCleanup(program.kill)
        requests = [{"command": word, "metric": "cpu"} for word in "enable read resources disable wrong quit".split()]
        lines = "".join(json.dumps(request | {"id": [7]}) + "\n" for request in requests)
        done = self.culprit("watch", "--pid", str(program.pid), "--stream", input=lines)
        events = [json.loads(line) for line in done.stdout.splitlines()]
        known = set(schemas.SOURCES["stream.schema.json"]["properties"]["event"]["enum"])
        self.assertEqual({event["event"] for event in events} | {"warning"}, known)
        for event in events:
            published("stream").validate(event)
        self.assertRaisesRegex(AssertionError, "required", schemas.check, {"event": "end", "time_s": 1}, "stream")

    def test_a_wrong_output_is_refused(self):
        right = self.read(RECORDING)
        faults = {
            "/run/wall_s": lambda result: result["run"].update(wall_s="1"),
            "/run/locations": lambda result: result["run"].update(locations=1.5),
            "/findings/0/gain_s": lambda result: result["findings"][0].update(gain_s=None),
            "/findings/0/cause: 'line'": lambda result: result["findings"][0]["cause"].pop("line"),
            "/findings/0/symptom/line": lambda result: result["findings"][0]["symptom"].update(line=0),
            "/waits/0/kind": lambda result: result["waits"][0].update(kind="nap"),
            "/schema": lambda result: result.update(schema=2),
        }
        for place, spoil in faults.items():
            with self.subTest(place=place):
                wrong = copy.deepcopy(right)
                spoil(wrong)
                self.assertFalse(published("diagnose").is_valid(wrong))
                self.assertRaisesRegex(AssertionError, place, schemas.check, wrong, "diagnose")
        right["findings"][0]["kind"] = "a_users_own"
        schemas.check(right, "diagnose")

    def test_one_wrong_row_is_found_among_many(self):
        result = self.read(RECORDING)
        result["regions"] = [result["regions"][0] | {"name": f"f{i}", "calls": i} for i in range(20_000)]
        schemas.check(result, "diagnose")
        result["regions"][12_345]["calls"] = -1
        self.assertRaisesRegex(AssertionError, "calls", schemas.check, result, "diagnose")

    def test_each_way_of_running_culprit_is_checked(self):
        wrong = json.dumps({"schema": 1, "checks": 7}, indent=2)
        impostor = self.write("culprit", f"#!/bin/sh\necho '{wrong}' | tee out.json\n")
        impostor.chmod(0o755)
        for command in ([impostor, "doctor", "--json", "-"], ["env", impostor, "doctor", "--json=out.json"]):
            (self.folder / "out.json").unlink(missing_ok=True)
            self.assertRaisesRegex(AssertionError, "doctor.schema.json refuses /checks", self.run_program, *command)

    def test_the_kinds_are_those_of_the_rules(self):
        listed = schemas.SOURCES["common.schema.json"]["$defs"]["finding_kind"]["examples"]
        rules = "".join(path.read_text() for path in (ROOT / "knowledge" / "findings").glob("*.clp"))
        self.assertEqual(set(listed), set(re.findall(r'\(kind "(\w+)"\) \(rule', rules)))
