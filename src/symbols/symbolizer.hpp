#pragma once

// From addresses to names. A Binary (binary.hpp) is one ELF file, and DebugInfo (debug_info.hpp) its DWARF. An Unwinder
// (unwinder.hpp) walks a copied stack, and a Symbolizer (here) names its frames and variables. known.hpp says what the
// functions of runtimes are for, and operands.hpp and loops.hpp read machine code.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "symbols/binary.hpp"
#include "symbols/types.hpp"

namespace culprit::symbols {

struct SourceFrame {
  std::string function;
  std::string file;  ///< Empty, with line 0, if unknown.
  int line = 0;
  int column = 0;
};

/// Follows a name that is only a guess at which function an OpenMP construct is in, and is followed by its address.
inline constexpr std::string_view guess_mark = " +0x";

inline std::string without_guess(const std::string& name) { return name.substr(0, name.find(guess_mark)); }

struct StackFrame {
  std::uint64_t stack_pointer = 0;
  std::uint64_t frame_pointer = 0;
  std::uint64_t end = 0;  ///< The caller's stack pointer.
};

class DebugInfo;

/// Names the addresses of one binary: from debug information, else symbols, else as "module+offset".
class Symbolizer {
 public:
  /// Without `with_lines` it leaves the debug information unread, which saves a tenth of a second on libc.
  Symbolizer(std::shared_ptr<Binary> binary, bool with_lines);
  ~Symbolizer();
  Symbolizer(const Symbolizer&) = delete;
  Symbolizer& operator=(const Symbolizer&) = delete;

  /// Innermost first, and never empty.
  std::vector<SourceFrame> frames_at(std::uint64_t address);

  /// The variable at an address, such as "queue.lock", or empty.
  std::string variable_at(std::uint64_t address);
  /// The same for a local variable of the function that is at `code`, in a frame with these registers.
  std::string local_at(std::uint64_t code, const StackFrame& frame, std::uint64_t address);

  struct Symbol {
    std::uint64_t begin, end;
    int rank;  ///< Among aliases, the lowest is the name that users know.
    const char* name;
  };
  /// The functions, or else the variables, that have this name as their author wrote it. Clones have the same.
  [[nodiscard]] std::vector<Symbol> named(std::string_view name, bool are_functions) const;
  /// Null if no function is there.
  [[nodiscard]] const Symbol* function_around(std::uint64_t address) const { return find(functions_, address); }

  /// The part of the variable at `address` that a path such as ".limits[2]" names, if the variable's type is known.
  /// Throws an Error with a bare cause if there is no such part, or it is no number or pointer.
  std::optional<Access> access(std::uint64_t address, std::string_view path);
  /// How the function that starts there is called, such as "float64 (pointer, int32)". Empty if unknown.
  std::string signature_at(std::uint64_t address);
  /// Whether the function is inlined in another. In a huge program, not every unit is searched.
  bool is_inlined(std::string_view function);
  /// Where a source line's code is. The file's folders may be left out.
  std::vector<std::uint64_t> addresses_of(std::string_view file, int line);

 private:
  void read_symbols(Elf* elf);
  static const Symbol* find(const std::vector<Symbol>& symbols, std::uint64_t address);
  std::string function_at(std::uint64_t address);

  std::shared_ptr<Binary> binary_;
  std::shared_ptr<Binary> debug_file_;
  ElfHandle elf_;
  ElfHandle debug_elf_;
  std::unique_ptr<DebugInfo> debug_;
  std::vector<Symbol> functions_;
  std::vector<Symbol> variables_;
  std::vector<std::uint64_t> function_starts_;
};

/// The name of an address for which nothing better is known.
std::string offset_name(std::string_view path, std::uint64_t address);

}  // namespace culprit::symbols
