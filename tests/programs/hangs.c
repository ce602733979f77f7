/* Hangs in the way that its argument names, or only looks as if it did. It prints its process id once it has started.
 */
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "work.h"

static pthread_mutex_t stock = PTHREAD_MUTEX_INITIALIZER, orders = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t catalogue = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t has_news = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t both_ready, roll_call;
static sem_t stop;

static pthread_t start(void* (*routine)(void*)) {
  pthread_t thread;
  pthread_create(&thread, NULL, routine, NULL);
  return thread;
}

static void run_pair(void* (*one)(void*), void* (*other)(void*)) {
  const pthread_t first = start(one), second = start(other);
  pthread_join(first, NULL);
  pthread_join(second, NULL);
}

SEPARATE static void* restock(void* unused) {
  pthread_mutex_lock(&stock);
  pthread_barrier_wait(&both_ready);
  pthread_mutex_lock(&orders);
  return unused;
}

SEPARATE static void* ship(void* unused) {
  pthread_mutex_lock(&orders);
  pthread_barrier_wait(&both_ready);
  pthread_mutex_lock(&stock);
  return unused;
}

/* These two take their locks so often that most takings are not recorded, until they meet. */
static void* take_often(pthread_mutex_t* first, pthread_mutex_t* second, int is_careless) {
  for (long round = 0;; ++round) {
    const int swaps = is_careless && round > 200000;
    pthread_mutex_lock(swaps ? second : first);
    if (swaps) usleep(100);
    pthread_mutex_lock(swaps ? first : second);
    pthread_mutex_unlock(first);
    pthread_mutex_unlock(second);
  }
}
static void* careful(void* unused) { return take_often(&stock, &orders, unused != NULL); }
static void* careless(void* unused) { return take_often(&stock, &orders, unused == NULL); }

SEPARATE static void* browse(void* unused) {
  pthread_rwlock_rdlock(&catalogue);
  pthread_barrier_wait(&both_ready);
  pthread_mutex_lock(&stock);
  return unused;
}

SEPARATE static void* reprice(void* unused) {
  pthread_mutex_lock(&stock);
  pthread_barrier_wait(&both_ready);
  pthread_rwlock_wrlock(&catalogue);
  return unused;
}

SEPARATE static void* take_stock(void* unused) {
  pthread_mutex_lock(&stock);
  return unused;
}

static void* announce(void* unused) {
  pthread_cond_signal(&has_news);
  return unused;
}

SEPARATE static void* await_news(void* unused) {
  pthread_mutex_lock(&orders);
  for (;;) pthread_cond_wait(&has_news, &orders);
  return unused;
}

SEPARATE static void* attend(void* unused) {
  pthread_barrier_wait(&roll_call);
  return unused;
}

static void* tick(void* unused) {
  for (;;) usleep(10000);
  return unused;
}

static void* hold_and_sleep(void* unused) {
  pthread_mutex_lock(&stock);
  pthread_barrier_wait(&both_ready);
  sleep(100);
  return unused;
}

static void say_goodbye(int number) { _exit(write(2, "stopped\n", 8) > 0 ? number : 1); }
static void post_stop(int number) { (void)number, sem_post(&stop); }

static void locks(void) { run_pair(restock, ship); }
static void hot_locks(void) { run_pair(careful, careless); }
static void read_write(void) { run_pair(browse, reprice); }
static void self(void) { take_stock(take_stock(NULL)); }
static void self_with_handler(void) { signal(SIGTERM, say_goodbye), self(); }
static void holder_ended(void) { pthread_join(start(take_stock), NULL), take_stock(NULL); }
static void join_with_lock(void) { take_stock(NULL), pthread_join(start(take_stock), NULL); }
static void lost_wake_up(void) { pthread_join(start(announce), NULL), await_news(NULL); }
static void lost_wake_up_beside_ticks(void) { start(tick), lost_wake_up(); }
static void short_barrier(void) { run_pair(attend, attend); }
static void beside_ticks(void) { start(restock), start(ship), tick(NULL); }

static void forked_with_lock(void) {
  start(hold_and_sleep);
  pthread_barrier_wait(&both_ready);
  if (fork() == 0) alarm(90), take_stock(NULL);
  wait(NULL);
}

static void idle_processes(void) {
  sem_t* jobs = mmap(NULL, sizeof *jobs, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  sem_init(jobs, 1, 0);
  if (fork() == 0) alarm(90), sem_wait(jobs);
  pause();
}

static void idle_pool(void) { start(await_news), start(await_news), pause(); }
static void sleeper(void) { sleep(100); }
static void slow_holder(void) { start(hold_and_sleep), pthread_barrier_wait(&both_ready), take_stock(NULL); }
static void until_signal(void) { signal(SIGTERM, post_stop), sem_wait(&stop); }

static void timed_condition(void) {
  const struct timespec until = {.tv_sec = time(NULL) + 100};
  pthread_mutex_lock(&orders);
  pthread_cond_timedwait(&has_news, &orders, &until);
}

static void timed_futex(void) {
  static int word;
  const struct timespec patience = {.tv_sec = 100};
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &patience);
}

static void daemons(void) {
  take_stock(NULL);
  start(await_news), start(take_stock), start(attend);
  for (int i = 0; i < 50; ++i) usleep(10000);
}

#define WAY(name) {#name, name}

int main(int count, char** words) {
  static const struct {
    const char* name;
    void (*run)(void);
  } ways[] = {WAY(locks),          WAY(hot_locks),         WAY(read_write),
              WAY(self),           WAY(self_with_handler), WAY(holder_ended),
              WAY(join_with_lock), WAY(lost_wake_up),      WAY(lost_wake_up_beside_ticks),
              WAY(short_barrier),  WAY(beside_ticks),      WAY(forked_with_lock),
              WAY(idle_pool),      WAY(sleeper),           WAY(slow_holder),
              WAY(until_signal),   WAY(timed_condition),   WAY(timed_futex),
              WAY(daemons),        WAY(idle_processes)};
  pthread_barrier_init(&both_ready, NULL, 2);
  pthread_barrier_init(&roll_call, NULL, 3);
  sem_init(&stop, 0, 0);
  alarm(90);
  dprintf(1, "%d\n", getpid());
  for (size_t i = 0; i < sizeof ways / sizeof *ways; ++i) {
    if (count > 1 && strcmp(words[1], ways[i].name) == 0) return ways[i].run(), 0;
  }
  return 2;
}
