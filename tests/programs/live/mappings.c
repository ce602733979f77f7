/* Maps its code, or changes it, in the way that its argument names. Then it works, and answers each line of its input
   with the number of rounds so far. */

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

enum { page = 4096, reservation = 128 << 20 };

/* The pages of the program's own code. */
static struct {
  char *begin, *end;
  long offset;
} code;
volatile long rounds;

/* It refers to nothing outside itself, so it can run anywhere. It shares no page with step. */
__attribute__((aligned(page))) SEPARATE void crunch(void) { COMPUTE(300); }
static void (*volatile task)(void) = crunch;

__attribute__((aligned(page))) SEPARATE void step(void) {
  __asm__ volatile(".globl patch_site\npatch_site: nop\nnop");
  task();
  usleep(100);
  ++rounds;
}
extern char patch_site[];

/* The kernel would restart it only at these addresses. */
void restartable(void);
__asm__(
    ".text\n.globl restartable\n.type restartable, @function\nrestartable:\n"
    "1: mov $1, %eax\nadd $2, %eax\n2: ret\n3: jmp restartable\n.size restartable, . - restartable\n"
    ".pushsection __rseq_cs, \"aw\"\n.balign 32\n.quad 0, 1b, 2b - 1b, 3b\n.popsection\n");

static int find_code(struct dl_phdr_info* module, size_t size, void* unused) {
  (void)size, (void)unused;
  for (int i = 0; i < module->dlpi_phnum; ++i) {
    const ElfW(Phdr)* part = &module->dlpi_phdr[i];
    if (part->p_type != PT_LOAD || (part->p_flags & PF_X) == 0) continue;
    code.begin = (char*)((module->dlpi_addr + part->p_vaddr) / page * page);
    code.end = (char*)((module->dlpi_addr + part->p_vaddr + part->p_memsz + page - 1) / page * page);
    code.offset = part->p_offset / page * page;
  }
  return 1;
}

static char* map(void* place, size_t size, int access, int flags, int file, long offset) {
  char* mapped = mmap(place, size, access, flags, file, offset);
  if (mapped == MAP_FAILED) exit(1);
  return mapped;
}

/* As V8 does with its built-in functions: a second mapping, in the middle of reserved address space. */
static void run_from_a_copy(void) {
  char* reserved = map(NULL, reservation, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  task = (void (*)(void))map(reserved + reservation / 2, page, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED,
                             open("/proc/self/exe", O_RDONLY), code.offset + ((char*)crunch - code.begin));
}

/* As programs do that put their code on huge pages. */
static void move_code(int sharing) {
  const size_t size = code.end - code.begin;
  char* moved = map(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
  memcpy(moved, code.begin, size);
  mprotect(moved, size, PROT_READ | PROT_EXEC);
  if (mremap(moved, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, code.begin) == MAP_FAILED) exit(1);
}

static void map_whole(const char* path, int access) {
  const int file = open(path, O_RDONLY);
  map(NULL, lseek(file, 0, SEEK_END), access, MAP_PRIVATE, file, 0);
}

static void overwrite(char* place, const char* bytes, size_t count) {
  mprotect(code.begin, code.end - code.begin, PROT_READ | PROT_WRITE | PROT_EXEC);
  memcpy(place, bytes, count);
  mprotect(code.begin, code.end - code.begin, PROT_READ | PROT_EXEC);
}

static void* work(void* unused) {
  for (;;) step();
  return unused;
}

int main(int count, char** words) {
  const char* way = count > 1 ? words[1] : "";
  Dl_info libc;
  dladdr((void*)gnu_get_libc_version, &libc);
  dl_iterate_phdr(find_code, NULL);
  if (strcmp(way, "twice") == 0) run_from_a_copy();
  if (strcmp(way, "moved") == 0) move_code(MAP_PRIVATE);
  if (strcmp(way, "shared") == 0) move_code(MAP_SHARED);
  if (strcmp(way, "data") == 0) {
    map_whole(libc.dli_fname, PROT_READ);
    map_whole("/proc/self/exe", PROT_READ | PROT_WRITE);
  }
  if (strcmp(way, "whole") == 0) map_whole("/proc/self/exe", PROT_READ | PROT_EXEC);
  if (strcmp(way, "patched") == 0) overwrite(patch_site, "\x66\x90", 2); /* One nop for two. */
  if (strcmp(way, "library") == 0) task = (void (*)(void))dlsym(dlopen(words[2], RTLD_NOW), "library_work");
  pthread_t thread;
  pthread_create(&thread, NULL, work, NULL);
  puts("ready");
  for (fflush(stdout); getchar() != EOF; fflush(stdout)) printf("%ld\n", rounds);
}
