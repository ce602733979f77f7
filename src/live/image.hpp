#pragma once

// The executable and libraries of a program, in which users' names are looked up.

#include <algorithm>
#include <map>
#include <memory>

#include "live/process.hpp"
#include "record/loads.hpp"
#include "symbols/purpose.hpp"
#include "symbols/symbolizer.hpp"

namespace culprit::live {

/// One file, which all processes that have it share.
class Module {
 public:
  /// Null if it is no binary. `path` is what to call it.
  static std::shared_ptr<Module> open(const Path& file, const std::string& path);
  /// Null for null.
  static std::shared_ptr<Module> of(const std::shared_ptr<symbols::Binary>& binary);
  explicit Module(std::shared_ptr<symbols::Binary> binary) : binary_(std::move(binary)) {}

  [[nodiscard]] const std::shared_ptr<symbols::Binary>& shared_binary() const { return binary_; }
  [[nodiscard]] const symbols::Binary& binary() const { return *binary_; }
  [[nodiscard]] const std::string& path() const { return binary_->path(); }
  [[nodiscard]] symbols::Purpose purpose() const { return symbols::purpose_of(path()); }
  symbols::Symbolizer& symbols();
  /// The same, with debug information.
  symbols::Symbolizer& source();

 private:
  std::shared_ptr<symbols::Binary> binary_;
  std::unique_ptr<symbols::Symbolizer> symbols_, source_;
};

struct Loaded {
  std::shared_ptr<Module> module;
  std::uint64_t bias = 0;

  bool operator==(const Loaded&) const = default;
  /// Not in a gap between its segments, where another library may lie.
  [[nodiscard]] bool holds(std::uint64_t address) const {
    return std::ranges::any_of(module->binary().segments(), [&](const symbols::Binary::Segment& segment) {
      return address - bias - segment.address < segment.memory_bytes;
    });
  }
};

/// A function or variable.
struct Definition {
  Loaded in;
  symbols::Extent extent;  ///< Before relocation.
  std::string symbol;

  [[nodiscard]] std::uint64_t address() const { return in.bias + extent.address; }
  /// A compiler's copy or part of a function, which may take its arguments in another way.
  [[nodiscard]] bool is_clone() const { return symbol.find('.') < symbol.find('@'); }
};

/// A name that the program does not have, or not yet.
struct Unknown : Error {
  using Error::Error;
};

class Image {
 public:
  /// The files that a command would load at its start, with no addresses. Nothing if it might load or run others.
  static std::optional<Image> of_command(const std::vector<std::string>& command);

  /// Reads what the process has loaded. True if that has changed.
  bool refresh(const Process& process);
  /// Whether the loader has done its work, so that what is written now is not overwritten.
  [[nodiscard]] bool is_relocated() const { return is_relocated_; }
  void add(const Loaded& loaded) { modules_.push_back(loaded); }

  /// The executable comes first.
  [[nodiscard]] const std::vector<Loaded>& modules() const { return modules_; }
  [[nodiscard]] std::string name() const;
  [[nodiscard]] const Loaded* module_at(std::uint64_t address) const;

  /// Whether the process has also mapped that function's code elsewhere, to run it from there.
  [[nodiscard]] bool is_copied(const Definition& function) const;

  [[nodiscard]] std::vector<Definition> functions(std::string_view name) const { return find(name, true); }
  [[nodiscard]] std::vector<Definition> variables(std::string_view name) const { return find(name, false); }
  [[nodiscard]] std::optional<Definition> function_at(std::uint64_t address) const;
  [[nodiscard]] bool inlines(std::string_view function) const;
  /// The variable there, or the address in hexadecimal.
  [[nodiscard]] std::string name_data(std::uint64_t address) const;

  /// Throws Unknown. `kind` is "function" or "variable".
  [[noreturn]] void miss(std::string_view kind, std::string_view name) const;

 private:
  [[nodiscard]] std::vector<Definition> find(std::string_view name, bool are_functions) const;

  std::vector<Loaded> modules_;
  std::vector<record::Placement> copies_;
  std::vector<Area> files_;
  bool is_relocated_ = false;
};

}  // namespace culprit::live
