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

/// Whether a function, or a source file, is a language's or Culprit's own although it was compiled into the program.
bool is_runtime_name(std::string_view name, bool is_rust);
bool is_runtime_file(std::string_view file);

/// Whether the module is a work-stealing scheduler, whose threads spin and yield for a while before they sleep.
bool is_scheduler(std::string_view module);

}  // namespace culprit::symbols
