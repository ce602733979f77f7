#pragma once

// Where CPython keeps what a Python stack is made of. The runtime reads its own process by it, and an attached Culprit
// another. A `Memory` has `bool read(address, void* to, size)`, which fails where nothing is mapped.

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace culprit::wire::cpython {

/// Offsets in bytes, unless it says otherwise. 0 may be a real one.
struct Layout {
  int minor = 0;  ///< Of the version.
  bool is_free_threaded = false;
  std::uint32_t first_interpreter = 32, next_interpreter = 0, first_thread = 8;
  std::uint32_t next_thread = 8, thread_id = 176;
  std::uint32_t thread_frame = 24;  ///< In 3.11 and 3.12 it points to a holder of the frame,
  std::uint32_t held_frame = 0;     ///< which has it here.
  std::uint32_t caller = 24, code = 32, instruction = 104;
  std::uint32_t entry_mark = 0;  ///< A byte: is_entry in 3.11, and later the frame's owner.
  std::uint32_t file = 104, name = 112, line_table = 120, first_line = 40, bytecode = 0;
  std::uint32_t copy_number = 0, copies = 0;  ///< Of a thread's own copy of the bytecode. 0 if there are none.
  std::uint32_t type = 8, length = 16, bytes = 32;
  std::uint32_t text_state = 32, ascii_text = 48, other_text = 72;
  std::uint32_t kind_bit = 2;  ///< Of a string's state, where the size of its characters begins.

  std::uint64_t runtime = 0, code_type = 0, text_type = 0;  ///< Addresses.
};

namespace detail {

/// From 3.13 on, _PyRuntime begins with a table of offsets. These are the places of its entries.
struct Table {
  int minor;
  std::uint32_t next_thread, thread_id, thread_frame, caller, owner, file, bytecode, type, bytes, text_state;
  std::uint32_t copy_number, copies;
};
inline constexpr std::array<Table, 3> tables{{
    {13, 168, 192, 184, 232, 264, 280, 344, 360, 528, 544, 0, 0},
    {14, 192, 216, 208, 256, 288, 320, 384, 408, 608, 624, 304, 392},
    {15, 192, 240, 208, 320, 352, 384, 448, 472, 704, 720, 368, 456},
}};

template <class Memory>
bool read_table(Memory& memory, Layout& layout) {
  constexpr std::uint64_t cookie = 0x7970677562656478;  // "xdebugpy"
  std::array<std::uint64_t, 96> words{};
  if (!memory.read(layout.runtime, words.data(), sizeof words) || words[0] != cookie) return false;
  const auto at = [&](std::uint32_t place) { return static_cast<std::uint32_t>(words[place / 8]); };
  for (const Table& table : tables) {
    if (table.minor != layout.minor) continue;
    layout.is_free_threaded = at(16) != 0;
    layout.first_interpreter = at(40), layout.next_interpreter = at(64), layout.first_thread = at(72);
    layout.next_thread = at(table.next_thread), layout.thread_id = at(table.thread_id);
    layout.thread_frame = at(table.thread_frame);
    layout.caller = at(table.caller), layout.code = at(table.caller + 8), layout.instruction = at(table.caller + 16);
    layout.entry_mark = at(table.owner);
    layout.file = at(table.file), layout.name = at(table.file + 8), layout.line_table = at(table.file + 24);
    layout.first_line = at(table.file + 32), layout.bytecode = at(table.bytecode);
    layout.type = at(table.type), layout.bytes = at(table.bytes), layout.text_state = at(table.text_state);
    layout.length = at(table.text_state + 8), layout.ascii_text = at(table.text_state + 16);
    layout.other_text = layout.ascii_text + 16;
    if (layout.is_free_threaded && table.copies != 0)
      layout.copy_number = at(table.copy_number), layout.copies = at(table.copies), layout.kind_bit = 8;
    return true;
  }
  return false;
}

inline void use_fixed_offsets(Layout& layout) {
  if (layout.minor == 10) layout.instruction = 96;
  if (layout.minor < 11) return;
  layout.first_interpreter = 40, layout.thread_frame = 56, layout.instruction = 56;
  layout.file = 112, layout.name = 120, layout.line_table = 136;
  if (layout.minor == 11) {
    layout.first_thread = 16, layout.thread_id = 152, layout.held_frame = 8;
    layout.caller = 48, layout.entry_mark = 68, layout.first_line = 72, layout.bytecode = 184;
  } else {
    layout.first_thread = 72, layout.thread_id = 136;
    layout.caller = 8, layout.code = 0, layout.entry_mark = 70, layout.first_line = 68, layout.bytecode = 192;
    layout.ascii_text = 40, layout.other_text = 56;
  }
}

}  // namespace detail

/// The function that runs bytecode. Each of its native frames stands for one or more Python frames.
inline constexpr const char* evaluator = "_PyEval_EvalFrameDefault";

/// By a file's name, without its folder.
constexpr bool is_interpreter(std::string_view name) {
  return name.starts_with("python") || name.starts_with("libpython");
}

/// `address_of(name)` gives a symbol of one module, or 0. Nothing if that is no CPython, or one of an unknown layout.
template <class Memory, class AddressOf>
std::optional<Layout> find_layout(Memory& memory, AddressOf address_of) {
  Layout layout;
  layout.runtime = address_of("_PyRuntime");
  if (layout.runtime == 0) return std::nullopt;
  layout.code_type = address_of("PyCode_Type");
  layout.text_type = address_of("PyUnicode_Type");
  // Before 3.11, a version is known by the functions that it brought.
  if (std::uint32_t version = 0; address_of("Py_Version") != 0) {
    if (!memory.read(address_of("Py_Version"), &version, sizeof version) || version >> 24U != 3) return std::nullopt;
    layout.minor = static_cast<int>(version >> 16U & 0xFFU);
  } else if (address_of("PyConfig_Read") != 0) {
    layout.minor = address_of("Py_NewRef") != 0 ? 10 : 8;
  }
  if (layout.minor >= 13) return detail::read_table(memory, layout) ? std::optional(layout) : std::nullopt;
  // A build that traces references has larger objects.
  if (layout.minor == 0 || address_of("_Py_ForgetReference") != 0) return std::nullopt;
  detail::use_fixed_offsets(layout);
  return layout;
}

}  // namespace culprit::wire::cpython
