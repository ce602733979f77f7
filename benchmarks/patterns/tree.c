/* Divide and conquer. Each cost is that of the whole problem, and a part costs its share. */

#include "members.h"

static double split_time, merge_time, leaf_time, left_share;

SEPARATE static void split_part(double size) { SPEND(split_time * size); }
SEPARATE static void merge_parts(double size) { SPEND(merge_time * size); }
SEPARATE static void solve_leaf(double size) { SPEND(leaf_time * size); }

#ifdef _OPENMP
static void solve(double size, int depth) {
  if (depth == 0) {
    solve_leaf(size);
    return;
  }
  split_part(size);
#pragma omp task
  solve(size * left_share, depth - 1);
  solve(size * (1 - left_share), depth - 1);
#pragma omp taskwait
  merge_parts(size);
}

static void run(int depth) {
#pragma omp parallel num_threads(whole_option("members", 4))
#pragma omp single
  solve(1, depth);
}
#elif defined(OVER_MPI)
static void solve(int own, double size, int depth) {
  if (depth == 0) {
    solve_leaf(size);
    return;
  }
  const int child = own + (1 << (depth - 1));
  split_part(size);
  give(own, child, (int)(size * left_share * 1e9));
  solve(own, size * (1 - left_share), depth - 1);
  take(child, own);
  merge_parts(size);
}

static void member(int own) {
  const int parent = own & (own - 1);
  solve(own, own == 0 ? 1 : take(parent, own) / 1e9,
        own == 0 ? whole_option("depth", 2) : __builtin_ctz((unsigned)own));
  if (own > 0) give(own, parent, 0);
}

static void run(int depth) { run_members(1 << depth, member); }
#else
struct part {
  double size;
  int depth;
};

static void* solve(void* argument) {
  const struct part* whole = argument;
  if (whole->depth == 0) {
    solve_leaf(whole->size);
    return NULL;
  }
  struct part left = {whole->size * left_share, whole->depth - 1};
  struct part right = {whole->size - left.size, whole->depth - 1};
  pthread_t helper;
  split_part(whole->size);
  pthread_create(&helper, NULL, solve, &left);
  solve(&right);
  pthread_join(helper, NULL);
  merge_parts(whole->size);
  return NULL;
}

static void run(int depth) { solve(&(struct part){1, depth}); }
#endif

int main(int count, char** words) {
  (void)count;
  read_options(words);
  split_time = option("split", 0);
  merge_time = option("merge", 0);
  leaf_time = option("leaves", 1000);
  left_share = option("left", 0.5);
  run(whole_option("depth", 2));
}
