#pragma once

// A thread's Python frames, and their names and lines. The thread may be in the middle of changing them, so every
// object's type is checked. Nothing here allocates, and it is safe in a signal handler.

#include <algorithm>
#include <span>

#include "wire/cpython/layout.hpp"
#include "wire/managed.hpp"

namespace culprit::wire::cpython {

template <class Memory>
class Reader {
 public:
  struct Frame {
    std::uint64_t key;  ///< Equal for one instruction of one function.
    std::uint64_t name, file, line_table;
    std::int32_t first_line;
    std::int64_t offset;  ///< In the bytecode. It is negative before the first instruction.
  };

  Reader(const Layout& layout, Memory& memory) : layout_(layout), memory_(memory) {}

  /// Fills `keys` from the innermost frame outward, and returns how many there are. `visit` sees each frame.
  template <class Visit>
  std::size_t walk(std::uint64_t thread_state, std::uint32_t process, std::span<std::uint64_t> keys, Visit visit) {
    std::uint64_t at = word_at(thread_state + layout_.thread_frame);
    if (at != 0 && (layout_.minor == 11 || layout_.minor == 12)) at = word_at(at + layout_.held_frame);
    std::size_t count = 0;
    Block<frame_bytes> frame;
    for (std::size_t steps = 0; at != 0 && count < keys.size() && steps < 2 * keys.size(); ++steps) {
      if (!memory_.read(at, frame.bytes.data(), frame_size())) break;
      at = frame.word(layout_.caller);
      const std::uint8_t mark = frame.bytes[layout_.entry_mark % frame_bytes];
      // From 3.12 on, a frame of the interpreter's own stands where native code has called Python.
      if (layout_.minor >= 12 && mark >= first_native_owner) {
        if (count > 0) keys[count - 1] |= entry_frame;
        continue;
      }
      const std::optional<Frame> found = describe(frame, process);
      // Half a stack would have the wrong site.
      if (!found) return 0;
      visit(*found);
      keys[count++] = found->key | (layout_.minor < 11 || (layout_.minor == 11 && mark != 0) ? entry_frame : 0);
    }
    return count;
  }

  /// As UTF-8, cut to fit. Returns its length.
  std::size_t copy_text(std::uint64_t object, std::span<char> to) {
    Block<text_header_bytes> header;
    if (!memory_.read(object, header.bytes.data(), std::min<std::size_t>(layout_.ascii_text, text_header_bytes)) ||
        header.word(layout_.type) != layout_.text_type)
      return 0;
    const std::uint64_t state = header.word(layout_.text_state) >> layout_.kind_bit;
    const std::size_t width = state & 7U;
    const bool is_compact = (state & 8U) != 0;
    if (!is_compact || width == 0 || width > 4) return 0;
    const std::uint64_t text = object + ((state & 16U) != 0 ? layout_.ascii_text : layout_.other_text);
    Bytes source{memory_, text, text + std::min<std::uint64_t>(header.word(layout_.length), to.size()) * width};
    std::size_t length = 0;
    while (source.has_more() && length + 4 <= to.size()) {
      std::uint32_t point = 0;
      for (std::size_t i = 0; i < width; ++i) point |= source.next() << (8 * i);
      const unsigned extra = (point >= 0x80 ? 1 : 0) + (point >= 0x800 ? 1 : 0) + (point >= 0x10000 ? 1 : 0);
      to[length++] = static_cast<char>(extra == 0 ? point : 0xFF80U >> extra | point >> (6 * extra));
      for (unsigned i = extra; i-- > 0;) to[length++] = static_cast<char>(0x80U | (point >> (6 * i) & 0x3FU));
    }
    return length;
  }

  std::int32_t line_of(const Frame& frame) {
    const std::uint64_t begin = frame.line_table + layout_.bytes;
    Bytes table{memory_, begin, begin + std::min(word_at(frame.line_table + layout_.length), longest_table)};
    std::int32_t line = frame.first_line;
    for (std::int64_t end = 0; table.has_more() && end <= frame.offset;) {
      const std::uint32_t first = table.next();
      if (layout_.minor >= 11) {
        end += std::int64_t{2} * ((first & 7U) + 1);
        line += line_change(first >> 3U & 15U, table);
        continue;
      }
      // Pairs of a length and a change of line. Before 3.10 the change comes after those bytes, and not before.
      const auto change = static_cast<std::int8_t>(table.next());
      end += first;
      if (layout_.minor == 10 ? change != no_line : end <= frame.offset) line += change;
    }
    return line;
  }

 private:
  static constexpr std::size_t frame_bytes = 112;
  static constexpr std::size_t code_bytes = 240;
  static constexpr std::size_t text_header_bytes = 64;
  static constexpr std::uint64_t longest_table = 1U << 20U;
  static constexpr std::uint8_t first_native_owner = 3;
  static constexpr std::int8_t no_line = -128;

  template <std::size_t size>
  struct Block {
    std::array<std::uint8_t, size> bytes{};

    [[nodiscard]] std::uint64_t word(std::uint32_t offset) const {
      std::uint64_t value = 0;
      if (offset + sizeof value <= size) __builtin_memcpy(&value, &bytes[offset], sizeof value);
      return value;
    }
  };

  /// Reads a range in pieces.
  struct Bytes {
    Memory& memory;
    std::uint64_t at, end;
    std::array<std::uint8_t, 256> piece{};
    std::size_t used = 0, size = 0;

    bool has_more() {
      if (used < size) return true;
      used = 0;
      size = std::min<std::uint64_t>(end - at, piece.size());
      if (size > 0 && !memory.read(at, piece.data(), size)) size = 0, end = at;
      at += size;
      return size > 0;
    }
    std::uint32_t next() { return has_more() ? piece[used++] : 0; }
  };

  /// Reads the rest of an entry in the table of locations, as CPython's notes on code objects define it.
  static std::int32_t line_change(std::uint32_t form, Bytes& table) {
    constexpr std::uint32_t first_one_line_form = 10;
    constexpr std::uint32_t form_without_columns = 13;
    constexpr std::uint32_t long_form = 14;
    std::int32_t change = 0;
    if (form >= first_one_line_form && form < form_without_columns)
      change = static_cast<std::int32_t>(form - first_one_line_form);
    if (form == form_without_columns || form == long_form) {
      std::uint32_t number = 0;
      for (std::uint32_t shift = 0, part = 64; (part & 64U) != 0 && shift < 30; shift += 6)
        number |= ((part = table.next()) & 63U) << shift;
      change = ((number & 1U) != 0 ? -1 : 1) * static_cast<std::int32_t>(number >> 1U);
    }
    // Only an entry's first byte has the top bit.
    while (table.has_more() && table.piece[table.used] < 0x80) ++table.used;
    return change;
  }

  std::uint64_t word_at(std::uint64_t address) {
    std::uint64_t word = 0;
    return memory_.read(address, &word, sizeof word) ? word : 0;
  }

  /// No more than the frame has, since the next byte may be unmapped.
  [[nodiscard]] std::size_t frame_size() const {
    return std::min<std::size_t>(frame_bytes,
                                 std::max({layout_.instruction + 8, layout_.entry_mark + 1, layout_.copy_number + 4}));
  }

  std::optional<Frame> describe(const Block<frame_bytes>& frame, std::uint32_t process) {
    const std::uint64_t address = frame.word(layout_.code) & ~std::uint64_t{3};  // From 3.14 on it has tags.
    Block<code_bytes> code;
    const std::size_t size = std::min<std::size_t>(code_bytes, std::max(layout_.line_table, layout_.copies) + 8);
    if (!memory_.read(address, code.bytes.data(), size) || code.word(layout_.type) != layout_.code_type) return {};
    Frame found{.name = code.word(layout_.name),
                .file = code.word(layout_.file),
                .line_table = code.word(layout_.line_table),
                .first_line = static_cast<std::int32_t>(code.word(layout_.first_line))};
    const std::uint64_t instruction = frame.word(layout_.instruction);
    if (layout_.minor < 11) {
      found.offset = std::int64_t{static_cast<std::int32_t>(instruction)} * (layout_.minor == 10 ? 2 : 1);
    } else {
      const std::uint32_t copy = layout_.copies != 0 ? static_cast<std::uint32_t>(frame.word(layout_.copy_number)) : 0;
      const std::uint64_t start =
          copy != 0 ? word_at(code.word(layout_.copies) + std::uint64_t{8} * (copy + 1)) : address + layout_.bytecode;
      found.offset = static_cast<std::int64_t>(instruction - start);
    }
    if (found.offset < -2 || found.offset > static_cast<std::int64_t>(longest_table) * 16) return {};
    // Another function may come to have its address, but hardly those of all its parts too.
    found.key = frame_key({process, address, found.name, found.file, found.line_table,
                           static_cast<std::uint64_t>(found.first_line), static_cast<std::uint64_t>(found.offset)});
    return found;
  }

  const Layout& layout_;
  Memory& memory_;
};

}  // namespace culprit::wire::cpython
