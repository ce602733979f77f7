/* Analyses particles in a periodic box: the pairs at each distance, as for a radial distribution function, and how far
 * each particle is from its nearest neighbour.
 *
 *   pairs [PARTICLES]
 *
 * docs/tutorial.md finds out why it is slow, and mends it. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { bins = 100, most_particles = 100000 };
static const double cutoff = 0.45;
static double position[most_particles][3];

static double distance(const double* a, const double* b) {
  double sum = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const double apart = fabs(a[axis] - b[axis]);
    const double nearest = apart < 1 - apart ? apart : 1 - apart;
    sum += nearest * nearest;
  }
  return sqrt(sum);
}

static void count_pairs(int particles, long* histogram) {
#pragma omp parallel for reduction(+ : histogram[ : bins])
  for (int i = 0; i < particles; ++i) {
    for (int j = i + 1; j < particles; ++j) {
      const double r = distance(position[i], position[j]);
      if (r < cutoff) ++histogram[(int)(r / cutoff * bins)];
    }
  }
}

static double mean_spacing(int particles) {
  double total = 0;
  for (int i = 0; i < particles; ++i) {
    double least = 1;
    for (int j = 0; j < particles; ++j) {
      if (j != i) least = fmin(least, distance(position[i], position[j]));
    }
    total += least;
  }
  return total / particles;
}

int main(int argc, char** argv) {
  const long particles = argc > 1 ? strtol(argv[1], NULL, 10) : 8000;
  if (particles < 2 || particles > most_particles) {
    fprintf(stderr, "pairs: give from 2 to %d particles.\n", most_particles);
    return 2;
  }
  for (int i = 0; i < particles; ++i) {
    for (int axis = 0; axis < 3; ++axis) position[i][axis] = drand48();
  }
  long histogram[bins] = {0};
  count_pairs((int)particles, histogram);
  long pairs = 0;
  for (int bin = 0; bin < bins; ++bin) pairs += histogram[bin];
  printf("%ld close pairs; mean spacing %.4f\n", pairs, mean_spacing((int)particles));
}
