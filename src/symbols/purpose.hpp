#pragma once

#include <cstdint>
#include <string_view>

namespace culprit::symbols {

enum class Purpose : std::uint8_t {
  program,
  runtime,  ///< Of a language, or a threading or MPI library.
  openmp,
  ours,
  shim,  ///< Ours, for one MPI.
};

/// What a module is for, by its file name.
Purpose purpose_of(std::string_view path);

}  // namespace culprit::symbols
