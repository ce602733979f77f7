#pragma once

// What the module for each MPI offers. It is C, so that a site's mpicc can build it and it needs no libstdc++.

#include <stddef.h>
#include <stdint.h>

struct CulpritParcel {
  char* bytes;
  size_t size;
};

struct CulpritExchange {
  void (*start)(int* rank, int* size);
  /// Each rank gives one number for each, and gets one from each.
  void (*swap_numbers)(const int64_t* out, int64_t* in);
  /// The same for parcels. Those in `in` already have their sizes.
  void (*swap_parcels)(const struct CulpritParcel* out, const struct CulpritParcel* in);
  void (*finish)(void);
};

extern const struct CulpritExchange culprit_exchange;
