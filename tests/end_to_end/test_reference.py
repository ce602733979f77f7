"""The manual page and the completions, in the programs that use them."""

import os
import re
import shlex

from support import BUILD, CULPRIT, Case

SHARE = BUILD / "share"

BASH = """
source "$1"; shift
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_culprit
printf '%s\\n' "${COMPREPLY[@]}"
"""

# zsh completes only at a terminal. compadd is made to print what it would offer.
ZSH_SETUP = """
PROMPT= fpath=($FOLDER $fpath)
autoload -U compinit && compinit -u -D
compadd() {
  [[ " $* " == *" -"[OAD]" "* ]] && { builtin compadd "$@"; return }
  local -a found; builtin compadd -O found "$@"; print -rl -- $found >>offers; builtin compadd "$@"
}
offer() { BUFFER=$LINE CURSOR=$#LINE; zle complete-word; exit }
zle -N zle-line-init offer
"""
ZSH = "zmodload zsh/zpty; zpty shell zsh -d -i; while zpty -r shell line; do :; done"


class Reference(Case):
    def help(self, *command):
        return self.culprit(*command, "--help").stdout

    def commands(self):
        return re.findall(r"^  ([a-z]+)  ", self.help(), re.MULTILINE)

    def options(self, command):
        return set(re.findall(r"^  (?:-\w,)?(--[\w-]+)", self.help(command), re.MULTILINE))

    def bash(self, line):
        script = SHARE / "bash-completion/completions/culprit"
        return self.run_program("bash", "-c", BASH, "bash", script, *line.split(" ")).stdout.split()

    def zsh(self, line):
        self.write(".zshrc", ZSH_SETUP)
        offers = self.write("offers", "")
        self.environment.update(ZDOTDIR=str(self.folder), FOLDER=str(SHARE / "zsh/site-functions"), LINE=line)
        self.run_program("zsh", "-fc", ZSH)
        return offers.read_text().split()

    def fish(self, line):
        script = f"source {shlex.quote(str(SHARE / 'fish/vendor_completions.d/culprit.fish'))}; complete -C '{line}'"
        self.environment["HOME"] = str(self.folder)
        return [line.split("\t")[0] for line in self.run_program("fish", "-Nc", script).stdout.splitlines()]

    def test_completions(self):
        self.environment["PATH"] = os.path.dirname(CULPRIT) + os.pathsep + self.environment["PATH"]
        self.write("bin/simulate_all", "").chmod(0o755)
        self.environment["PATH"] += os.pathsep + str(self.folder / "bin")
        expected = {
            "culprit ": set(self.commands()),
            "culprit dia": {"diagnose"},
            "culprit diagnose --": self.options("diagnose"),
            "culprit steer --": self.options("steer"),
            "culprit doctor --b": {"--build-mpi"},
            "culprit doctor --build-mpi simulate_": {"simulate_all"},
            "culprit export --format ": {"chrome", "otf2", "folded"},
            "culprit record --sampler ": {"auto", "perf", "timer"},
            "culprit diagnose --require min": {"minimize-runs", "minimize-data"},
            "culprit runs re": {"remove", "retry"},
            "culprit diagnose --verify -- simulate_": {"simulate_all"},
        }
        self.assertEqual(len(self.commands()), 11)
        for shell in (self.bash, self.zsh, self.fish):
            for line, offers in expected.items():
                with self.subTest(shell=shell.__name__, line=line):
                    self.assertEqual(set(shell(line)), offers)

    def test_manual_page_has_every_option(self):
        done = self.run_program("groff", "-man", "-ww", "-Tascii", "-P-cbou", SHARE / "man/man1/culprit.1")
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        for command in self.commands():
            section = re.search(rf"^   {command}\n(.*?)^ {{0,3}}\S", done.stdout, re.MULTILINE | re.DOTALL)[1]
            listed = set(re.findall(r"^ {7}(?:-\w, )?(--[\w-]+)", section, re.MULTILINE))
            self.assertEqual(listed, self.options(command) - {"--help"}, command)
