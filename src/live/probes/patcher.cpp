#include "live/probes/patcher.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <ranges>

#include "base/text.hpp"
#include "live/probes/unsafe.hpp"

namespace culprit::live {
namespace {

/// The number changes with the layout of a region, or with its hooks.
constexpr std::array<char, 16> magic{"culprit probes1"};
/// The main stack grows downwards, so a region keeps this many margins clear of it.
constexpr std::uint64_t margins_below_stack = 256;

struct Header {
  std::array<char, 16> magic;
  std::uint32_t points, plans;
};
constexpr std::uint64_t points_offset = 64;
constexpr std::uint64_t plans_offset = 0x8000;
constexpr std::size_t most_plans = 2000;
constexpr std::uint64_t reach = 0x70000000;

bool is_near(std::uint64_t region, const Loaded& loaded) {
  const symbols::Binary& binary = loaded.module->binary();
  const std::uint64_t code_end = binary.code().back().address + binary.code().back().size;
  return region + reach > loaded.bias + code_end && region < loaded.bias + binary.first_address() + reach;
}

/// As close below the module as possible. The heap and the stack keep room to grow.
std::optional<std::uint64_t> find_gap(const std::vector<Area>& areas, const Loaded& near) {
  constexpr std::uint64_t margin = 1U << 20U;
  const std::uint64_t module = near.bias + near.module->binary().first_address();
  std::optional<std::uint64_t> best;
  for (std::size_t i = 0; i < areas.size(); ++i) {
    const std::uint64_t low = (i > 0 ? areas[i - 1].end : 0) + margin;
    const bool is_stack = areas[i].path == "[stack]";
    const std::uint64_t high = std::min(areas[i].begin, module + reach) / page_bytes * page_bytes;
    if (high < low + region_bytes + margin || (is_stack && areas[i].begin - low < margins_below_stack * margin))
      continue;
    const std::uint64_t place = is_stack ? low : high - region_bytes - margin;
    if (is_near(place, near) && (place < module || !best)) best = place;
  }
  return best;
}

constexpr const char* differs_from_file = "its code differs from its file, so something else has patched it";

/// A write to shared memory would also reach other processes, which are not stopped.
bool is_private_code(const std::vector<Area>& areas, std::uint64_t begin, std::uint64_t size) {
  for (std::uint64_t at = begin; at < begin + size;) {
    const Area* area = record::area_at(areas, at);
    if (area == nullptr || !area->is_code || area->is_shared) return false;
    at = area->end;
  }
  return true;
}

/// The rest of a last page of code. If it differs from the file, something else has had the same idea.
std::uint64_t find_spare_code(const Process& process, const Image& image, const std::vector<Area>& areas) {
  for (const Loaded& loaded : image.modules()) {
    const symbols::Binary& binary = loaded.module->binary();
    for (const symbols::Binary::Segment& segment : binary.segments()) {
      const std::uint64_t end = segment.address + segment.memory_bytes;
      const auto is_in_the_way = [&](const auto& other) { return other.address - end < Stop::spare_bytes; };
      if (!segment.is_code || binary.is_memory_image() || end % page_bytes == 0 ||
          end % page_bytes + Stop::spare_bytes > page_bytes || std::ranges::any_of(binary.segments(), is_in_the_way))
        continue;
      const std::uint64_t spare = loaded.bias + end;
      if (is_private_code(areas, spare, Stop::spare_bytes) &&
          process.read(spare, Stop::spare_bytes) ==
              binary.bytes_in_file(segment.offset + segment.memory_bytes, Stop::spare_bytes))
        return spare;
    }
  }
  throw Unsafe("the program has no spare bytes from which to map memory");
}

/// Throws Unsafe if the function is not one to patch, whatever its instructions are.
void check_origin(const Definition& function, const Image& image) {
  const symbols::Binary& binary = function.in.module->binary();
  if (binary.is_memory_image())
    throw Unsafe("its file has been deleted or replaced, so its code cannot be checked against that");
  // A goroutine's stack has no room for a hook, and the runtime must know every address at which it can be stopped.
  for (const char* section : {".go.buildinfo", ".gopclntab", ".note.go.buildid"}) {
    if (binary.section(section).size > 0) throw Unsafe("Go's runtime allows no code that it does not know");
  }
  if (image.is_copied(function)) throw Unsafe("the program has mapped a second copy of it, which a probe would miss");
}

template <class Value>
std::string_view bytes_of(const std::vector<Value>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Value)};
}

/// With `heirs`, the cells of the timed functions that it may end by jumping to.
void add_hooks(const Body& body, Spot spot, unsigned wants, std::uint32_t cell,
               const std::map<std::uint64_t, std::uint32_t>& heirs, HookSites& hook_sites) {
  if (spot.is_loop) {
    Hooks& hooks = hook_sites.before[spot.address];
    hooks.emplace(hooks.begin(), Hook::count, cell);
    return;
  }
  if ((wants & notes) != 0) hook_sites.at_entry.emplace_back(Hook::note, cell);
  hook_sites.at_entry.emplace_back((wants & times) != 0 ? Hook::enter : Hook::count, cell);
  for (const Instruction& one : body.instructions) {
    if (!one.leaves || (wants & times) == 0) continue;
    const auto heir = one.flow != Instruction::Flow::indirect_jump ? heirs.find(one.target) : heirs.end();
    hook_sites.before[one.address].push_back(
        heir != heirs.end() ? std::pair(Hook::hand_over, cell | heir->second << 16U) : std::pair(Hook::leave, cell));
  }
}

}  // namespace

const Body& Patcher::body_at(std::uint64_t address) {
  const std::optional<Definition> function = image_.function_at(address);
  if (!function) throw Unsafe("it has no symbol that gives its size");
  auto& [module, body] = bodies_[function->address()];
  if (module != function->in.module)
    std::tie(body, module) = std::pair(read_body(*function, process_), function->in.module);
  return body;
}

void Patcher::check(Spot spot, unsigned wants) {
  const Body& body = body_at(spot.address);
  if (const std::optional<Definition> function = image_.function_at(spot.address)) check_origin(*function, image_);
  if (contains(status_of(process_.id(), "x86_Thread_features"), "shstk") || status_of(process_.id(), "Seccomp") == "1")
    throw Unsafe("the program has a shadow stack or strict seccomp");
  HookSites hook_sites;
  add_hooks(body, spot, wants, sizeof(Cell), {}, hook_sites);
  plan_detour(body, hook_sites, body.begin, body.begin + code_offset);
  compare_with_file(body, process_.areas());
}

std::vector<Patch> Patcher::patches_of(const Plan& plan) const {
  constexpr std::size_t most_patches = 1U << 16U;
  return process_.get<Patch>(plan.code + plan.code_bytes, std::min<std::size_t>(plan.patch_count, most_patches));
}

void Patcher::compare_with_file(const Body& body, const std::vector<Area>& areas) const {
  if (!is_private_code(areas, body.begin, body.bytes.size()))
    throw Unsafe("its code is in memory that is shared with other processes, or is no longer mapped");
  std::string code = process_.read(body.begin, body.bytes.size());
  if (code == body.bytes) return;
  for (const Region& region : read_regions(areas)) {
    for (const Plan& plan : region.plans) {
      for (const Patch& patch : plan.function == body.begin ? patches_of(plan) : std::vector<Patch>()) {
        const std::uint64_t at = patch.address - body.begin;
        const std::size_t size = std::min<std::size_t>(patch.size, patch.after.size());
        if (at < code.size() && code.compare(at, size, patch.after.data(), size) == 0)
          code.replace(at, size, patch.before.data(), size);
      }
    }
  }
  if (code != body.bytes) throw Unsafe(differs_from_file);
}

std::vector<Patcher::Region> Patcher::read_regions(const std::vector<Area>& areas) const {
  std::vector<Region> regions;
  for (const Area& area : areas) {
    if (!area.is_code || !area.path.empty() || area.end - area.begin < keys_offset) continue;
    const std::uint64_t base = area.end - keys_offset;
    const auto header = process_.get<Header>(base);
    if (header.magic != magic || header.points >= cell_count || header.plans > most_plans) continue;
    regions.push_back({base, process_.get<Point>(base + points_offset, header.points),
                       process_.get<Plan>(base + plans_offset, header.plans)});
  }
  return regions;
}

/// The header goes last, so that it counts only what is there.
void Patcher::save(const Region& region) const {
  process_.write(region.base + points_offset, bytes_of(region.points));
  process_.write(region.base + plans_offset, bytes_of(region.plans));
  process_.put(region.base, Header{magic, static_cast<std::uint32_t>(region.points.size()),
                                   static_cast<std::uint32_t>(region.plans.size())});
}

bool Patcher::is_ours(const User& user) const { return user.process == getpid() && user.serial == serial_; }

bool Patcher::needs_cleaning() const {
  for (const Region& region : read_regions(process_.areas())) {
    for (const Plan& plan : region.plans) {
      bool is_used = false;
      for (const Point& point : region.points) {
        for (const User& user : point.users) {
          if (point.function != plan.function || user.wants == 0) continue;
          if (is_ours(user) || record::has_ended(user.process)) return true;
          is_used = true;
        }
      }
      if (plan.is_installed != 0 && !is_used) return true;
    }
  }
  return false;
}

void Patcher::inspect_threads(const Stop& stop) {
  constexpr std::size_t searched_words = 256;
  std::vector<std::size_t> matches(searched_words);
  for (const Stop::Thread& thread : stop.threads()) {
    if (process_.get<std::uint64_t>(thread.registers.fs_base) == 0) throw Unsafe("a thread has no thread pointer");
    const auto words = process_.get<pid_t>(thread.registers.fs_base, searched_words);
    for (std::size_t i = 0; i < words.size(); ++i) matches[i] += words[i] == thread.id ? 1 : 0;
  }
  id_offset_ = (std::ranges::max_element(matches) - matches.begin()) * sizeof(pid_t);
}

Patcher::Region Patcher::make_region(Stop& stop, const Loaded& near) {
  const std::vector<Area> areas = process_.areas();
  const std::optional<std::uint64_t> base = find_gap(areas, near);
  if (!base) throw Unsafe("there is no free memory near enough to it");
  const std::uint64_t spare = find_spare_code(process_, image_, areas);
  const auto map = [&](std::uint64_t address, std::uint64_t bytes, std::uint64_t access) {
    const long result =
        stop.call(spare, SYS_mmap,
                  {address, bytes, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, ~0UL, 0});
    if (result != static_cast<long>(address))
      throw Unsafe(
          fmt::format("the program may not map memory for probes ({})", std::strerror(static_cast<int>(-result))));
  };
  map(*base, keys_offset, PROT_READ | PROT_EXEC);
  map(*base + keys_offset, region_bytes - keys_offset, PROT_READ | PROT_WRITE);
  process_.write(*base + hooks_offset, hook_code());
  return {*base};
}

void Patcher::enrol(Stop& stop, std::vector<Region>& regions, Spot spot, unsigned wants) {
  const std::uint64_t function = body_at(spot.address).begin;
  const Loaded& loaded = *image_.module_at(function);
  auto region = std::ranges::find_if(
      regions, [&](const Region& one) { return std::ranges::count(one.points, function, &Point::function) > 0; });
  if (region == regions.end())
    region = std::ranges::find_if(regions, [&](const Region& one) { return is_near(one.base, loaded); });
  if (region == regions.end()) region = regions.insert(regions.end(), make_region(stop, loaded));
  auto point =
      std::ranges::find(region->points, spot, [](const Point& one) { return Spot{one.address, one.is_loop != 0}; });
  if (point == region->points.end()) {
    if (region->points.size() + 1 == cell_count) throw Unsafe("255 places near it have been probed already");
    point = region->points.insert(point, {spot.address, function, spot.is_loop ? 1U : 0U});
  }
  const auto user = std::ranges::find(point->users, 0, &User::wants);
  if (user == point->users.end()) throw Unsafe("five other Culprits probe it already");
  *user = {getpid(), serial_, static_cast<std::uint16_t>(wants)};
  places_[spot] = {region->base, static_cast<std::uint32_t>((point - region->points.begin() + 1) * sizeof(Cell))};
  save(*region);
}

HookSites Patcher::hook_sites_for(const Region& region, std::uint64_t function) {
  std::vector<unsigned> wants(region.points.size());
  std::map<std::uint64_t, std::uint32_t> heirs;
  for (std::size_t i = 0; i < wants.size(); ++i) {
    for (const User& user : region.points[i].users) wants[i] |= user.wants;
    if ((wants[i] & times) != 0) heirs[region.points[i].address] = (i + 1) * sizeof(Cell);
  }
  HookSites hook_sites;
  for (std::size_t i = 0; i < wants.size(); ++i) {
    const Point& point = region.points[i];
    if (point.function == function && wants[i] != 0 && image_.function_at(function))
      add_hooks(body_at(function), {point.address, point.is_loop != 0}, wants[i], (i + 1) * sizeof(Cell), heirs,
                hook_sites);
  }
  return hook_sites;
}

void Patcher::remove(Stop& stop, const Region& region, Plan& plan) const {
  const std::vector<Patch> patches = patches_of(plan);
  for (const Patch& patch : std::views::reverse(patches)) {
    // A library that was unloaded has taken its patches along.
    if (process_.read(patch.address, patch.size) != std::string_view(patch.after.data(), patch.size)) continue;
    if (patch.origin != patch.address) stop.move({{patch.address, patch.origin}});
    process_.write(patch.address, {patch.before.data(), patch.size});
  }
  plan.is_installed = 0;
  save(region);
}

void Patcher::install(Stop& stop, const Region& region, Plan& plan, const Detour& detour) {
  const Body& body = body_at(plan.function);
  if (process_.read(body.begin, body.bytes.size()) != body.bytes) throw Unsafe(differs_from_file);
  // A thread in an earlier copy may be about to go back to where a new patch would be.
  for (const Plan& other : region.plans) {
    const auto is_inside = [&](const Stop::Thread& thread) {
      const auto top = process_.get<std::uint64_t>(thread.registers.rsp, 8);
      const auto is_copy = [&](std::uint64_t address) { return address - other.code < other.code_bytes; };
      const bool is_in_hook = thread.registers.rip - (region.base + hooks_offset) < code_offset - hooks_offset;
      return is_copy(thread.registers.rip) || (is_in_hook && std::ranges::any_of(top, is_copy));
    };
    if (other.function == plan.function && &other != &plan && std::ranges::any_of(stop.threads(), is_inside))
      throw TryAgain();
  }
  plan.is_installed = 1;
  save(region);
  stop.move(detour.moves);
  for (const Patch& patch : detour.patches) process_.write(patch.address, {patch.after.data(), patch.size});
}

void Patcher::reconcile(Stop& stop, Region& region, std::uint64_t function) {
  const HookSites hook_sites = hook_sites_for(region, function);
  const bool is_wanted = !hook_sites.at_entry.empty() || !hook_sites.before.empty();
  const auto plan_at = [&](std::uint64_t address) {
    return plan_detour(body_at(function), hook_sites, region.base, address);
  };
  const std::uint64_t hash =
      is_wanted ? std::hash<std::string>()(plan_at(region.base).code + body_at(function).bytes) : 0;
  std::uint64_t free = region.base + code_offset;
  for (Plan& plan : region.plans) {
    if (plan.function == function && plan.hash != hash && plan.is_installed != 0) remove(stop, region, plan);
    free = (plan.code + plan.code_bytes + plan.patch_count * sizeof(Patch) + 63) / 64 * 64;
  }
  if (!is_wanted) return;
  auto plan = std::ranges::find(region.plans, std::pair(function, hash),
                                [](const Plan& one) { return std::pair(one.function, one.hash); });
  const Detour detour = plan_at(plan != region.plans.end() ? plan->code : free);
  if (plan == region.plans.end()) {
    const std::string all = detour.code + std::string(bytes_of(detour.patches));
    if (region.plans.size() == most_plans || free + all.size() > region.base + keys_offset)
      throw Unsafe("the memory for probes is full");
    process_.write(free, all);
    plan = region.plans.insert(plan, {function, hash, free, detour.code.size(), detour.patches.size()});
  }
  stretches_.insert(detour.stretches.begin(), detour.stretches.end());
  const auto is_in = [&](const Patch& patch) {
    return process_.read(patch.address, patch.size) == std::string_view(patch.after.data(), patch.size);
  };
  if (plan->is_installed != 0 && std::ranges::all_of(detour.patches, is_in)) return;
  if (plan->is_installed != 0) remove(stop, region, *plan);
  install(stop, region, *plan, detour);
}

Ns Patcher::apply(const Wants& wanted) {
  for (const auto& [spot, wants] : wanted) body_at(spot.address);
  return Stop::during(process_, [&](Stop& stop) {
    if (!wanted.empty()) inspect_threads(stop);
    // The code may have changed since it was checked, and now it cannot.
    const std::vector<Area> areas = process_.areas();
    for (const auto& [spot, wants] : wanted) compare_with_file(body_at(spot.address), areas);
    std::vector<Region> regions = read_regions(areas);
    for (Region& region : regions) {
      for (Point& point : region.points) {
        for (User& user : point.users) {
          if (user.wants != 0 && (is_ours(user) || record::has_ended(user.process))) user = {};
        }
      }
      save(region);
    }
    for (const auto& [spot, wants] : wanted) enrol(stop, regions, spot, wants);
    for (Region& region : regions) {
      std::set<std::uint64_t> functions;
      for (const Point& point : region.points) functions.insert(point.function);
      for (const std::uint64_t function : functions) reconcile(stop, region, function);
    }
  });
}

std::variant<std::monostate, std::uint64_t, Spot> Patcher::explain(const wire::Registers& registers) const {
  const std::uint64_t address = registers[wire::program_counter];
  const auto place =
      std::ranges::find_if(places_, [&](const auto& entry) { return address - entry.second.region < keys_offset; });
  if (place == places_.end()) return {};
  const std::uint64_t region = place->second.region;
  // In a hook, rsi is the cell's offset or its address.
  const std::uint64_t argument = registers[4];
  std::uint64_t cell =
      (argument >= region + slots_offset && argument < region + region_bytes ? argument - region - slots_offset
                                                                             : argument) %
      slot_bytes;
  if (address >= region + code_offset) {
    const auto after = stretches_.upper_bound(address);
    if (after == stretches_.begin()) return {};
    if (std::prev(after)->second.cell == 0) return std::prev(after)->second.original;
    cell = std::prev(after)->second.cell;
  }
  for (const auto& [spot, own] : places_) {
    if (own.region == region && own.cell == cell) return spot;
  }
  return Spot();
}

}  // namespace culprit::live
