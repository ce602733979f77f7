/* A parent asks its child for the next number, 30,000 times, and each answer takes two switches of context. It has no
   fix. What matters is whether Culprit knows what recording it costs.
   overhead: checked */

#include <sys/wait.h>
#include <unistd.h>

enum { questions = 30000 };

static void answer_all(int from, int to) {
  for (int number = 0; read(from, &number, sizeof number) > 0;) {
    ++number;
    if (write(to, &number, sizeof number) < 0) return;
  }
}

int main(void) {
  int asked[2];
  int answered[2];
  if (pipe(asked) != 0 || pipe(answered) != 0) return 1;
  if (fork() == 0) {
    close(asked[1]);
    answer_all(asked[0], answered[1]);
    return 0;
  }
  for (int number = 0; number < questions;) {
    if (write(asked[1], &number, sizeof number) < 0 || read(answered[0], &number, sizeof number) <= 0) return 1;
  }
  close(asked[1]);
  wait(NULL);
}
