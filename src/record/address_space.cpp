#include "record/address_space.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "record/proc.hpp"

namespace culprit::record {
namespace {

/// Reading a process's map holds a lock that its page faults may need, so fruitless readings grow rarer.
constexpr Ns shortest_pause_ns = 4 * millisecond;
constexpr Ns longest_pause_ns = second;
constexpr int longest_ancestry = 32;

}  // namespace

void AddressSpaces::map_module(std::uint32_t process, Module* module, std::uint64_t bias, Ns time_ns, bool is_program) {
  if (module == nullptr || !module->binary) return;
  const Mapping added{bias + module->binary->first_address(), bias + module->binary->end_address(), bias, module,
                      time_ns};
  bool known = false;
  for (Mapping& old : spaces_[process].mappings) {
    if (old.until_ns <= time_ns || old.end <= added.begin || old.begin >= added.end) continue;
    if (old.module == module && old.bias == bias) {
      known = true;
    } else if (old.from_ns < time_ns) {
      old.until_ns = time_ns;
    }
  }
  if (!known) spaces_[process].mappings.push_back(added);
  if (!known || is_program) rows_.mappings.push_back({time_ns, process, module->id, bias, is_program});
}

void AddressSpaces::map_code(std::uint32_t process, const std::string& path, std::uint64_t address,
                             std::uint64_t offset, Ns time_ns) {
  Module* module = starts_with_any(path, {"/", "[vdso]"}) ? modules_.open(path, rows_) : nullptr;
  if (module == nullptr) return;
  if (const auto own = module->binary->code_address(offset)) map_module(process, module, address - *own, time_ns);
}

void AddressSpaces::unmap(std::uint32_t process, std::uint64_t address, Ns time_ns) {
  spaces_[process].pause_ns = 0;
  for (Mapping& old : spaces_[process].mappings) {
    if (address >= old.begin && address < old.end && old.from_ns < time_ns)
      old.until_ns = std::min(old.until_ns, time_ns);
  }
}

void AddressSpaces::forked(std::uint32_t process, std::uint32_t parent, Ns time_ns) {
  Space& space = spaces_[process];
  space.parent = parent;
  space.forked_ns = time_ns;
}

void AddressSpaces::replaced(std::uint32_t process, Ns time_ns) {
  Space& space = spaces_[process];
  space.regions.clear();
  space.pause_ns = 0;
  for (Mapping& old : space.mappings) {
    if (old.from_ns < time_ns) old.until_ns = std::min(old.until_ns, time_ns);
  }
}

const Mapping* AddressSpaces::find_known(std::uint32_t process, std::uint64_t address, Ns time_ns) {
  for (int generation = 0; generation < longest_ancestry && process != 0; ++generation) {
    const Space& space = spaces_[process];
    const Mapping* best = nullptr;
    for (const Mapping& mapping : space.mappings) {
      if (address < mapping.begin || address >= mapping.end || mapping.until_ns <= time_ns) continue;
      if (best == nullptr || mapping.until_ns < best->until_ns) best = &mapping;
    }
    if (best != nullptr) return best;
    process = space.parent;
    time_ns = space.forked_ns;
  }
  return nullptr;
}

const Mapping* AddressSpaces::find(std::uint32_t process, std::uint64_t address, Ns time_ns, bool is_code) {
  const Mapping* mapping = find_known(process, address, time_ns);
  const Region* region = mapping == nullptr && !is_code ? find_region(process, address) : nullptr;
  if (mapping != nullptr || region != nullptr || !read_proc(process)) return mapping;
  mapping = find_known(process, address, time_ns);
  if (mapping != nullptr) spaces_[process].pause_ns = 0;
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
    if (region == nullptr && read_proc(process)) region = find_region(process, address);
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

bool AddressSpaces::read_proc(std::uint32_t process) {
  const Ns now = monotonic_now();
  Space& space = spaces_[process];
  if (!live_ || now - space.read_ns < space.pause_ns) return false;
  space.read_ns = now;
  space.pause_ns = std::clamp(2 * space.pause_ns, shortest_pause_ns, longest_pause_ns);
  std::vector<Region> regions;
  for (const Area& area : areas_of(static_cast<pid_t>(process))) {
    if (area.is_code) map_code(process, area.path, area.begin, area.offset, now);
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
