/* Sweeps across a grid of members. With groups=N, a master hands whole sweeps to N such grids. */

#include "members.h"

static int rows, columns, blocks;

SEPARATE static void solve_block(int is_heavy, int piece) {
  SPEND(varied(option("block", 2), piece) * (is_heavy ? option("factor", 1) : 1));
}

#ifdef _OPENMP
static void run(void) {
  static char tiles[129][129];
  (void)tiles;
#pragma omp parallel num_threads(whole_option("members", 4))
#pragma omp single
  for (int i = 1; i <= blocks; ++i) {
    for (int j = 1; j <= blocks; ++j) {
#pragma omp task depend(in : tiles[i - 1][j], tiles[i][j - 1]) depend(out : tiles[i][j]) firstprivate(i, j)
      solve_block(i == j, i * blocks + j);
    }
  }
}
#else
/* With lockstep=1, a member goes on only when its neighbours have finished with what it sent. */
static void sweep(int first, int own) {
  const int row = (own - first) / columns;
  const int column = (own - first) % columns;
  const int turn = whole_option("turn", blocks);
  const int lockstep = whole_option("lockstep", 0);
  const int before[] = {row > 0 ? own - columns : -1, column > 0 ? own - 1 : -1};
  const int after[] = {row < rows - 1 ? own + columns : -1, column < columns - 1 ? own + 1 : -1};
  for (int block = 0; block < blocks; ++block) {
    const int* upstream = block / turn % 2 ? after : before;
    const int* downstream = block / turn % 2 ? before : after;
    for (int i = 0; i < 2; ++i) {
      if (upstream[i] >= 0) take(upstream[i], own);
    }
    solve_block(own - first == whole_option("heavy", -1), block * most_members + own);
    for (int i = 0; i < 2; ++i) {
      if (lockstep && upstream[i] >= 0) give(own, upstream[i], block);
      if (downstream[i] >= 0) give(own, downstream[i], block);
    }
    for (int i = 0; i < 2; ++i) {
      if (lockstep && downstream[i] >= 0) take(downstream[i], own);
    }
  }
}

/* A group's first member gets each task, and its last reports that it is done. */
static void member(int own) {
  const int groups = whole_option("groups", 0);
  const int size = rows * columns;
  const int rounds = whole_option("rounds", 1);
  if (groups == 0) {
    sweep(0, own);
  } else if (own == 0) {
    SPEND(option("head", 0));
    for (int task = 0, given[most_members] = {0}; task < (rounds + 1) * groups; ++task) {
      const int first = task < groups ? 1 + task * size : take(anyone, 0);
      if (given[first]++ < rounds) give(0, first, task);
    }
  }
  for (int round = 0, first = own - (own - 1) % size; groups > 0 && own > 0 && round < rounds; ++round) {
    if (own == first) take(0, own);
    sweep(first, own);
    if (own == first + size - 1) give(anyone, 0, first);
  }
}

static void run(void) { run_members(whole_option("members", 4), member); }
#endif

int main(int count, char** words) {
  (void)count;
  read_options(words);
  rows = whole_option("rows", 2);
  columns = whole_option("columns", 2);
  blocks = whole_option("blocks", 100);
  run();
}
