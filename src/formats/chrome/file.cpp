#include "formats/chrome/file.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/chrome/fields.hpp"
#include "formats/chrome/scanner.hpp"
#include "formats/export/vocabulary.hpp"
#include "formats/text/numbers.hpp"

namespace culprit::formats::chrome {
namespace {

using events::Damage;

constexpr int microseconds = 3;

std::uint64_t hash_of(std::string_view text, std::uint64_t seed) {
  return WordHash()(std::hash<std::string_view>()(text) + WordHash()(seed));
}

int small_number(std::string_view text, int otherwise) {
  const std::optional<std::uint64_t> number = text::take_number(text);
  return number && *number < 1U << 30U ? static_cast<int>(*number) : otherwise;
}

class FileReader {
 public:
  FileReader(const Share& share, events::Shard& shard) : share_(share), shard_(shard) {}

  File read(const Path& path) {
    text::Input input(path);
    const Scan found = scan(
        input, [&](std::string_view text) { damages_[Damage::bad_record] += add_event(text) ? 0 : 1; },
        [&](std::string_view key, std::string_view value) { add_field(key, value); });
    if (!found.has_events) throw Error("it is JSON, but has no 'traceEvents'. Give a trace in Chrome's format.");
    damages_[Damage::bad_record] += found.strays;
    if (!has_phases_ && events_ + damages_[Damage::bad_record] > 0)
      throw Error("it is JSON, but nothing in it is an event with a 'ph'. Give a trace in Chrome's format.");
    damages_[Damage::cut_file] += found.is_cut || input.is_cut() ? 1 : 0;
    if (share_.index == 0) {
      shard_.damages += damages_;
      shard_.events += events_;
      shard_.bytes += input.file_bytes();
    }
    std::erase_if(file_.threads, [&](const FileThread& thread) { return !thread.has_slices || !owns(thread); });
    for (FileThread& thread : file_.threads) {
      std::tie(thread.process_name, thread.rank) =
          std::pair(process_names_[thread.pid], small_number(ranks_[thread.pid], -1));
      thread.is_profile_only |= thread.is_tracers || (starts_with_any(thread.process_name, {"GPU", "COPY"}) &&
                                                      !contains(thread.process_name, "rocess"));
    }
    if (share_.salt != 0) salt_inner_flows();
    if (std::abs(file_.base) + reach_ > events::latest_time) file_.base = 0;
    return std::move(file_);
  }

 private:
  [[nodiscard]] bool owns(const FileThread& thread) const { return thread.number % share_.count == share_.index; }

  void add_field(std::string_view key, std::string_view value) {
    if (key == "\"baseTimeNanoseconds\"") file_.base = text::parse_time(value, 0).value_or(0);
    if (key == "\"distributedInfo\"" && parser_.parse(value, false, fields_))
      file_.rank = small_number(fields_.rank, -1);
  }

  FileThread& thread() {
    ((key_ = fields_.pid) += '\n') += fields_.tid;
    const auto [entry, is_new] = numbers_.try_emplace(key_, file_.threads.size());
    if (is_new) {
      events::check_locations(numbers_.size());
      file_.threads.push_back({.pid = std::string(fields_.pid),
                               .tid = std::string(fields_.tid),
                               .number = entry->second,
                               .is_main = fields_.pid == fields_.tid});
      if (!fields_.tid.empty() && fields_.tid != fields_.pid)
        file_.threads.back().name = "thread " + printable(fields_.tid);
    }
    return file_.threads[entry->second];
  }

  /// False if it is damaged.
  bool add_event(std::string_view text) {
    if (!parser_.parse(text, file_.states_waits, fields_)) return false;
    ++events_;
    has_phases_ |= !fields_.phase.empty();
    const char phase = fields_.phase.size() == 1 ? fields_.phase[0] : '?';
    if (phase == 'M') add_metadata();
    const bool is_own = file_.states_waits && fields_.category == exports::own_category;
    if (!contains(is_own ? "sfi" : "XBEstf", {&phase, 1})) return true;
    const std::optional<Ns> time = text::parse_time(fields_.time, microseconds);
    if (!time) return false;
    reach_ = std::max(reach_, std::abs(*time));
    if (is_own) return add_statement(phase, *time);
    if (phase < 'a') return add_slice(phase, *time);
    // These lead from a launch to its operation, as their correlation does.
    if (fields_.category == "ac2g" || fields_.category == "async_cpu_to_gpu" ||
        (fields_.category == "async" && fields_.name == "launch"))
      return true;
    const Point::Kind end = fields_.binding == "e" ? Point::Kind::flow_end : Point::Kind::flow_before_slice;
    add_point({*time,
               hash_of(fields_.id, hash_of(fields_.category, fields_.has_local_id ? hash_of(fields_.pid, 0) : 0)), 0,
               phase == 's'   ? Point::Kind::flow_start
               : phase == 't' ? Point::Kind::flow_step
                              : end});
    return true;
  }

  void add_metadata() {
    if (fields_.name == exports::own_marker) file_.states_waits = true;
    if (fields_.name == exports::own_rank) ranks_[std::string(fields_.pid)] = fields_.label;
    if (fields_.label.empty()) return;
    const std::string label = shorten(printable(trim(fields_.label)), 80);
    if (fields_.name == "process_name") process_names_[std::string(fields_.pid)] = label;
    if (fields_.name == "thread_name") thread().name = label;
  }

  events::RegionId region(Tag::Kind kind) {
    if (kind == Tag::Kind::span)
      return shard_.catalogue.intern(events::Region{printable(fields_.name), events::Role::span});
    if (const events::RegionId lined =
            fields_.call_stack.empty() ? events::RegionId() : region_with_line(fields_, shard_.catalogue))
      return lined;
    if (!file_.states_waits) return shard_.catalogue.named(fields_.name);
    const exports::Category category = exports::category_named(fields_.category);
    thread().is_profile_only |= category == exports::Category::device;
    return shard_.catalogue.intern(events::Region{printable(fields_.name), exports::role_of(category, fields_.name),
                                                  true, printable(fields_.file), small_number(fields_.line, 0)});
  }

  bool add_slice(char phase, Ns time) {
    Slice slice{time, time};
    slice.kind = phase == 'X' ? Slice::Kind::whole : phase == 'B' ? Slice::Kind::begin : Slice::Kind::end;
    if (phase == 'X') {
      const std::optional<Ns> duration =
          fields_.duration.empty() ? -1 : text::parse_time(fields_.duration, microseconds);
      if (!duration || time + *duration > events::latest_time) return false;
      damages_[Damage::no_duration] += *duration < 0 ? 1 : 0;
      slice.end += std::max<Ns>(*duration, 0);
      reach_ = std::max(reach_, slice.end);
    }
    FileThread& own = thread();
    Tag::Kind kind = file_.states_waits ? Tag::Kind::host : kind_of(fields_.category);
    // Other programs have categories of those names too, but not in processes of these.
    if (kind == Tag::Kind::span && !contains(fields_.category, " ") && fields_.pid != "Spans" &&
        fields_.pid != "Traces" && fields_.pid != "-1")
      kind = Tag::Kind::host;
    const Tag tag = file_.kineto.tag(fields_, kind);
    own.is_tracers = kind == Tag::Kind::span && (own.is_tracers || !own.has_slices);
    own.has_slices |= phase != 'E';
    if (!owns(own)) return true;
    if (phase != 'E' || !fields_.name.empty()) slice.region = region(kind).index;
    own.has_mpi |= is_mpi(shard_.catalogue.sums[events::RegionId(slice.region)].role);
    own.is_profile_only |= kind == Tag::Kind::operation || kind == Tag::Kind::overlay;
    slice.order = static_cast<std::uint32_t>(own.events.slices.size());
    own.events.slices.push_back(slice);
    if (tag.correlation != 0 || kind != Tag::Kind::host) {
      own.tags.resize(slice.order);
      own.tags.push_back(tag);
    }
    if (fields_.flow_in == "true") add_point({time, hash_of(fields_.bind_id, 1), 0, Point::Kind::flow_end});
    if (fields_.flow_out != "true") return true;
    if (fields_.flow_in == "true") own.events.points.back().kind = Point::Kind::flow_step;
    if (fields_.flow_in != "true") add_point({time, hash_of(fields_.bind_id, 1), 0, Point::Kind::flow_start});
    return true;
  }

  bool add_statement(char phase, Ns time) {
    std::string_view digits = fields_.id;
    Point point{time, text::take_number(digits).value_or(0)};
    if (const auto wait = exports::wait_named(fields_.name)) {
      std::tie(point.kind, point.wait) = std::pair(phase == 's' ? Point::Kind::releases : Point::Kind::waits, *wait);
    } else if (fields_.name == "acquire" || fields_.name == "release") {
      point.kind = fields_.name == "acquire" ? Point::Kind::acquire : Point::Kind::release;
    } else {
      return false;
    }
    add_point(point);
    return true;
  }

  void add_point(Point point) {
    FileThread& own = thread();
    point.order = static_cast<std::uint32_t>(own.events.points.size());
    if (owns(own)) own.events.points.push_back(point);
  }

  /// Each rank's tracer numbers the flows between its own threads from the same start.
  void salt_inner_flows() {
    FlatMap<std::uint64_t, bool> starts;
    const auto for_each_point = [&](auto visit) {
      for (FileThread& thread : file_.threads) {
        for (Point& point : thread.events.points) visit(thread, point);
      }
    };
    for_each_point([&](const FileThread& thread, const Point& point) {
      if (point.kind == Point::Kind::flow_start && !thread.has_mpi) starts[point.id] = false;
    });
    for_each_point([&](const FileThread& /*thread*/, const Point& point) {
      const auto start = starts.find(point.id);
      if (start != starts.end() && point.kind != Point::Kind::flow_start && point.kind != Point::Kind::flow_step)
        start.value() = true;
    });
    for_each_point([&](const FileThread& /*thread*/, Point& point) {
      if (const auto start = starts.find(point.id); start != starts.end() && start->second)
        point.id = WordHash()(point.id + share_.salt);
    });
  }

  const Share& share_;
  events::Shard& shard_;
  File file_;
  FieldParser parser_;
  Fields fields_;
  events::Damages damages_;
  std::int64_t events_ = 0;
  bool has_phases_ = false;
  Ns reach_ = 0;
  std::string key_;
  std::unordered_map<std::string, std::size_t> numbers_;
  std::map<std::string, std::string> process_names_, ranks_;
};

}  // namespace

File read_file(const Path& path, const Share& share, events::Shard& shard) {
  return FileReader(share, shard).read(path);
}

}  // namespace culprit::formats::chrome
