/* Ways of passing messages that are easily taken for another pattern, or for one at all. */

#include <string.h>

#include "mpi/job.h"

static int rank, size;

static void give(int to) { MPI_Send(&rank, 1, MPI_INT, to, 0, MPI_COMM_WORLD); }
static void take(int from) { MPI_Recv(&(int){0}, 1, MPI_INT, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }

/* A chain, which is also a tree, with work while the messages travel. */
static void halo(void) {
  for (int step = 0; step < 20; ++step) {
    MPI_Request requests[4];
    int values[2];
    int count = 0;
    for (int side = 0; side < 2; ++side) {
      const int other = rank + 2 * side - 1;
      if (other < 0 || other == size) continue;
      MPI_Irecv(&values[side], 1, MPI_INT, other, 0, MPI_COMM_WORLD, &requests[count++]);
      MPI_Isend(&rank, 1, MPI_INT, other, 0, MPI_COMM_WORLD, &requests[count++]);
    }
    OCCUPY(2000);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    OCCUPY(rank == 1 ? 8000 : 4000);
  }
}

/* Positions go one way and forces come back, as in molecular dynamics. */
static void ghosts(void) {
  for (int step = 1; step <= 40; ++step) {
    rank == 0 ? give(1) : take(0);
    OCCUPY(rank == 0 ? 6000 : 2000);
    rank == 0 ? take(1) : give(0);
    if (step % 8 == 0) MPI_Allreduce(MPI_IN_PLACE, &(int){0}, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  }
}

static void rounds(void) {
  for (int round = 0; round < 10; ++round) {
    for (int worker = 1; rank == 0 && worker < size; ++worker) {
      OCCUPY(2000);
      give(worker);
    }
    for (int worker = 1; rank == 0 && worker < size; ++worker) take(MPI_ANY_SOURCE);
    if (rank == 0) continue;
    take(0);
    OCCUPY(15000);
    give(0);
  }
}

static void token(void) {
  for (int lap = 0; lap < 15; ++lap) {
    if (rank > 0 || lap > 0) take((rank + size - 1) % size);
    OCCUPY(2000);
    if (rank < size - 1 || lap < 14) give((rank + 1) % size);
  }
}

static void at_random(void) {
  for (unsigned step = 0, state = 1; step < 300; ++step) {
    state = state * 1103515245U + 12345U;
    const int from = (int)(state >> 8U) % size;
    const int to = (int)(state >> 20U) % size;
    if (from != to && rank == from) OCCUPY(1000);
    if (from != to && rank == from) give(to);
    if (from != to && rank == to) take(from);
  }
}

static void reduce(void) {
  OCCUPY(50000);
  for (int reach = 1; reach < size; reach *= 2) {
    if (rank & reach) {
      give(rank - reach);
      return;
    }
    take(rank + reach);
    OCCUPY(20000 * reach);
  }
}

static void fan(void) {
  for (int item = 0; item < 20 * (size - 2); ++item) {
    const int middle = 1 + item % (size - 2);
    if (rank == middle || rank == size - 1) take(rank == middle ? 0 : middle);
    if (rank == 0 || rank == middle || rank == size - 1) OCCUPY(rank == middle ? 6000 : 2000);
    if (rank == 0 || rank == middle) give(rank == 0 ? middle : size - 1);
  }
}

/* Sweeps from each corner of a grid of two rows. */
static void octants(void) {
  const int columns = size / 2;
  for (int block = 0; block < 40; ++block) {
    const int down = block / 5 % 2 ? -1 : 1;
    const int right = block / 10 % 2 ? -1 : 1;
    const int is_first_row = (rank < columns) == (down > 0);
    const int before = rank % columns - right;
    const int after = rank % columns + right;
    if (!is_first_row) take(rank - down * columns);
    if (before >= 0 && before < columns) take(rank - right);
    OCCUPY(3000);
    if (is_first_row) give(rank + down * columns);
    if (after >= 0 && after < columns) give(rank + right);
  }
}

int main(int count, char** words) {
  static const struct {
    const char* name;
    void (*run)(void);
  } shapes[] = {{"halo", halo},     {"rounds", rounds}, {"token", token},     {"random", at_random},
                {"reduce", reduce}, {"fan", fan},       {"octants", octants}, {"ghosts", ghosts}};
  rank = start_job();
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Bcast(&(int){0}, 1, MPI_INT, 0, MPI_COMM_WORLD);
  for (size_t i = 0; count > 1 && i < sizeof shapes / sizeof *shapes; ++i) {
    if (strcmp(words[1], shapes[i].name) == 0) shapes[i].run();
  }
  MPI_Finalize();
}
