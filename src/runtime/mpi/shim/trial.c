// The MPI program with which 'culprit doctor --build-mpi' gets to know a library, and then tries its shim.
//   trial describe FILE   writes the library's path, a line break and its version, without starting MPI
//   trial run [SHIM]      sends itself a message on each of two communicators, and fails unless SHIM was loaded

#ifndef _GNU_SOURCE
#define _GNU_SOURCE 1
#endif
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#if MPI_VERSION < 3
#error "Culprit needs version 3 of the MPI standard, or a later one."
#endif

/// The path is empty if MPI is linked statically.
static int describe(const char* path) {
  static char version[MPI_MAX_LIBRARY_VERSION_STRING + 1];
  int length = 0;
  PMPI_Get_library_version(version, &length);
  void* function = dlsym(RTLD_NEXT, "PMPI_Get_library_version");
  Dl_info library;
  const int is_shared = function != NULL && dladdr(function, &library) != 0;
  FILE* file = fopen(path, "w");
  return file == NULL || fprintf(file, "%s\n%s", is_shared ? library.dli_fname : "", version) < 0 || fclose(file) != 0;
}

static int is_delivered(MPI_Comm communicator, int sent) {
  int rank = 0;
  int received = 0;
  MPI_Request request;
  MPI_Status status;
  MPI_Comm_rank(communicator, &rank);
  MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, communicator, &request);
  MPI_Send(&sent, 1, MPI_INT, rank, sent, communicator);
  MPI_Wait(&request, &status);
  MPI_Barrier(communicator);
  return received == sent && status.MPI_TAG == sent;
}

static int run(const char* shim) {
  MPI_Comm copy;
  MPI_Init(NULL, NULL);
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  const int is_right = is_delivered(MPI_COMM_WORLD, 7) && is_delivered(copy, 8);
  MPI_Comm_free(&copy);
  MPI_Finalize();
  if (!is_right) puts("A message arrived changed.");
  const int is_used = shim == NULL || dlopen(shim, RTLD_NOW | RTLD_NOLOAD) != NULL;
  if (!is_used) puts(dlopen(shim, RTLD_NOW) == NULL ? dlerror() : "The runtime did not choose the shim.");
  return !is_right || !is_used;
}

int main(int count, char** words) {
  alarm(60);  // Outside a job, some MPIs wait for a launcher for ever.
  if (count == 3 && strcmp(words[1], "describe") == 0) return describe(words[2]);
  return run(count == 3 ? words[2] : NULL);
}
