#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "symbols/loops.hpp"
#include "symbols/purpose.hpp"
#include "symbols/unwinder.hpp"
#include "wire/managed.hpp"
#include "wire/sealed.hpp"

namespace culprit::record {

struct Module {
  std::uint32_t id;
  std::shared_ptr<symbols::Binary> binary;  ///< Null if the file is gone or has changed.
  symbols::Purpose purpose = symbols::Purpose::program;
  std::unique_ptr<symbols::Unwinder> unwinder;
  std::unordered_map<std::uint64_t, std::optional<symbols::Loop>> loops;
  bool is_managed = false;
};

/// The binaries of one recording.
class Modules {
 public:
  /// Takes over the modules of an earlier part of the recording, using only files that have not changed since.
  void restore(const std::vector<wire::ModuleRow>& rows);

  /// The module for the file now at `path`, or null if it is no binary. A new one is added to `rows`.
  Module* open(const std::string& path, wire::Rows& rows);

  /// The same for a binary that is open already.
  Module* adopt(const std::shared_ptr<symbols::Binary>& binary, wire::Rows& rows);

  /// The module that stands for a language's managed frames.
  Module& of_language(wire::Language language, wire::Rows& rows);

  Module* find(std::uint32_t id) { return id >= 1 && id <= modules_.size() ? &modules_[id - 1] : nullptr; }

 private:
  Module& add(std::shared_ptr<symbols::Binary> binary);

  std::deque<Module> modules_;
  std::map<symbols::Binary::FileKey, Module*> by_file_;
  std::map<std::string, Module*> languages_;
};

}  // namespace culprit::record
