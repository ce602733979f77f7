#include "formats/csv/reader.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/events/track.hpp"
#include "formats/text/csv.hpp"
#include "formats/text/decimals.hpp"

namespace culprit::formats::csv {
namespace {

using events::Damage;
using text::is_remark;
using text::lower;
using text::most_lines_in_field;
using text::most_title_lines;
using text::Row;

constexpr std::size_t missing = ~std::size_t{0};

struct Header {
  char separator = ',';
  std::size_t size = 0;
  std::size_t time = missing, type = missing, name = missing, process = missing, thread = missing;
  std::optional<int> power;
};

Header header_of(std::string_view line) {
  Header header{text::separator_of(line)};
  Row row;
  row.split(line, header.separator);
  header.size = row.size();
  for (std::size_t i = row.size(); i-- > 0;) {
    const std::string title = lower(row[i]);
    if (title == "event type") header.type = i;
    if (title == "name") header.name = i;
    if (title == "process") header.process = i;
    if (title == "thread") header.thread = i;
    if (!title.starts_with("timestamp")) continue;
    header.time = i;
    header.power = text::power_of(title.substr(9), 0);  // Pipit takes a bare number for nanoseconds.
  }
  return header;
}

/// A title may come before it.
bool is_header(std::string_view line) {
  const Header header = header_of(line);
  return !is_remark(line) &&
         (header.time != missing) + (header.type != missing) + (header.name != missing) + (header.process != missing) >=
             2;
}

struct Event {
  Ns time;
  std::uint32_t order;
  std::uint32_t region : 31;
  bool enters : 1;
};

struct Thread {
  std::size_t holder = 0;
  Column<Event> events;
};

struct ByNumber {
  using is_transparent = void;
  bool operator()(std::string_view one, std::string_view other) const {
    return std::pair(one.size(), one) < std::pair(other.size(), other);
  }
};

class Reader {
 public:
  Reader(const Path& path, const Exchange& exchange) : path_(path), input_(path), exchange_(exchange) {}

  events::Shard read() {
    std::optional<std::string_view> line = next_line();
    while (line && !is_header(*line)) line = next_line();
    header_ = header_of(line.value_or(""));
    for (const auto& [column, title] :
         {std::pair(header_.time, "Timestamp (s)"), {header_.type, "Event Type"}, {header_.name, "Name"}}) {
      if (column == missing)
        throw Error(fmt::format(
            "it has no column '{}'. The header should be 'Timestamp (s), Event Type, Name, Process'.", title));
    }
    if (!header_.power)
      throw Error("its Timestamp column has an unknown unit. Use s, ms, us or ns, as in 'Timestamp (s)'.");
    times_ = {path_, {.separator = header_.separator, .lines_before = line_, .columns = {header_.time}}};
    std::int64_t first_bad_line = 0;
    while ((line = next_line())) {
      if (is_remark(*line)) continue;
      bool is_whole = row_.split(*line, header_.separator);
      for (int i = 0; !is_whole && i < most_lines_in_field && (line = next_line()); ++i)
        is_whole = row_.split(*line, header_.separator, true);
      if (is_whole && add_row()) continue;
      ++damages_[input_.is_unterminated() ? Damage::cut_file : Damage::bad_record];
      if (first_bad_line == 0) first_bad_line = line_;
    }
    if (rows_ == 0 && first_bad_line != 0) {
      throw Error(fmt::format(
          "none of its rows can be read, from line {} on. Each needs a time with no unit, Enter or Leave, and a name.",
          first_bad_line));
    }
    if (input_.is_cut()) damages_[Damage::cut_file] = 1;
    if (exchange_.rank() == 0)
      std::tie(shard_.damages, shard_.events, shard_.bytes) = std::tuple(damages_, rows_, input_.file_bytes());
    build();
    return std::move(shard_);
  }

 private:
  std::optional<std::string_view> next_line() {
    ++line_;
    return input_.line();
  }

  std::optional<Ns> read_time() {
    const int power = header_.power.value_or(0);
    if (const auto plain = times_.read(row_[header_.time], header_.time, power == 0))
      return text::parse_time(*plain, power);
    const auto [cause, remedy] = text::describe_ambiguity(row_[header_.time]);
    throw Error(fmt::format("in line {}, {}. {}.", line_, cause, remedy));
  }

  bool add_row() {
    if (row_.size() > header_.size && !row_[row_.size() - 1].empty())
      row_.shorten_to(header_.size, header_.name, header_.separator);
    if ((row_[header_.time].empty() && row_[header_.type].empty()) || row_[header_.time].starts_with("Timestamp"))
      return true;
    const std::optional<Ns> time = read_time();
    if (const auto unit = !time && rows_ == 0 ? text::time_unit(row_[header_.time]) : std::nullopt) {
      header_.power = unit;
      return true;
    }
    const std::string type = lower(row_[header_.type]);
    if (!time || row_[header_.name].empty() || (header_.process != missing && row_[header_.process].empty()))
      return false;
    if (type != "enter" && type != "leave" && type != "exit" && type != "instant") return false;
    ++rows_;
    if (type == "instant") return true;
    const std::string_view name = row_[header_.name];
    const bool is_ascii = std::ranges::all_of(name, [](char c) { return static_cast<unsigned char>(c) < 0x80; });
    const events::RegionId region =
        is_ascii ? shard_.catalogue.named(name) : shard_.catalogue.named(text::as_utf8(name));
    has_mpi_ |= is_mpi(shard_.catalogue.sums[region].role);
    Thread& thread = thread_of(row_[header_.process], row_[header_.thread]);
    if (thread.holder == exchange_.rank())
      thread.events.push_back({*time, static_cast<std::uint32_t>(thread.events.size()), region.index, type == "enter"});
    return true;
  }

  Thread& thread_of(std::string_view process_name, std::string_view thread_name) {
    auto process = processes_.find(process_name);
    if (process == processes_.end()) process = processes_.try_emplace(std::string(process_name)).first;
    if (const auto thread = process->second.find(thread_name); thread != process->second.end()) return thread->second;
    events::check_locations(++threads_);
    return process->second[std::string(thread_name)] = {(threads_ - 1) % exchange_.size()};
  }

  void build() {
    events::Layout& layout = shard_.layout;
    layout.format = "csv";
    layout.remedy =
        "This format cannot say who waits for whom. Use the OTF2 trace that it came from, or run 'culprit diagnose -- "
        "PROGRAM'.";
    for (auto& [name, threads] : processes_) {
      std::string_view digits = name;
      const int rank = static_cast<int>(
          std::min<std::uint64_t>(text::take_number(digits).value_or(layout.processes.size()), 1U << 30U));
      const trace::ProcessId process =
          layout.processes.add({.name = "process " + printable(name), .rank = has_mpi_ ? rank : -1});
      for (auto& [thread_name, thread] : threads) {
        const events::LocationId id = layout.locations.add({process});
        layout.holders.add(thread.holder);
        if (thread.holder == exchange_.rank()) replay(id, std::move(thread.events));
      }
    }
  }

  void replay(events::LocationId id, Column<Event> all) {
    std::ranges::sort(all, {}, [](const Event& event) { return std::pair(event.time, event.order); });
    events::Track track(shard_, id);
    for (const Event& event : all) {
      if (event.enters) {
        track.enter(event.time, events::RegionId(event.region));
      } else {
        track.leave(event.time, events::RegionId(event.region));
      }
    }
    track.finish();
  }

  Path path_;
  text::Input input_;
  const Exchange& exchange_;
  events::Shard shard_;
  events::Damages damages_;
  Header header_;
  Row row_;
  text::NumberColumns times_;
  std::int64_t line_ = 0;
  std::map<std::string, std::map<std::string, Thread, ByNumber>, ByNumber> processes_;
  std::size_t threads_ = 0;
  std::int64_t rows_ = 0;
  bool has_mpi_ = false;
};

}  // namespace

bool recognise(std::string_view start) {
  for (int lines = 0; !start.empty() && lines < most_title_lines; ++lines) {
    const std::string_view line = start.substr(0, start.find_first_of("\r\n"));
    if (is_header(line)) return header_of(line).time != missing || header_of(line).type != missing;
    start.remove_prefix(std::min(line.size() + 1, start.size()));
  }
  return false;
}

events::Shard read(const Path& path, const Exchange& exchange) { return Reader(path, exchange).read(); }

}  // namespace culprit::formats::csv
