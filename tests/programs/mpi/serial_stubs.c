/* A one-process stand-in for MPI, as some packages ship, with handles of its own kind. */
int MPI_Init(const int* count, char*** words) { return count == 0 && words == 0 ? 0 : 1; }

int MPI_Barrier(long communicator) { return (int)communicator + 1; }

int run(void) { return MPI_Init(0, 0) + MPI_Barrier(41); }
