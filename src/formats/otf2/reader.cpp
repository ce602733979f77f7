#include "formats/otf2/reader.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/parcel.hpp"
#include "base/progress.hpp"
#include "formats/otf2/events.hpp"

namespace culprit::formats::otf2 {
namespace {

using events::Damage;
using events::LocationId;

/// A file that is no longer has only its header and its end.
constexpr std::uint64_t empty_file_bytes = 20;

std::uint64_t size_of(const Path& path) {
  std::error_code problem;
  const std::uint64_t size = std::filesystem::file_size(path, problem);
  return problem ? 0 : size;
}

void select(OTF2_Reader* reader, const std::vector<OTF2_LocationRef>& locations) {
  for (const OTF2_LocationRef location : locations) OTF2_Reader_SelectLocation(reader, location);
  if (OTF2_Reader_OpenDefFiles(reader) != OTF2_SUCCESS || OTF2_Reader_OpenEvtFiles(reader) != OTF2_SUCCESS)
    throw Error(fmt::format("its event files cannot be opened ({}). Copy the whole archive, with its folder.",
                            library_error()));
}

/// They map the location's own numbers to the global ones, and correct its clock.
bool read_local_definitions(OTF2_Reader* reader, const Path& path, OTF2_LocationRef location) {
  const std::uint64_t size = size_of(path);
  if (size <= empty_file_bytes) return true;
  OTF2_DefReader* definitions = is_whole(path) ? OTF2_Reader_GetDefReader(reader, location) : nullptr;
  if (definitions == nullptr) return false;
  std::uint64_t count = 0;
  const bool is_read = OTF2_Reader_ReadLocalDefinitions(reader, definitions, size, &count) == OTF2_SUCCESS;
  OTF2_Reader_CloseDefReader(reader, definitions);
  return is_read;
}

void read_location(Archive& archive, OTF2_Reader* reader, Definitions& definitions, LocationId id,
                   events::Shard& shard) {
  const OTF2_LocationRef location = definitions.locations[id];
  const Path path = archive.file_of(location, "evt");
  const std::uint64_t size = size_of(path);
  shard.bytes += size;
  Archive::Reader mended(nullptr, OTF2_Reader_Close);
  if (size > 0 && !is_whole(path)) {
    mended = archive.open_mended(location);
    select(reader = mended.get(), {location});
  }
  OTF2_EvtReader* events = size > 0 ? OTF2_Reader_GetEvtReader(reader, location) : nullptr;
  if (events == nullptr || !read_local_definitions(reader, archive.file_of(location, "def"), location)) {
    if (!shard.layout.locations[id].is_profile_only && !definitions.silent.contains(location))
      ++shard.damages[Damage::unread_location];
  } else if (!read_events(reader, events, size, definitions, id, shard) || mended) {
    ++shard.damages[Damage::cut_file];
  }
  if (events != nullptr) OTF2_Reader_CloseEvtReader(reader, events);
}

events::Shard read_own(const Path& anchor, const Exchange& exchange) {
  const CrashGuard guard(anchor);
  Archive archive(anchor);
  if (!is_whole(archive.definitions()))
    throw Error(
        fmt::format("{} is cut off or unreadable. Copy the archive again.", archive.definitions().filename().string()));
  const Archive::Reader reader = archive.open();
  events::Shard shard;
  Definitions definitions = read_definitions(reader.get(), shard);
  if (exchange.rank() != 0) shard.damages = {};
  std::vector<OTF2_LocationRef> own;
  for (const LocationId id : shard.layout.locations.ids()) {
    shard.layout.holders.add(id.index % exchange.size());
    if (shard.layout.holders[id] == exchange.rank()) own.push_back(definitions.locations[id]);
  }
  if (!own.empty()) select(reader.get(), own);
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (exchange.rank() == 0) show_progress("reading the trace", ratio(static_cast<Ns>(i), std::ssize(own)));
    read_location(archive, reader.get(), definitions, LocationId(i * exchange.size() + exchange.rank()), shard);
  }
  return shard;
}

}  // namespace

events::Shard read(const Path& anchor, Exchange& exchange) {
  events::Shard shard = read_own(anchor, exchange);
  Packer packer;
  packer.put(shard.layout.program);
  Unpacker(packer.share(exchange).front()).get(shard.layout.program);
  shard.layout.format = "otf2";
  shard.layout.remedy =
      "Trace MPI, OpenMP or pthreads with Score-P, which records messages, teams and locks, or run 'culprit diagnose "
      "-- PROGRAM'.";
  if (sum_over(exchange, shard.events) == 0 && any(exchange, shard.damages[Damage::unread_location] > 0))
    throw Error("none of its event files can be read. Copy the whole archive, with its folder.");
  return shard;
}

}  // namespace culprit::formats::otf2
