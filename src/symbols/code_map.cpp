#include "symbols/code_map.hpp"

#include <unistd.h>

#include <charconv>

#include "base/sort.hpp"
#include "base/text.hpp"

namespace culprit::symbols {
namespace {

/// No entry may be longer.
constexpr std::size_t most_read_at_once = 16U << 20U;
constexpr std::size_t usual_read = 256U << 10U;
constexpr std::uint64_t largest_code = 64U << 20U;

// From perf's jitdump specification.
constexpr std::uint32_t dump_magic = 0x4A695444;
constexpr std::size_t dump_header_bytes = 40;
constexpr std::size_t record_header_bytes = 16;
enum DumpRecord : std::uint8_t { code_load, code_move, debug_info };
/// V8 adds the size of the ELF header that perf would put before the code.
constexpr std::uint64_t v8_line_lead = 64;

/// 0 past the end.
template <class Number>
Number number_at(std::string_view bytes, std::size_t offset) {
  Number number = 0;
  if (offset + sizeof number <= bytes.size()) bytes.copy(reinterpret_cast<char*>(&number), sizeof number, offset);
  return number;
}

std::string_view text_at(std::string_view bytes, std::size_t offset) {
  bytes.remove_prefix(std::min(offset, bytes.size()));
  return bytes.substr(0, bytes.find('\0'));
}

/// Takes a hexadecimal number, and the blanks after it, off the line.
std::optional<std::uint64_t> take_number(std::string_view& line) {
  constexpr int hexadecimal = 16;
  if (starts_with_any(line, {"0x", "0X"})) line.remove_prefix(2);
  std::uint64_t number = 0;
  const auto [end, problem] = std::from_chars(line.data(), line.data() + line.size(), number, hexadecimal);
  if (problem != std::errc() || end == line.data() + line.size() || (*end != ' ' && *end != '\t')) return std::nullopt;
  line = trim(line.substr(end - line.data()));
  return number;
}

struct V8Name {
  GeneratedPlace place;
  bool is_optimised = false;
};

/// V8 writes "JS:*resize /app/images.js:3:21", where the star says that it is optimised.
std::optional<V8Name> read_v8_name(std::string_view name) {
  if (!starts_with_any(name, {"JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"}))
    return std::nullopt;
  name.remove_prefix(name.find(':') + 1);
  V8Name read{.is_optimised = starts_with_any(name, {"*", "+"})};
  name.remove_prefix(std::min(name.find_first_not_of("*+^~'"), name.size()));
  // A getter's name has a blank in it, and so may a path.
  const std::size_t blank = name.find(' ', starts_with_any(name, {"get ", "set "}) ? sizeof "get" : 0);
  read.place.function = blank == 0 ? "(anonymous)" : name.substr(0, blank);
  std::string_view file = blank != std::string_view::npos ? name.substr(blank + 1) : "";
  for (int numbers = 0; numbers < 2; ++numbers) {
    const std::size_t colon = file.rfind(':');
    if (colon == std::string_view::npos ||
        std::from_chars(file.data() + colon + 1, file.data() + file.size(), read.place.line).ec != std::errc())
      break;
    file = file.substr(0, colon);
  }
  read.place.file = file;
  return read;
}

std::string_view without_scheme(std::string_view file) {
  return file.substr(file.starts_with("file://") ? sizeof "file:/" : 0);
}

}  // namespace

void CodeMap::refresh(bool complete) {
  for (std::size_t wanted = usual_read; !is_damaged_;) {
    std::string bytes(wanted, '\0');
    bytes.resize(std::max<ssize_t>(pread(file_.get(), bytes.data(), wanted, static_cast<off_t>(offset_)), 0));
    const std::size_t used =
        format_ == Format::perf_map ? read_map(bytes, complete && bytes.size() < wanted) : read_dump(bytes);
    offset_ += used;
    if (bytes.size() < wanted) return;
    is_damaged_ |= used == 0 && wanted == most_read_at_once;
    wanted = used == 0 ? most_read_at_once : usual_read;
  }
}

std::size_t CodeMap::read_map(std::string_view text, bool complete) {
  if (!complete) text = text.substr(0, text.rfind('\n') + 1);
  for (std::string_view line : lines_of(text)) {
    line = trim(line);
    const auto address = take_number(line);
    const auto size = take_number(line);
    // Later lines get later times, all before any real one.
    if (address && size) add(*address, *size, std::ssize(code_), line);
  }
  return text.size();
}

std::size_t CodeMap::read_dump(std::string_view bytes) {
  std::size_t used = 0;
  if (offset_ == 0) {
    if (bytes.size() < dump_header_bytes) return 0;
    used = number_at<std::uint32_t>(bytes, 8);
    is_damaged_ = number_at<std::uint32_t>(bytes, 0) != dump_magic || used < dump_header_bytes;
    has_times_ = (number_at<std::uint64_t>(bytes, 32) & 1U) == 0;  // Otherwise they are in the processor's ticks.
  }
  while (!is_damaged_ && used + record_header_bytes <= bytes.size()) {
    const std::size_t size = number_at<std::uint32_t>(bytes, used + 4);
    is_damaged_ = size < record_header_bytes;
    if (is_damaged_ || size > bytes.size() - used) break;
    const auto kind = number_at<std::uint32_t>(bytes, used);
    const Ns time = has_times_ ? number_at<Ns>(bytes, used + 8) : 0;
    const std::string_view record = bytes.substr(used + record_header_bytes, size - record_header_bytes);
    const auto word = [&](std::size_t number) { return number_at<std::uint64_t>(record, 8 * number); };
    if (kind == debug_info) read_lines(record);
    if (kind == code_load) add(word(2), word(3), time, text_at(record, 5 * sizeof(std::uint64_t)));
    if (const auto old = kind == code_move ? code_.upper_bound(word(2)) : code_.begin();
        old != code_.begin() && std::prev(old)->first == word(2))
      code_.emplace(word(3), std::prev(old)->second)->second.time = time;
    used += size;
  }
  return used;
}

void CodeMap::read_lines(std::string_view record) {
  constexpr std::size_t entry_bytes = 16;
  next_lines_.clear();
  const auto count = number_at<std::uint64_t>(record, 8);
  for (std::size_t at = entry_bytes; next_lines_.size() < count && at + entry_bytes < record.size();) {
    const std::string_view file = text_at(record, at + entry_bytes);
    const bool is_same = file == "\xFF" && !next_lines_.empty();
    next_lines_.push_back({number_at<std::uint64_t>(record, at), number_at<int>(record, at + 8),
                           is_same ? next_lines_.back().file : &*files_.emplace(without_scheme(file)).first});
    at += entry_bytes + file.size() + 1;
  }
}

void CodeMap::drop_foreign_lines(Code& code) const {
  const auto is_own = [&](const Line& line) {
    const auto owners = owners_.find({line.file, line.line});
    return owners != owners_.end() && owners->second.contains(code.start.function);
  };
  if (std::ranges::none_of(code.lines, is_own)) return;
  std::erase_if(code.lines, [&](const Line& line) {
    return *line.file == code.start.file && !owners_.contains({line.file, line.line});
  });
}

void CodeMap::add(std::uint64_t address, std::uint64_t size, Ns time, std::string_view name) {
  const std::optional<V8Name> v8 = read_v8_name(name);
  Code code{size, time, v8 ? v8->place : GeneratedPlace{std::string(name)}, std::exchange(next_lines_, {})};
  if (size == 0 || size > largest_code || name.empty()) return;
  code.start.file = std::string(without_scheme(code.start.file));
  for (Line& line : code.lines) {
    // Some versions of V8 write other bytes in place of the file's name.
    if (v8 && !starts_with_any(*line.file, {"/", "node:"})) line.file = &*files_.emplace(code.start.file).first;
    line.address -= address + (v8 ? v8_line_lead : 0);
    if (v8 && !v8->is_optimised) owners_[{line.file, line.line}].insert(code.start.function);
  }
  if (v8 && v8->is_optimised) drop_foreign_lines(code);
  sort_by(code.lines, &Line::address);
  largest_ = std::max(largest_, size);
  code_.emplace(address, std::move(code));
}

std::optional<GeneratedPlace> CodeMap::find(std::uint64_t address, Ns time) const {
  const std::pair<const std::uint64_t, Code>* best = nullptr;
  for (auto at = code_.upper_bound(address); at != code_.begin() && address - (--at)->first < largest_;) {
    const Code& code = at->second;
    if (address - at->first < code.size && code.time <= time && (best == nullptr || code.time > best->second.time))
      best = &*at;
  }
  if (best == nullptr) return std::nullopt;
  GeneratedPlace place = best->second.start;
  const std::vector<Line>& lines = best->second.lines;
  const auto after = std::ranges::upper_bound(lines, address - best->first, {}, &Line::address);
  if (after == lines.begin()) return place;
  const Line& line = *std::prev(after);
  std::tie(place.file, place.line) = std::tie(*line.file, line.line);
  const auto owners = owners_.find({line.file, line.line});
  if (owners != owners_.end() && !owners->second.contains(place.function)) place.function = *owners->second.begin();
  return place;
}

}  // namespace culprit::symbols
