#pragma once

#include <string>
#include <vector>

#include "report/json.hpp"

namespace culprit::cli {

/// Builds the shim, and the module for --distributed, for the MPI of that compiler. It tries each, and keeps it where
/// later runs look. Throws an Error, and changes nothing, if there is no working shim to keep.
std::vector<report::Check> build_mpi(const std::string& compiler);

}  // namespace culprit::cli
