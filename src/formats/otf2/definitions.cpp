#include "formats/otf2/definitions.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "formats/export/vocabulary.hpp"
#include "formats/text/input.hpp"

namespace culprit::formats::otf2 {
namespace {

using events::Damage;
using events::LocationId;
using events::Role;
using Ref = std::uint32_t;

constexpr Ref undefined = OTF2_UNDEFINED_UINT32;
constexpr std::size_t most_members = 1U << 27U;

/// The definitions as the file has them.
struct Raw : Callee {
  struct Location {
    Ref name;
    OTF2_LocationType type;
    Ref process;
  };
  struct Region {
    Ref name;
    OTF2_RegionRole role;
    OTF2_Paradigm paradigm;
    Ref file;
    std::uint32_t line;
  };
  struct Group {
    OTF2_GroupType type = OTF2_GROUP_TYPE_UNKNOWN;
    OTF2_Paradigm paradigm = OTF2_PARADIGM_UNKNOWN;
    bool has_global_ranks = false;
    std::vector<std::uint64_t> members;
  };

  Definitions known;
  std::int64_t repeats = 0;
  std::map<OTF2_LocationRef, Location> locations;
  std::map<Ref, Ref> creators, windows, parameters;
  std::map<Ref, Region> regions;
  std::map<Ref, Group> groups;
  std::map<OTF2_Paradigm, std::vector<std::uint64_t>> worlds;
  std::map<Ref, std::array<Ref, 3>> communicators;  ///< The name and one or two groups.
  std::map<Ref, std::pair<Ref, std::uint32_t>> lines;
  std::map<Ref, std::array<Ref, 3>> contexts;  ///< The region, the line and the parent.

  template <class Map>
  void define(Map& map, typename Map::key_type key, typename Map::mapped_type value) {
    repeats += map.insert_or_assign(key, std::move(value)).second ? 0 : 1;
  }

  void clock(std::uint64_t resolution, std::uint64_t offset, std::uint64_t /*length*/, std::uint64_t /*date*/) {
    std::tie(known.ticks_per_second, known.origin) = std::pair(resolution, offset);
  }
  void string(Ref self, const char* text) { define(known.strings, self, printable(text::as_utf8(text))); }
  void process(Ref self, Ref /*name*/, OTF2_LocationGroupType /*type*/, Ref /*node*/, Ref creator) {
    define(creators, self, creator);
  }
  void location(OTF2_LocationRef self, Ref name, OTF2_LocationType type, std::uint64_t count, Ref process) {
    if (count == 0) known.silent.insert(self);
    define(locations, self, {name, type, process});
    events::check_locations(locations.size());
  }
  void region(Ref self, Ref name, Ref /*canonical*/, Ref /*description*/, OTF2_RegionRole role, OTF2_Paradigm paradigm,
              OTF2_RegionFlag /*flags*/, Ref file, std::uint32_t line, std::uint32_t /*last_line*/) {
    define(regions, self, {name, role, paradigm, file, line});
  }
  void group(Ref self, Ref /*name*/, OTF2_GroupType type, OTF2_Paradigm paradigm, OTF2_GroupFlag flags,
             std::uint32_t size, const std::uint64_t* members) {
    if (type == OTF2_GROUP_TYPE_COMM_LOCATIONS) worlds[paradigm].assign(members, members + size);
    define(groups, self, {type, paradigm, (flags & OTF2_GROUP_FLAG_GLOBAL_MEMBERS) != 0, {members, members + size}});
  }
  void communicator(Ref self, Ref name, Ref group, Ref /*parent*/, OTF2_CommFlag /*flags*/) {
    define(communicators, self, {name, group, undefined});
  }
  void intercommunicator(Ref self, Ref name, Ref one, Ref other, Ref /*common*/, OTF2_CommFlag /*flags*/) {
    define(communicators, self, {name, one, other});
  }
  void window(Ref self, Ref /*name*/, Ref communicator, OTF2_RmaWinFlag /*flags*/) {
    define(windows, self, communicator);
  }
  void parameter(Ref self, Ref name, OTF2_ParameterType /*type*/) { define(parameters, self, name); }
  void line(Ref self, Ref file, std::uint32_t number) { define(lines, self, {file, number}); }
  void context(Ref self, Ref region, Ref line, Ref parent) { define(contexts, self, {region, line, parent}); }
};

template <auto Method, class... Arguments>
OTF2_CallbackCode on_definition(void* data, Arguments... arguments) {
  Raw& raw = *static_cast<Raw*>(data);
  return raw.attempt([&] { (raw.*Method)(arguments...); });
}

void read_raw(OTF2_Reader* reader, Raw& raw) {
  const std::unique_ptr<OTF2_GlobalDefReaderCallbacks, void (*)(OTF2_GlobalDefReaderCallbacks*)> callbacks(
      OTF2_GlobalDefReaderCallbacks_New(), OTF2_GlobalDefReaderCallbacks_Delete);
  OTF2_GlobalDefReaderCallbacks* all = callbacks.get();
  OTF2_GlobalDefReaderCallbacks_SetClockPropertiesCallback(all, on_definition<&Raw::clock>);
  OTF2_GlobalDefReaderCallbacks_SetStringCallback(all, on_definition<&Raw::string>);
  OTF2_GlobalDefReaderCallbacks_SetLocationGroupCallback(all, on_definition<&Raw::process>);
  OTF2_GlobalDefReaderCallbacks_SetLocationCallback(all, on_definition<&Raw::location>);
  OTF2_GlobalDefReaderCallbacks_SetRegionCallback(all, on_definition<&Raw::region>);
  OTF2_GlobalDefReaderCallbacks_SetGroupCallback(all, on_definition<&Raw::group>);
  OTF2_GlobalDefReaderCallbacks_SetCommCallback(all, on_definition<&Raw::communicator>);
  OTF2_GlobalDefReaderCallbacks_SetInterCommCallback(all, on_definition<&Raw::intercommunicator>);
  OTF2_GlobalDefReaderCallbacks_SetRmaWinCallback(all, on_definition<&Raw::window>);
  OTF2_GlobalDefReaderCallbacks_SetParameterCallback(all, on_definition<&Raw::parameter>);
  OTF2_GlobalDefReaderCallbacks_SetSourceCodeLocationCallback(all, on_definition<&Raw::line>);
  OTF2_GlobalDefReaderCallbacks_SetCallingContextCallback(all, on_definition<&Raw::context>);
  OTF2_GlobalDefReader* definitions = OTF2_Reader_GetGlobalDefReader(reader);
  std::uint64_t count = 0;
  const bool is_read = definitions != nullptr &&
                       OTF2_Reader_RegisterGlobalDefCallbacks(reader, definitions, all, &raw) == OTF2_SUCCESS &&
                       OTF2_Reader_ReadAllGlobalDefinitions(reader, definitions, &count) == OTF2_SUCCESS;
  raw.rethrow();
  if (!is_read) throw Error(fmt::format("its definitions are damaged ({}). Copy the archive again.", library_error()));
  OTF2_Reader_CloseGlobalDefReader(reader, definitions);
}

Role role_of(const Raw::Region& region, std::string_view name, bool states_waits) {
  if (states_waits) {
    using exports::Category;
    const bool is_call = region.paradigm != OTF2_PARADIGM_USER;
    return exports::role_of(region.role == OTF2_REGION_ROLE_FILE_IO   ? Category::io
                            : region.paradigm == OTF2_PARADIGM_MPI    ? Category::mpi
                            : region.paradigm == OTF2_PARADIGM_OPENMP ? Category::openmp
                            : is_call                                 ? Category::threads
                                                                      : Category::user,
                            name);
  }
  const Role by_name = events::role_of(name);
  if (region.paradigm == OTF2_PARADIGM_COMPILER && name.starts_with("mpi_")) return Role::user;
  if (by_name != Role::user) return by_name;
  const bool is_openmp = region.paradigm == OTF2_PARADIGM_OPENMP;
  switch (region.role) {
    case OTF2_REGION_ROLE_BARRIER:
    case OTF2_REGION_ROLE_IMPLICIT_BARRIER:
      if (is_openmp) return Role::openmp_barrier;
      break;
    case OTF2_REGION_ROLE_TASK_WAIT: return Role::openmp_task_wait;
    case OTF2_REGION_ROLE_CRITICAL: return Role::openmp_blocking;
    case OTF2_REGION_ROLE_FILE_IO:
    case OTF2_REGION_ROLE_FILE_IO_METADATA: return Role::io;
    default: break;
  }
  if (region.paradigm == OTF2_PARADIGM_MPI || region.paradigm == OTF2_PARADIGM_SHMEM) return Role::mpi_blocking;
  return region.paradigm == OTF2_PARADIGM_MEASUREMENT_SYSTEM && contains(name, "FLUSH") ? Role::fixed : Role::user;
}

class Resolver {
 public:
  Resolver(Raw& raw, events::Shard& shard) : raw_(raw), known_(raw.known), shard_(shard), layout_(shard.layout) {}

  void resolve() {
    place_locations();
    for (const auto& [self, region] : raw_.regions) {
      const std::string name = text_of(region.name).empty() ? fmt::format("region {}", self) : text_of(region.name);
      known_.regions[self] = shard_.catalogue.intern(events::Region{name, role_of(region, name, layout_.states_waits),
                                                                    true, text_of(region.file), line_of(region.line)});
    }
    for (const auto& [self, parts] : raw_.communicators) add_communicator(self, parts);
    for (const auto& [self, communicator] : raw_.windows) {
      if (const events::GroupId group = value_at(known_.communicators, communicator).group)
        known_.windows[self] = add_group({"", layout_.groups[group].members});
    }
    for (const auto& [self, context] : raw_.contexts) add_context(self);
    for (const auto& [self, name] : raw_.parameters) {
      const std::string text = text_of(name);
      const bool releases = text.starts_with(exports::releases_parameter);
      if (!layout_.states_waits || (!releases && !text.starts_with(exports::waits_parameter))) continue;
      if (const auto kind = exports::wait_named(text.substr(text.find(':') + 2)))
        known_.statements[self] = {*kind, releases};
    }
  }

 private:
  [[nodiscard]] std::string text_of(Ref string) const { return value_at(known_.strings, string); }
  static int line_of(std::uint32_t line) { return line < 1U << 30U ? static_cast<int>(line) : 0; }

  /// In order of rank, and within a process in the order of their numbers.
  void place_locations() {
    const std::vector<std::uint64_t>& world = raw_.worlds[OTF2_PARADIGM_MPI];
    const auto process_of = [&](const Raw::Location& location) {
      const auto creator = raw_.creators.find(location.process);
      return creator != raw_.creators.end() && creator->second != undefined &&
                     location.type != OTF2_LOCATION_TYPE_CPU_THREAD
                 ? creator->second
                 : location.process;
    };
    std::map<OTF2_LocationRef, std::size_t> ranks;
    std::map<Ref, std::size_t> first_ranks;
    for (std::size_t rank = 0; rank < world.size(); ++rank) {
      const auto location = raw_.locations.find(world[rank]);
      if (location == raw_.locations.end()) continue;
      ranks.emplace(world[rank], rank);
      first_ranks.emplace(process_of(location->second), rank);
    }
    std::map<std::pair<std::size_t, Ref>, std::vector<OTF2_LocationRef>> processes;
    for (const auto& [self, location] : raw_.locations) {
      const Ref process = process_of(location);
      processes[{ranks.contains(self)            ? ranks[self]
                 : first_ranks.contains(process) ? first_ranks[process]
                                                 : world.size(),
                 process}]
          .push_back(self);
    }
    for (const auto& [key, members] : processes) {
      const trace::ProcessId process =
          layout_.processes.add({.rank = key.first < world.size() ? static_cast<int>(key.first) : -1});
      for (const OTF2_LocationRef self : members) {
        const Raw::Location& location = raw_.locations[self];
        const bool is_profile_only =
            location.type != OTF2_LOCATION_TYPE_CPU_THREAD && location.type != OTF2_LOCATION_TYPE_UNKNOWN;
        ids_[self] = layout_.locations.add({.process = process,
                                            .name = is_profile_only ? text_of(location.name) : "",
                                            .is_main = ranks.contains(self),
                                            .is_profile_only = is_profile_only});
        known_.locations.add(self);
      }
    }
    events::Group all{"MPI_COMM_WORLD"};
    for (const std::uint64_t member : world) all.members.push_back(value_at(ids_, member));
    layout_.world = add_group(std::move(all));
  }

  events::GroupId add_group(events::Group group) {
    if ((members_ += group.members.size()) > most_members) {
      throw Error(fmt::format(
          "its communicators have more than {} members in all, which is the limit. Trace a run that makes fewer.",
          format_count(most_members)));
    }
    return layout_.groups.add(std::move(group));
  }

  void add_communicator(Ref self, const std::array<Ref, 3>& parts) {
    events::Group group{text_of(parts[0])};
    Communicator& communicator = known_.communicators[self];
    for (const Ref side : {parts[1], parts[2]}) {
      const auto found = raw_.groups.find(side);
      if (found == raw_.groups.end() || found->second.type == OTF2_GROUP_TYPE_COMM_SELF) continue;
      const Raw::Group& raw = found->second;
      const std::vector<std::uint64_t>& world = raw_.worlds[raw.paradigm];
      communicator.first_side = group.members.size();
      communicator.has_global_ranks = raw.has_global_ranks;
      for (const std::uint64_t member : raw.members) {
        const bool is_index = raw.type == OTF2_GROUP_TYPE_COMM_GROUP && !world.empty();
        group.members.push_back(!is_index               ? value_at(ids_, member)
                                : member < world.size() ? value_at(ids_, world[member])
                                                        : LocationId());
      }
    }
    if (group.members.size() > 1) communicator.group = add_group(std::move(group));
  }

  void add_context(Ref self) {
    std::vector<Ref> chain;
    Ref at = self;
    for (; !known_.contexts.contains(at) && raw_.contexts.contains(at) && chain.size() <= raw_.contexts.size();
         at = raw_.contexts[at][2])
      chain.push_back(at);
    events::StackId stack = known_.contexts.contains(at) ? known_.contexts[at].stack : events::Catalogue::root;
    for (auto next = chain.rbegin(); next != chain.rend(); ++next) {
      const events::RegionId known = value_at(known_.regions, raw_.contexts[*next][0]);
      events::Region region = known ? shard_.catalogue.regions[known] : events::Region{"(unknown)"};
      const events::RegionId plain = shard_.catalogue.intern(region);
      if (const auto line = raw_.lines.find(raw_.contexts[*next][1]); line != raw_.lines.end())
        std::tie(region.file, region.line) = std::pair(text_of(line->second.first), line_of(line->second.second));
      stack = shard_.catalogue.push(stack, shard_.catalogue.intern(region));
      known_.contexts[*next] = {plain, stack};
    }
  }

  Raw& raw_;
  Definitions& known_;
  events::Shard& shard_;
  events::Layout& layout_;
  std::map<OTF2_LocationRef, LocationId> ids_;
  std::size_t members_ = 0;
};

}  // namespace

Definitions read_definitions(OTF2_Reader* reader, events::Shard& shard) {
  Raw raw;
  read_raw(reader, raw);
  if (raw.known.ticks_per_second == 0)
    throw Error("it does not define its clock, so its times have no unit. Check that the tracer finished.");
  bool states_waits = false;
  shard.layout.states_waits =
      OTF2_Reader_GetBoolProperty(reader, exports::stated_property, &states_waits) == OTF2_SUCCESS && states_waits;
  library_error();
  shard.damages[Damage::repeated_definition] = raw.repeats;
  Resolver(raw, shard).resolve();
  return std::move(raw.known);
}

}  // namespace culprit::formats::otf2
