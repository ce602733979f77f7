#pragma once

// What the module for each MPI offers.

#include <cstdint>
#include <string>

namespace culprit::cluster {

struct Module {
  void (*start)(int* rank, int* size);
  /// Each rank gives one number for each, and gets one from each.
  void (*swap_numbers)(const std::int64_t* out, std::int64_t* in);
  /// The same for parcels. Those in `in` already have their sizes.
  void (*swap_parcels)(const std::string* out, std::string* in);
  void (*finish)();
};

inline constexpr const char* module_symbol = "culprit_exchange_module";

}  // namespace culprit::cluster
