#include <fmt/format.h>

#include "base/error.hpp"
#include "base/parcel.hpp"
#include "base/sort.hpp"
#include "base/text.hpp"
#include "formats/events/assembly.hpp"
#include "symbols/demangle.hpp"

namespace culprit::formats::events {
namespace {

using Family = ObjectKey::Family;

constexpr std::size_t longest_site_name = 200;
constexpr std::size_t most_objects = 1U << 24U;

std::vector<std::string> share(const Catalogue& catalogue, Exchange& exchange) {
  Packer packer;
  packer.put(catalogue.regions.size());
  for (const RegionId id : catalogue.regions.ids()) {
    const Region& region = catalogue.regions[id];
    packer.put(region.name, region.role, region.is_counted, region.file, region.line, catalogue.sums[id]);
  }
  packer.put(std::vector(catalogue.paths.begin() + 1, catalogue.paths.end()),
             std::vector(catalogue.objects.begin(), catalogue.objects.end()));
  return packer.share(exchange);
}

struct Sums {
  bool is_span = false;
  std::int64_t calls = 0;
  __extension__ __int128 inclusive = 0, outermost = 0, exclusive = 0;
};

/// Adds one partition's catalogue to `all`, and returns the ids that its paths have there.
std::vector<StackId> merge(std::string_view parcel, Catalogue& all, std::map<std::string, Sums>& sums) {
  Unpacker unpacker(parcel);
  std::size_t count = 0;
  unpacker.get(count);
  std::vector<RegionId> regions(count);
  for (RegionId& id : regions) {
    Region region;
    RegionSums own;
    unpacker.get(region.name, region.role, region.is_counted, region.file, region.line, own);
    id = all.intern(region);
    if (!region.is_counted || (own.calls == 0 && own.inclusive == 0)) continue;
    Sums& sum = sums[region.name];
    const bool is_span = region.role == Role::span;
    sum = {is_span, sum.calls + own.calls, sum.inclusive + own.inclusive, sum.outermost + own.outermost,
           is_span ? 0 : sum.exclusive + own.exclusive};
  }
  std::vector<PathNode> nodes;
  std::vector<ObjectKey> objects;
  unpacker.get(nodes, objects);
  std::vector<StackId> paths{Catalogue::root};
  for (const PathNode& node : nodes) paths.push_back(all.push(paths[node.caller.index], regions[node.region.index]));
  for (const ObjectKey& key : objects) all.intern(key);
  return paths;
}

std::vector<diagnosis::Region> list_regions(const std::map<std::string, Sums>& sums) {
  const auto seconds = [](auto time) { return static_cast<double>(time) / second; };
  std::vector<diagnosis::Region> regions;
  regions.reserve(sums.size());
  for (const auto& [name, sum] : sums) {
    regions.push_back({name, sum.calls > 0 ? std::optional(sum.calls) : std::nullopt, seconds(sum.inclusive),
                       seconds(sum.exclusive), seconds(sum.outermost)});
  }
  rank_by(regions, &diagnosis::Region::inclusive_s);
  std::ranges::stable_partition(regions, [&](const diagnosis::Region& one) { return !sums.at(one.name).is_span; });
  return regions;
}

trace::FrameId frame_for(const Region& region, std::size_t rank, const Layout& layout, trace::Code& code) {
  std::string name = region.name.starts_with("_Z") ? symbols::demangle(region.name) : region.name;
  if (!is_work(region.role)) name = name.substr(0, name.find(" @"));
  if (name.empty() && region.is_counted) name = "(unnamed)";
  if (name.empty()) name = layout.program.empty() ? "(untraced code)" : layout.program;
  const trace::FunctionId function =
      code.intern(trace::Function{.name = shorten(name, longest_site_name),
                                  .is_runtime = !is_work(region.role) || region.role == Role::library,
                                  .loads_data = region.role == Role::loader});
  return code.intern(trace::Frame{function, region.line > 0 ? region.file : "", region.line, "", rank,
                                  region.is_counted ? region.name : ""});
}

/// Numbers the paths level by level, each level in the order of callers and then of regions.
Table<StackId, StackId> build_code(const Catalogue& all, const Layout& layout, trace::Code& code) {
  std::vector<RegionId> sorted = all.regions.ids();
  std::ranges::sort(sorted, {}, [&](RegionId id) -> const Region& { return all.regions[id]; });
  std::vector<bool> is_used(sorted.size());
  for (const PathNode& node : all.paths) is_used[node.region.index] = true;
  std::erase_if(sorted, [&](RegionId id) { return !is_used[id.index]; });
  Table<RegionId, trace::FrameId> frames(all.regions.size());
  for (std::size_t rank = 0; rank < sorted.size(); ++rank)
    frames[sorted[rank]] = frame_for(all.regions[sorted[rank]], rank, layout, code);

  std::vector<std::vector<StackId>> levels(deepest_path + 1);
  for (const StackId id : all.paths.ids()) levels[all.paths[id].depth].push_back(id);
  Table<StackId, StackId> stacks(all.paths.size());
  const auto place_of = [&](StackId id) {
    const PathNode& node = all.paths[id];
    // Only a call needs the stand-in for the program as its caller.
    const bool has_caller = node.depth > 1 || (node.depth == 1 && !is_work(all.regions[node.region].role));
    return std::pair(has_caller ? stacks[node.caller] : StackId(), frames[node.region]);
  };
  for (std::vector<StackId>& level : levels) {
    std::ranges::sort(level, {}, place_of);
    for (const StackId id : level) stacks[id] = code.push(place_of(id).first, place_of(id).second);
  }
  return stacks;
}

trace::Object describe(const ObjectKey& key, const Layout& layout) {
  trace::Object object{.kind = trace::ObjectKind::handoff, .wait = key.wait};
  using enum trace::ObjectType;
  constexpr std::array types{communicator, barrier, mutex, critical_section, openmp_lock,
                             thread,       task,    flow,  dependency};
  constexpr std::array constructs{"parallel", "for", "sections", "single"};
  object.type = key.family == Family::device ? static_cast<trace::ObjectType>(key.scope)
                                             : types[static_cast<std::size_t>(key.family)];
  object.name = name_of(object.type);
  if (key.family == Family::communicator && GroupId(key.scope)) {
    const Group& group = layout.groups[GroupId(key.scope)];
    object.is_named = !group.name.empty();
    object.name = object.is_named ? group.name : fmt::format("communicator of {} ranks", group.members.size());
  } else if (key.family == Family::team) {
    if (key.wait == WaitKind::idle) object.type = parallel_region;
    object.name = key.wait == WaitKind::barrier && key.id == 0 ? "for" : constructs[key.id];
  } else if (key.family >= Family::mutex && key.family <= Family::openmp_lock) {
    object.kind = trace::ObjectKind::lock;
    object.name = fmt::format("{} {}", name_of(object.type), key.id);
  }
  return object;
}

}  // namespace

void unify(Assembly& assembly) {
  const Shard& shard = assembly.shard;
  trace::Trace& trace = assembly.trace;
  Catalogue all;
  std::map<std::string, Sums> sums;
  std::vector<StackId> own_paths;
  const std::vector<std::string> parcels = share(shard.catalogue, assembly.exchange);
  for (std::size_t sender = 0; sender < parcels.size(); ++sender) {
    std::vector<StackId> paths = merge(parcels[sender], all, sums);
    if (sender == assembly.exchange.rank()) own_paths = std::move(paths);
  }
  trace.regions = list_regions(sums);
  const Table<StackId, StackId> stacks = build_code(all, shard.layout, trace.code);
  for (const StackId id : own_paths) assembly.stacks.add(stacks[id]);
  trace.outside = stacks[Catalogue::root];

  if (all.objects.size() > most_objects) {
    throw Error(fmt::format("it has more than {} locks and communicators, which is the limit. Trace a shorter run.",
                            format_count(most_objects)));
  }
  std::vector<ObjectKey> keys(all.objects.begin(), all.objects.end());
  std::ranges::sort(keys);
  for (const ObjectKey& key : keys) trace.objects.add(describe(key, shard.layout));
  for (const ObjectKey& key : shard.catalogue.objects)
    assembly.objects.add(ObjectId(std::ranges::lower_bound(keys, key) - keys.begin()));
}

}  // namespace culprit::formats::events
