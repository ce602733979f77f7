/* Each element is broadcast with a datatype of its own. Making and freeing one waits for no rank. */

#include <mpi.h>

#include "work.h"

SEPARATE static void share_element(double* element) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_vector(1, 1, 1, MPI_DOUBLE, &type);
  MPI_Type_commit(&type);
  MPI_Bcast(element, 1, type, 0, MPI_COMM_WORLD);
  MPI_Type_free(&type);
}

int main(int count, char** arguments) {
  MPI_Init(&count, &arguments);
  double element = 0;
  for (int step = 0; step < 1500000; ++step) share_element(&element);
  MPI_Finalize();
}
