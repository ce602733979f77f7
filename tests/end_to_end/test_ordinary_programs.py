"""Programs that we did not write give an ordinary user the same output, status and files with Culprit as without it."""

import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from support import BUILD, SAMPLERS, Case

NOBODY = 65534
PYTHON = "/usr/bin/python3"

INPUTS = {
    "words.txt": "".join(f"{n * 7919 % 1009} word{n % 37} {n}\n" for n in range(20000)),
    "other.txt": "".join(f"{n * 7919 % 1009} word{n % 41} {n}\n" for n in range(50)),
    "data.json": '{"a": [3, 1, 2], "b": {"c": "d"}}',
    "tree/deep/leaf.txt": "leaf\n",
    "hello.c": '#include <stdio.h>\nint main(void) { return puts("hello") < 0; }\n',
    "hello.cpp": "template <int n> constexpr int f = n * f<n - 1>;\n"
    "template <> constexpr int f<0> = 1;\nint x = f<5>;\n",
    "hello.f90": "program p\n  integer :: i, s = 0\n  !$omp parallel do reduction(+:s)\n"
    "  do i = 1, 100\n    s = s + i\n  end do\n  print *, s\nend program\n",
    "Makefile": "all: a b\n\t@cat a b\na b:\n\t@echo $@ >$@\n",
    "build.ninja": "rule copy\n  command = cp $in $out\nbuild copied: copy other.txt\n",
    "script.cmake": 'string(SHA256 sum "text")\nmessage(STATUS ${sum})\n',
    "Sum.java": "class Sum { public static void main(String[] words) {"
    " System.out.println(java.util.stream.LongStream.range(0, 1000000).parallel().sum()); } }",
    "workers.js": "const threads = require('worker_threads');\nif (threads.isMainThread)"
    " new threads.Worker(__filename).on('message', console.log);\nelse threads.parentPort.postMessage(6 * 7);\n",
    "matrix.py": "import numpy\na = numpy.arange(90000.0).reshape(300, 300) % 7\nprint((a @ a).sum())\n",
    "pools.py": "import concurrent.futures as f, sqlite3\n"
    "with f.ProcessPoolExecutor(2) as p, f.ThreadPoolExecutor(2) as t:\n"
    "    print(sum(p.map(abs, range(99))), sum(t.map(abs, range(99))))\n"
    "print(sqlite3.connect('db').execute('select 6 * 7').fetchall())\n",
    "foreign.py": "import asyncio, ctypes\nlibc = ctypes.CDLL(None)\nprint(hasattr(libc, 'MPI_Init'), libc.usleep(1))\n"
    "print(asyncio.run(asyncio.sleep(0.01, 'woken')))\n",
}

# Each is run as it stands, with no shell around it.
COMMANDS = f"""
awk '{{ sum += $1 }} END {{ print sum }}' words.txt
b2sum words.txt
base64 other.txt
bash -c 'trap "echo trapped" USR1; kill -USR1 $$; (exit 3) & wait $!'
bash -c 'ulimit -v 100000; sort -n words.txt | tail -n 1'
bzip2 -k words.txt
cat words.txt missing.txt
cc -O2 hello.c -o hello
c++ -S hello.cpp
clang-14 -O2 -S hello.c
cmake -P script.cmake
cmp words.txt other.txt
cp -r tree copied
cut -d ' ' -f 2 words.txt
dd if=words.txt of=part bs=1k count=9 status=none
diff other.txt words.txt
du -a --apparent-size tree
env -i sh -c 'echo cleared'
expand other.txt
factor 600851475143
false
file hello.c data.json
find . -type f
fish --no-config -c 'math 6 x 7'
flock other.txt echo locked
gdb -nx -batch -ex 'print 6 * 7'
git diff --no-index --stat other.txt words.txt
go version
gofmt -l tree
grep -rc word1 .
groff -Tascii other.txt
gzip -nk words.txt
head -n 3 words.txt
iconv -t utf-16 other.txt -o wide.txt
java -Xshare:auto -XX:TieredStopAtLevel=1 Sum.java
join other.txt other.txt --nocheck-order
jq -S . data.json
ls -AR
lua5.4 -e 'print(6 * 7)'
m4 other.txt
make -j2
nice timeout 0.05 sleep 60
ninja
nm -D --defined-only /bin/sh
node workers.js
od -c other.txt
perl -Mthreads -e 'print threads->create(sub {{ 42 }})->join'
pigz -nk -p 2 -b 32 words.txt
{PYTHON} matrix.py
{PYTHON} pools.py
{PYTHON} foreign.py
redis-server --version
rsync -r tree/ synced
ruby -e 'puts 2.times.map {{ |n| Thread.new {{ n + 1 }} }}.sum(&:value)'
sed -i s/word/text/ words.txt
sh -c 'kill -SEGV $$'
sh -c 'echo 2^200 | bc'
sh -c 'find tree | cpio -o --quiet | cpio -t --quiet'
sh -c 'gfortran -fopenmp hello.f90 -o sum && ./sum'
sh -c 'git init -q . && git add -A && git ls-files && rm -rf .git'
sh -c 'seq 100000 | xargs -P 2 -n 20000 true; yes | head -n 2'
sh -c 'zip -qr ../x.zip . && unzip -Z1 ../x.zip | sort && rm ../x.zip'
sha256sum words.txt
sort -n --parallel=2 words.txt
split -l 9000 words.txt
sqlite3 :memory: 'create table t(n); insert into t values (1), (2); select sum(n) from t'
tac other.txt
tar -cvf ../x.tar --sort=name .
tclsh /dev/null
uniq -c -f 2 other.txt
wc words.txt
xz -k -T2 --block-size=65536 words.txt
zsh -fc 'print $((6 * 7))'
zstd -q -T2 words.txt
""".strip().splitlines()

ALLOCATORS = ("libjemalloc.so.2", "libtcmalloc_minimal.so.4")


class OrdinaryPrograms(Case):
    @classmethod
    def setUpClass(cls):
        """The build may be in a folder that only its owner can enter."""
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        prefix = Path(folder.name)
        prefix.chmod(0o755)
        (prefix / "bin").mkdir()
        cls.program = shutil.copy(BUILD / "bin" / "culprit", prefix / "bin")
        for part in ("lib", "share"):
            shutil.copytree(BUILD / part / "culprit", prefix / part / "culprit")

    def setUp(self):
        super().setUp()
        self.user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "LC_ALL": "C"}

    def outcome(self, *command):
        """In a fresh folder: its status, output and messages, and the files that are there afterwards."""
        place = self.folder / "work"
        shutil.rmtree(place, ignore_errors=True)
        for name, text in INPUTS.items():
            self.write(f"work/{name}", text)
        for path in [self.folder, *self.folder.rglob("*")] if self.user else []:
            os.chown(path, NOBODY, NOBODY)
        done = self.run_program(*command, cwd=place, stdin=subprocess.DEVNULL, **self.user)
        shutil.rmtree(place / ".culprit", ignore_errors=True)
        # Ninja's log and a compiled Fortran program hold times and temporary names.
        files = {
            str(path): path.read_bytes()
            for path in place.rglob("*")
            if path.is_file() and path.name not in (".ninja_log", "sum")
        }
        return done.returncode if done.returncode >= 0 else 128 - done.returncode, done.stdout, done.stderr, files

    def assert_unchanged(self, command):
        status, output, messages, files = self.outcome(*command)
        self.assertNotIn(status, (126, 127), messages)
        for sampler in SAMPLERS:
            measured = self.outcome(self.program, "diagnose", "--sampler", sampler, "--", *command)
            self.assertEqual(measured[:2], (status, output), measured[2])
            self.assertTrue(measured[2].startswith(messages), measured[2])
            self.assertRegex(measured[2], " took | was recorded for ")
            self.assertTrue(measured[3] == files, sorted(set(measured[3]) ^ set(files)) or "a file's content differs")

    def test_each_program(self):
        self.assertGreaterEqual(len({line.split()[0] for line in COMMANDS}), 60)
        for line in COMMANDS:
            with self.subTest(line):
                self.assert_unchanged(shlex.split(line))

    def test_with_another_allocator_preloaded(self):
        for allocator in ALLOCATORS:
            for line in ("sort -n --parallel=2 words.txt", f"{PYTHON} pools.py"):
                with self.subTest(allocator, line=line):
                    self.assert_unchanged(["env", f"LD_PRELOAD={allocator}", *shlex.split(line)])
