#include "record/address_space.hpp"

#include <algorithm>

namespace culprit::record {
namespace {

/// Reading a process's map holds a lock that its page faults may need, so fruitless readings grow rarer.
constexpr Ns shortest_pause_ns = 4 * millisecond;
constexpr Ns longest_pause_ns = second;
constexpr int longest_ancestry = 32;
constexpr unsigned hinted_bits = 18;

std::uint64_t page_start(std::uint64_t address) { return address / page_bytes * page_bytes; }
std::uint64_t page_end(std::uint64_t address) { return page_start(address + page_bytes - 1); }

/// Calls `matches(begin, end)` for each stretch that the mapping really takes up. The kernel leaves a gap between the
/// segments of an executable or a loader, of 2 MB if an older linker made it, and puts small libraries there.
template <class Matches>
bool any_stretch(const Mapping& mapping, Matches matches) {
  if (mapping.is_copy) return matches(mapping.begin, mapping.end);
  return std::ranges::any_of(mapping.module->binary->segments(), [&](const symbols::Binary::Segment& segment) {
    return matches(mapping.bias + segment.address, mapping.bias + segment.address + segment.memory_bytes);
  });
}

bool meets(const Mapping& mapping, std::uint64_t begin, std::uint64_t end) {
  return mapping.begin < end && mapping.end > begin &&
         any_stretch(mapping, [&](std::uint64_t from, std::uint64_t to) { return from < end && to > begin; });
}

bool overlap(const Mapping& one, const Mapping& other) {
  return any_stretch(one, [&](std::uint64_t begin, std::uint64_t end) { return meets(other, begin, end); });
}

}  // namespace

bool AddressSpaces::add(std::uint32_t process, const Mapping& added) {
  bool is_known = false;
  for (Mapping& old : spaces_[process].mappings) {
    if (old.until_ns <= added.from_ns || !meets(old, added.begin, added.end) || !overlap(old, added)) continue;
    if (old.module == added.module && old.bias == added.bias) {
      is_known |= !old.is_copy || (added.is_copy && old.begin <= added.begin && old.end >= added.end);
    } else if (old.from_ns < added.from_ns) {
      old.until_ns = added.from_ns;
    }
  }
  if (!is_known) spaces_[process].mappings.push_back(added);
  return !is_known;
}

void AddressSpaces::map_module(std::uint32_t process, Module* module, std::uint64_t bias, Ns time_ns, bool is_program) {
  if (module == nullptr || !module->binary) return;
  const bool is_new = add(process, {.begin = bias + module->binary->first_address(),
                                    .end = bias + module->binary->end_address(),
                                    .bias = bias,
                                    .module = module,
                                    .from_ns = time_ns});
  if (is_new || is_program) rows_.mappings.push_back({time_ns, process, module->id, bias, is_program});
}

void AddressSpaces::add_copy(std::uint32_t process, const Placement& copy, Ns time_ns) {
  add(process, {.begin = copy.begin,
                .end = copy.end,
                .bias = copy.bias,
                .module = modules_.adopt(copy.binary, rows_),
                .from_ns = time_ns,
                .is_copy = true});
}

/// The loader maps exactly one segment, or first the span of them all. The process may be gone by now, so its map
/// cannot be asked. A second load of one file is taken for a copy, until the runtime or the map says otherwise.
bool AddressSpaces::is_loading(std::uint32_t process, const Area& area, const Placement& code, Ns time_ns) {
  const symbols::Binary& binary = *code.binary;
  const auto spans = [&](std::uint64_t begin, std::uint64_t end) {
    return area.begin == page_start(code.bias + begin) && area.end == page_end(code.bias + end);
  };
  const bool is_exact = spans(binary.first_address(), binary.end_address()) ||
                        std::ranges::any_of(binary.code(), [&](const symbols::Extent& segment) {
                          return spans(segment.address, segment.address + segment.size);
                        });
  return is_exact && std::ranges::none_of(spaces_[process].mappings, [&](const Mapping& old) {
           return !old.is_copy && old.until_ns > time_ns && old.module->binary->file_key() == binary.file_key();
         });
}

void AddressSpaces::map_code(std::uint32_t process, const Area& area, Ns time_ns) {
  // Anonymous code takes the place of a copy. Over a whole module it is that module's code, moved onto huge pages.
  for (Mapping& old : spaces_[process].mappings) {
    if (old.is_copy && old.from_ns < time_ns && old.begin < area.end && old.end > area.begin)
      old.until_ns = std::min(old.until_ns, time_ns);
  }
  if (area.path == "[vdso]") return map_module(process, modules_.open(area.path, rows_), area.begin, time_ns);
  Module* module = area.path.starts_with('/') ? modules_.open(area.path, rows_) : nullptr;
  if (module == nullptr) return;
  for (const Placement& code : code_in(module->binary, area)) {
    if (is_loading(process, area, code, time_ns)) {
      map_module(process, module, code.bias, time_ns, std::exchange(spaces_[process].awaits_program, false));
    } else {
      add_copy(process, code, time_ns);
    }
  }
}

void AddressSpaces::map_all(std::uint32_t process, const std::vector<Area>& areas, Ns time_ns) {
  std::vector<Area> files = file_areas(areas);
  if (files == spaces_[process].files) return;
  spaces_[process].files = std::move(files);
  for (Mapping& old : spaces_[process].mappings) {
    if (old.is_copy) old.until_ns = std::min(old.until_ns, time_ns);
  }
  const Loads loads = find_loads(static_cast<pid_t>(process), areas);
  for (const Placement& load : loads.whole) map_module(process, modules_.adopt(load.binary, rows_), load.bias, time_ns);
  for (const Placement& copy : loads.copies) add_copy(process, copy, time_ns);
  if (const auto vdso = std::ranges::find(areas, "[vdso]", &Area::path); vdso != areas.end())
    map_code(process, *vdso, time_ns);
}

void AddressSpaces::unmap(std::uint32_t process, std::uint64_t address, Ns time_ns) {
  spaces_[process].pause_ns = {};
  for (Mapping& old : spaces_[process].mappings) {
    if (meets(old, address, address + 1) && old.from_ns < time_ns) old.until_ns = std::min(old.until_ns, time_ns);
  }
}

void AddressSpaces::forked(std::uint32_t process, std::uint32_t parent, Ns time_ns) {
  if (spaces_[process].parent != parent) ++spaces_[parent].children;
  Space& space = spaces_[process];
  space.parent = parent;
  space.forked_ns = time_ns;
}

bool AddressSpaces::forget(std::uint32_t process) {
  const auto space = spaces_.find(process);
  if (space == spaces_.end()) return true;
  if (space->second.children > 0) return false;
  if (const auto parent = spaces_.find(space->second.parent); parent != spaces_.end()) --parent->second.children;
  spaces_.erase(space);
  return true;
}

void AddressSpaces::replaced(std::uint32_t process, Ns time_ns) {
  Space& space = spaces_[process];
  space.regions.clear();
  space.files.clear();
  space.awaits_program = true;
  space.pause_ns = {};
  for (Mapping& old : space.mappings) {
    if (old.from_ns < time_ns) old.until_ns = std::min(old.until_ns, time_ns);
  }
}

const Mapping* AddressSpaces::find_known(std::uint32_t process, std::uint64_t address, Ns time_ns) {
  for (int generation = 0; generation < longest_ancestry && process != 0; ++generation) {
    Space& space = spaces_[process];
    const auto holds = [&](const Mapping& mapping) {
      return address - mapping.begin < mapping.end - mapping.begin && mapping.until_ns > time_ns &&
             meets(mapping, address, address + 1);
    };
    // A mapping ends those that it overlaps, so from its start to its end it is the only one.
    std::uint32_t& hint = space.hints[(address >> hinted_bits) % space.hints.size()];
    if (hint < space.mappings.size() && space.mappings[hint].from_ns <= time_ns && holds(space.mappings[hint]))
      return &space.mappings[hint];
    const Mapping* best = nullptr;
    for (const Mapping& mapping : space.mappings) {
      if (holds(mapping) && (best == nullptr || mapping.until_ns < best->until_ns)) best = &mapping;
    }
    if (best != nullptr) {
      hint = static_cast<std::uint32_t>(best - space.mappings.data());
      return best;
    }
    process = space.parent;
    time_ns = space.forked_ns;
  }
  return nullptr;
}

const Mapping* AddressSpaces::find(std::uint32_t process, std::uint64_t address, Ns time_ns, bool is_code) {
  const Mapping* mapping = find_known(process, address, time_ns);
  const Region* region = mapping == nullptr && !is_code ? find_region(process, address) : nullptr;
  if (mapping != nullptr || region != nullptr || !read_proc(process, is_code)) return mapping;
  mapping = find_known(process, address, time_ns);
  if (mapping != nullptr) spaces_[process].pause_ns = {};
  return mapping;
}

const AddressSpaces::Region* AddressSpaces::find_region(std::uint32_t process, std::uint64_t address) {
  const std::vector<Region>& regions = spaces_[process].regions;
  auto after = std::ranges::upper_bound(regions, address, {}, &Region::begin);
  return after != regions.begin() && address < (--after)->end ? &*after : nullptr;
}

std::uint64_t AddressSpaces::identify(std::uint32_t process, std::uint64_t address) {
  for (int generation = 0; generation < longest_ancestry && process != 0; ++generation) {
    const Region* region = find_region(process, address);
    if (region == nullptr && read_proc(process, false)) region = find_region(process, address);
    if (region != nullptr) {
      return region->shared_identity == 0 ? address
                                          : (region->shared_identity + address - region->begin) | wire::global_object;
    }
    process = spaces_[process].parent;
  }
  return address;
}

std::uint64_t AddressSpaces::identify_known(std::uint32_t process, std::uint64_t address) {
  // Only with several processes can a mapping be shared.
  return spaces_.size() > 1 ? identify(process, address) : address;
}

bool AddressSpaces::read_proc(std::uint32_t process, bool wants_modules) {
  const Ns now = monotonic_now();
  Space& space = spaces_[process];
  Ns& read_ns = space.read_ns[wants_modules ? 1 : 0];
  Ns& pause_ns = space.pause_ns[wants_modules ? 1 : 0];
  if (!live_ || now - read_ns < pause_ns) return false;
  read_ns = now;
  pause_ns = std::clamp(2 * pause_ns, shortest_pause_ns, longest_pause_ns);
  std::vector<Region> regions;
  const std::vector<Area> areas = areas_of(static_cast<pid_t>(process));
  if (!areas.empty() && wants_modules) map_all(process, areas, now);
  for (const Area& area : areas) {
    // Address space that is only reserved may hold a library later.
    if (!area.is_readable) continue;
    const std::uint64_t file = (area.inode + 1) * 0x9E3779B97F4A7C15 >> 15U << 12U;
    regions.push_back({area.begin, area.end, area.is_shared ? file + area.offset : 0});
  }
  if (regions.empty()) return false;
  spaces_[process].regions = std::move(regions);
  return true;
}

}  // namespace culprit::record
