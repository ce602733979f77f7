// The tarball's bin/culprit. It starts libexec/culprit under the system's glibc if that is new enough, and otherwise
// under the bundled one. A script would not do: a shell changes the environment, which the user's program inherits.

#define _GNU_SOURCE 1
#include <errno.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TEXT(number) #number
#define VERSION(major, minor) TEXT(major) "." TEXT(minor)

static void fail(const char* path) {
  fprintf(stderr,
          "culprit: cannot run %s: %s. Unpack the whole tarball, and link to bin/culprit rather than copy it.\n", path,
          strerror(errno));
  _exit(125);
}

static char* joined(const char* first, const char* second) {
  char* both = malloc(strlen(first) + strlen(second) + 1);
  if (both == NULL) fail(first);
  stpcpy(stpcpy(both, first), second);
  return both;
}

/// `stack` is as the kernel leaves it: the number of arguments, and then the arguments.
__attribute__((used)) void launch(long* stack) {
  const long count = stack[0];
  char** words = (char**)(stack + 1);
  static char prefix[PATH_MAX];
  if (readlink("/proc/self/exe", prefix, sizeof prefix - 1) < 0) fail("/proc/self/exe");
  for (int level = 0; level < 2 && strchr(prefix, '/') != NULL; ++level) *strrchr(prefix, '/') = '\0';
  char* program = joined(prefix, "/libexec/culprit");
  if (getenv("CULPRIT_BUNDLED_GLIBC") == NULL &&
      strverscmp(gnu_get_libc_version(), VERSION(__GLIBC__, __GLIBC_MINOR__)) >= 0) {
    execv(program, words);
    fail(program);
  }

  // The loader then is /proc/self/exe, so it has the program's name and lies as deep in the installation.
  // Its list takes the place of LD_LIBRARY_PATH, which a site's MPI may need, and $ORIGIN survives a colon in the path.
  const char* users = getenv("LD_LIBRARY_PATH");
  char* path = "$ORIGIN/../lib/culprit/glibc";
  if (users != NULL && users[0] != '\0') path = joined(joined(path, ":"), users);
  char** line = (char**)calloc(count + 5, sizeof(char*));
  if (line == NULL) fail(program);
  line[0] = joined(prefix, "/loader/culprit");
  line[1] = "--library-path";
  line[2] = path;
  line[3] = program;
  for (long i = 1; i < count; ++i) line[3 + i] = words[i];
  execv(line[0], line);
  fail(line[0]);
}

// The usual start-up code needs glibc 2.34.
__asm__(
    ".pushsection .text\n"
    ".globl _start\n"
    "_start:\n"
    "  mov %rsp, %rdi\n"
    "  and $-16, %rsp\n"
    "  call launch\n"
    ".popsection");
