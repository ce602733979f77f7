#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "symbols/symbolizer.hpp"

namespace culprit::symbols {

/// The DWARF of one file. A unit is indexed when an address first falls in it.
class DebugInfo {
 public:
  explicit DebugInfo(Elf* elf);

  [[nodiscard]] bool empty() const { return unit_ranges_.empty(); }

  /// The inlined frames at an address and then the function that holds them; empty if unknown.
  std::vector<SourceFrame> frames_at(std::uint64_t address);

  /// The path to the member `offset` bytes into the variable at `address`, such as ".queue[2].lock".
  std::string member_at(std::uint64_t address, std::uint64_t offset);

  /// As in Symbolizer.
  std::optional<Access> access(std::uint64_t address, std::string_view path);
  std::string local_at(std::uint64_t code, const StackFrame& frame, std::uint64_t address);
  std::string signature_at(std::uint64_t address);
  bool is_inlined(std::string_view function);
  std::vector<std::uint64_t> addresses_of(std::string_view file, int line);

 private:
  std::optional<Dwarf_Die> type_at(std::uint64_t address, bool spares_no_effort = false);
  bool inlines(Dwarf_Die scope, std::string_view function, int depth);

  struct Range {
    std::uint64_t end;
    Dwarf_Die die;
  };
  struct Scope {
    Dwarf_Die die;
    const void* outer;
    int lambda = 0;  ///< For a nameless class, its number in the outer scope.
    int lambdas_inside = 0;
  };
  struct Unit {
    Dwarf_Die lines;    ///< The unit in the binary, which has the line table.
    Dwarf_Die entries;  ///< The same, or its other half in a split file.
    bool indexed = false;
  };

  void index(Unit& unit);
  void index_children(Dwarf_Die parent, const void* scope, int depth);
  std::string name_of(Dwarf_Die function, int depth = 0);
  /// The function that an OpenMP construct was written in, or empty.
  std::string name_of_source(Dwarf_Die outlined, int depth);

  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_;
  std::vector<Unit> units_;
  std::map<std::uint64_t, std::pair<std::uint64_t, std::size_t>> unit_ranges_;
  std::map<std::uint64_t, Range> functions_;
  std::unordered_map<std::uint64_t, Dwarf_Die> variables_;
  std::unordered_map<const void*, Scope> scopes_;
};

/// The path to the lock, condition or word at `offset` in a value of `type`.
std::string member_path(Dwarf_Die type, std::uint64_t offset);

Access follow_path(Dwarf_Die type, std::string_view path);
std::string signature_of(Dwarf_Die function);

}  // namespace culprit::symbols
