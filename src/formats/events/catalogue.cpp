#include "formats/events/catalogue.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace culprit::formats::events {
namespace {

[[noreturn]] void refuse(std::string_view what) {
  throw Error(
      fmt::format("it has more than {} different {}, which is the limit. Trace with a filter, or keep changing "
                  "values out of the names.",
                  format_count(most_paths), what));
}

}  // namespace

Catalogue::Catalogue() { paths.add({{}, intern(Region{"", Role::user, false})}); }

RegionId Catalogue::intern(const Region& region) {
  const auto [entry, is_new] = region_ids_.try_emplace(region, regions.size());
  if (!is_new) return entry->second;
  if (regions.size() >= most_paths) refuse("regions");
  regions.add(region);
  return sums.add({.role = region.role});
}

RegionId Catalogue::named(std::string_view name) {
  if (const auto known = names_.find(name); known != names_.end()) return known->second;
  return names_[std::string(name)] = intern(Region{printable(name), role_of(name)});
}

StackId Catalogue::add_path(StackId caller, RegionId region) {
  if (paths.size() >= most_paths) refuse("call paths");
  const PathNode above = paths[caller];
  const StackId path =
      above.depth < deepest_path ? paths.add({caller, region, above.depth + 1}) : push(above.caller, region);
  return path_ids_[word_of(caller.index, region.index)] = path;
}

}  // namespace culprit::formats::events
