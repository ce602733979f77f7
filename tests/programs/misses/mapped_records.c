/* Two threads map each small record of a file to take its checksum. They pay for faults, for the lock of the address
   space and for flushing each other's TLB. The fix reads the record into a buffer.
   advice: \bp?read\b */

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "team.h"
#include "work.h"

enum { record_words = 1024, records = 64, visits = 30000 };

typedef long Record[record_words];

static int archive;
static _Thread_local volatile long last_checksum;

static void take_checksum(const long* words) {
  long sum = 0;
  for (int i = 0; i < record_words; ++i) sum += words[i];
  last_checksum = sum;
}

SEPARATE static void check_mapped(off_t at) {
  const size_t bytes = sizeof(Record);
  long* words = mmap(NULL, bytes, PROT_READ, MAP_SHARED, archive, at); /* planted: page_faults in check_mapped */
  take_checksum(words);
  munmap(words, bytes); /* planted: page_faults in check_mapped */
}

SEPARATE static void check_copy(off_t at) {
  Record words;
  if (pread(archive, words, sizeof words, at) == sizeof words) take_checksum(words);
}

static void* auditor(void* unused) {
  for (int visit = 0; visit < visits; ++visit)
    (FIXED ? check_copy : check_mapped)(visit % records * (off_t)sizeof(Record));
  return unused;
}

int main(void) {
  static Record content[records];
  FILE* file = tmpfile();
  if (file == NULL) return 1;
  archive = fileno(file);
  if (write(archive, content, sizeof content) == sizeof content) run_team(2, auditor);
  return fclose(file);
}
