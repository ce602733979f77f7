#include "record/generated_code.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/private_files.hpp"
#include "base/text.hpp"
#include "record/clocks.hpp"
#include "record/proc.hpp"

namespace culprit::record {
namespace {

constexpr Ns reading_interval = 50 * millisecond;
constexpr Ns longest_search_pause = 2 * second;

/// A map that is older than its process was left by another with that id. Anyone can write to its folder, too.
bool belongs_to(const Descriptor& map, std::uint32_t process) {
  struct stat file{};
  struct stat owner{.st_uid = getuid()};
  if (!map || fstat(map.get(), &file) != 0) return false;
  const Ns age = read_clock(CLOCK_REALTIME) - (file.st_mtim.tv_sec + 1) * second;
  const bool lives = stat(fmt::format("/proc/{}", process).c_str(), &owner) == 0;
  return file.st_uid == owner.st_uid && age <= (lives ? age_of(static_cast<pid_t>(process)) : longest_search_pause);
}

}  // namespace

Path GeneratedCode::own_dump(std::uint32_t process) const { return folder_ / fmt::format("jit-{}.dump", process); }

std::optional<symbols::CodeMap> GeneratedCode::open_map(std::uint32_t process) const {
  using enum symbols::CodeMap::Format;
  if (Descriptor dump = folder_.empty() ? Descriptor() : open_regular(own_dump(process)))
    return {{std::move(dump), jitdump}};
  // A runtime maps its jitdump file, for the very purpose of being found.
  for (const Area& area : areas_of(static_cast<pid_t>(process))) {
    if (base_name(area.path) != own_dump(process).filename()) continue;
    if (Descriptor dump = open_regular(area.path)) return {{std::move(dump), jitdump}};
  }
  Descriptor map = open_regular(fmt::format("/tmp/perf-{}.map", process));
  if (belongs_to(map, process)) return {{std::move(map), perf_map}};
  return std::nullopt;
}

void GeneratedCode::add_name(std::uint64_t key, const symbols::GeneratedPlace& place) {
  if (!named_.insert(key).second) return;
  rows_.symbols.push_back({modules_.of_language(wire::Language::generated, rows_).id, key, place.function, place.file,
                           static_cast<std::uint32_t>(std::max(place.line, 0))});
}

std::pair<Module*, std::uint64_t> GeneratedCode::frame_at(std::uint32_t process, std::uint64_t address, Ns time_ns) {
  Source& source = sources_[process];
  // What was read before the sample may lack the code that has the address by now.
  if (const Ns now = monotonic_now(); source.read_ns < time_ns && now - source.read_ns >= source.pause_ns) {
    if (!source.map) source.map = open_map(process);
    if (source.map) source.map->refresh();
    source.read_ns = now;
    source.pause_ns = source.map ? 0 : std::clamp(2 * source.pause_ns, reading_interval, longest_search_pause);
  }
  if (!source.map) return {};
  Module* module = &modules_.of_language(wire::Language::generated, rows_);
  const std::optional<symbols::GeneratedPlace> place = source.map->find(address, time_ns);
  if (!place) {
    const std::uint64_t key = wire::frame_key({process, address});
    if (!named_.contains(key)) source.unnamed.try_emplace(address, time_ns);
    return {module, key};
  }
  const std::hash<std::string> hash;
  const std::uint64_t key =
      wire::frame_key({hash(place->function), hash(place->file), static_cast<std::uint64_t>(place->line)});
  add_name(key, *place);
  return {module, key};
}

void GeneratedCode::name_late_frames(std::uint32_t process, Source& source, bool is_last) {
  if (!source.map || source.unnamed.empty()) return;
  source.map->refresh(is_last && has_ended(static_cast<pid_t>(process)));
  std::erase_if(source.unnamed, [&](const auto& frame) {
    const std::optional<symbols::GeneratedPlace> place = source.map->find(frame.first, frame.second);
    if (place) add_name(wire::frame_key({process, frame.first}), *place);
    return place.has_value();
  });
}

void GeneratedCode::name_late_frames(bool is_last) {
  for (auto& [process, source] : sources_) name_late_frames(process, source, is_last);
}

void GeneratedCode::forget(std::uint32_t process) {
  const auto source = sources_.find(process);
  if (source == sources_.end()) return;
  name_late_frames(process, source->second, true);
  if (!folder_.empty()) unlink(own_dump(process).c_str());
  sources_.erase(source);
}

}  // namespace culprit::record
