#include <fmt/format.h>

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/progress.hpp"
#include "base/sort.hpp"
#include "formats/export/writers.hpp"
#include "formats/otf2/library.hpp"

namespace culprit::formats::exports {
namespace {

namespace fs = std::filesystem;
using Kind = Moment::Kind;

constexpr OTF2_CommRef world = 0;
constexpr std::uint32_t wait_kinds = trace::wait_names.size();

std::pair<OTF2_RegionRole, OTF2_Paradigm> class_of(const Region& region) {
  switch (region.category) {
    case Category::mpi: return {OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_MPI};
    case Category::openmp: return {OTF2_REGION_ROLE_WRAPPER, OTF2_PARADIGM_OPENMP};
    case Category::threads: return {OTF2_REGION_ROLE_WRAPPER, OTF2_PARADIGM_PTHREAD};
    case Category::io: return {OTF2_REGION_ROLE_FILE_IO, OTF2_PARADIGM_NONE};
    default: return {OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_USER};
  }
}

class ArchiveWriter {
 public:
  ArchiveWriter(const Subject& subject, const Path& stem)
      : trace_(subject.trace),
        story_(trace_, subject.waits),
        stem_(stem),
        ranks_(trace_.processes.size()),
        counts_(trace_.locations.size()) {
    for (const LocationId id : trace_.locations.ids()) {
      if (trace_.is_rank(id)) mains_.push_back(id.index);
      for (const Moment& moment : story_.moments(id)) {
        if (moment.kind == Kind::acquire) takings_[moment.id].push_back(moment.time);
      }
    }
    const auto process_of = [&](std::uint64_t index) -> const trace::Process& {
      return trace_.process_of(LocationId(index));
    };
    sort_by(mains_, [&](std::uint64_t index) { return std::pair(process_of(index).job, process_of(index).rank); });
    for (std::uint32_t rank = 0; rank < mains_.size(); ++rank)
      ranks_[trace_.locations[LocationId(mains_[rank])].process] = rank;
    for (auto& [lock, times] : takings_) std::ranges::sort(times);
  }

  void write() {
    otf2::silence_library();
    const std::uint64_t definition_chunk =
        std::clamp<std::uint64_t>(16 * trace_.locations.size(), OTF2_CHUNK_SIZE_MIN, OTF2_CHUNK_SIZE_MAX);
    archive_.reset(OTF2_Archive_Open(stem_.parent_path().c_str(), stem_.filename().c_str(), OTF2_FILEMODE_WRITE,
                                     OTF2_CHUNK_SIZE_MIN, definition_chunk, OTF2_SUBSTRATE_POSIX,
                                     OTF2_COMPRESSION_NONE));
    static constexpr OTF2_FlushCallbacks flushing{
        [](void* /*data*/, OTF2_FileType /*type*/, OTF2_LocationRef /*location*/, void* /*caller*/,
           bool /*is_final*/) -> OTF2_FlushType { return OTF2_FLUSH; },
        nullptr};
    OTF2_Archive* archive = archive_.get();
    check(OTF2_Archive_SetFlushCallbacks(archive, &flushing, nullptr));
    check(OTF2_Archive_SetSerialCollectiveCallbacks(archive));
    check(OTF2_Archive_SetCreator(archive, "Culprit"));
    if (trace_.has_dependencies) check(OTF2_Archive_SetBoolProperty(archive, stated_property, true, true));
    check(OTF2_Archive_OpenEvtFiles(archive));
    check(OTF2_Archive_OpenDefFiles(archive));
    for (const LocationId id : trace_.locations.ids()) {
      show_progress("writing the export", ratio(id.index, std::ssize(trace_.locations)));
      OTF2_EvtWriter* events = OTF2_Archive_GetEvtWriter(archive, id.index);
      story_.tell(id, [&](const Moment& moment) { check(write_moment(events, moment)); });
      check(OTF2_EvtWriter_GetNumberOfEvents(events, &counts_[id]));
      check(OTF2_Archive_CloseEvtWriter(archive, events));
      check(OTF2_Archive_CloseDefWriter(archive, OTF2_Archive_GetDefWriter(archive, id.index)));
    }
    check(OTF2_Archive_CloseDefFiles(archive));
    check(OTF2_Archive_CloseEvtFiles(archive));
    definitions_ = OTF2_Archive_GetGlobalDefWriter(archive);
    check(OTF2_GlobalDefWriter_WriteClockProperties(definitions_, second, 0, latest_, OTF2_UNDEFINED_TIMESTAMP));
    define_locations();
    define_code();
    check(OTF2_Archive_Close(archive_.release()));
  }

 private:
  void check(OTF2_ErrorCode code) const {
    if (code != OTF2_SUCCESS)
      throw Error(
          fmt::format("-o: cannot write {}.otf2: {}. Choose another place.", stem_.string(), otf2::library_error()));
  }

  OTF2_ErrorCode write_moment(OTF2_EvtWriter* events, const Moment& moment) {
    const auto time = static_cast<OTF2_TimeStamp>(moment.time);
    const auto number = static_cast<std::uint32_t>(moment.id);
    latest_ = std::max(latest_, time);
    const auto rank_of = [&](LocationId id) { return ranks_[trace_.locations[id].process]; };
    const trace::Message* message =
        moment.kind == Kind::send || moment.kind == Kind::receive ? &trace_.message_list[moment.id] : nullptr;
    switch (moment.kind) {
      case Kind::enter: return OTF2_EvtWriter_Enter(events, nullptr, time, number);
      case Kind::leave: return OTF2_EvtWriter_Leave(events, nullptr, time, number);
      case Kind::send:
        return OTF2_EvtWriter_MpiSend(events, nullptr, time, rank_of(message->receiver), world, message->tag,
                                      message->bytes);
      case Kind::receive:
        return OTF2_EvtWriter_MpiRecv(events, nullptr, time, rank_of(message->sender), world, message->tag,
                                      message->bytes);
      case Kind::acquire:
        return OTF2_EvtWriter_ThreadAcquireLock(events, nullptr, time, OTF2_PARADIGM_PTHREAD, number, order_of(moment));
      case Kind::release:
        return OTF2_EvtWriter_ThreadReleaseLock(events, nullptr, time, OTF2_PARADIGM_PTHREAD, number, order_of(moment));
      default:
        return OTF2_EvtWriter_ParameterUnsignedInt(
            events, nullptr, time,
            static_cast<std::uint32_t>(moment.wait) + (moment.kind == Kind::releases ? wait_kinds : 0), moment.id);
    }
  }

  /// How often the lock has been taken by then.
  std::uint32_t order_of(const Moment& moment) {
    const std::vector<Ns>& times = takings_[moment.id];
    return static_cast<std::uint32_t>(
        std::ranges::upper_bound(times, moment.time - (moment.kind == Kind::release ? 1 : 0)) - times.begin());
  }

  OTF2_StringRef string(const std::string& text) {
    const auto [entry, is_new] = strings_.try_emplace(text, strings_.size());
    if (is_new) check(OTF2_GlobalDefWriter_WriteString(definitions_, entry->second, text.c_str()));
    return entry->second;
  }

  void define_locations() {
    check(OTF2_GlobalDefWriter_WriteSystemTreeNode(definitions_, 0, string("machine"), string("machine"),
                                                   OTF2_UNDEFINED_SYSTEM_TREE_NODE));
    for (const trace::HostId id : trace_.hosts.ids())
      check(OTF2_GlobalDefWriter_WriteSystemTreeNode(definitions_, id.index + 1, string(trace_.hosts[id].name),
                                                     string("node"), 0));
    for (const trace::ProcessId id : trace_.processes.ids()) {
      const trace::Process& process = trace_.processes[id];
      check(OTF2_GlobalDefWriter_WriteLocationGroup(
          definitions_, id.index, string(process.rank >= 0 ? fmt::format("MPI Rank {}", process.rank) : process.name),
          OTF2_LOCATION_GROUP_TYPE_PROCESS, process.host.index + 1, OTF2_UNDEFINED_LOCATION_GROUP));
    }
    for (const LocationId id : trace_.locations.ids()) {
      const trace::Location& location = trace_.locations[id];
      check(OTF2_GlobalDefWriter_WriteLocation(
          definitions_, id.index, string(location.name),
          location.is_profile_only ? OTF2_LOCATION_TYPE_ACCELERATOR_STREAM : OTF2_LOCATION_TYPE_CPU_THREAD, counts_[id],
          location.process.index));
    }
    if (mains_.empty()) return;
    std::vector<std::uint64_t> ranks;
    while (ranks.size() < mains_.size()) ranks.push_back(ranks.size());
    const OTF2_StringRef name = string("MPI_COMM_WORLD");
    const auto size = static_cast<std::uint32_t>(ranks.size());
    check(OTF2_GlobalDefWriter_WriteGroup(definitions_, 0, name, OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_MPI,
                                          OTF2_GROUP_FLAG_NONE, size, mains_.data()));
    check(OTF2_GlobalDefWriter_WriteGroup(definitions_, 1, name, OTF2_GROUP_TYPE_COMM_GROUP, OTF2_PARADIGM_MPI,
                                          OTF2_GROUP_FLAG_NONE, size, ranks.data()));
    check(OTF2_GlobalDefWriter_WriteComm(definitions_, world, name, 1, OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE));
  }

  void define_code() {
    for (std::uint32_t i = 0; i < story_.regions.size(); ++i) {
      const Region& region = story_.regions[i];
      const auto [role, paradigm] = class_of(region);
      const OTF2_StringRef name = string(region.name);
      check(OTF2_GlobalDefWriter_WriteRegion(definitions_, i, name, name, string(""), role, paradigm,
                                             OTF2_REGION_FLAG_NONE, string(region.file), region.line, 0));
    }
    for (std::uint32_t i = 0; i < 2 * wait_kinds; ++i) {
      const std::string name =
          fmt::format("{}{}", i < wait_kinds ? waits_parameter : releases_parameter, trace::wait_names[i % wait_kinds]);
      check(OTF2_GlobalDefWriter_WriteParameter(definitions_, i, string(name), OTF2_PARAMETER_TYPE_UINT64));
    }
  }

  const trace::Trace& trace_;
  ExportTimeline story_;
  Path stem_;
  std::unique_ptr<OTF2_Archive, OTF2_ErrorCode (*)(OTF2_Archive*)> archive_{nullptr, OTF2_Archive_Close};
  OTF2_GlobalDefWriter* definitions_ = nullptr;
  std::vector<std::uint64_t> mains_;  ///< By rank.
  Table<trace::ProcessId, std::uint32_t> ranks_;
  Table<LocationId, std::uint64_t> counts_;
  std::map<std::uint64_t, std::vector<Ns>> takings_;
  std::map<std::string, OTF2_StringRef> strings_;
  OTF2_TimeStamp latest_ = 0;
};

}  // namespace

Path write_otf2(const Subject& subject, const Path& path) {
  if (path == "-")
    throw Error("-o: an OTF2 archive is several files, so it cannot go to standard output. Name a folder.");
  if (subject.trace.locations.size() == 0)
    throw Error("the trace has no locations, and an OTF2 archive needs one. Export it in another format.");
  const Path stem = fs::absolute(path.extension() == ".otf2" ? Path(path).replace_extension() : path / "traces");
  const std::array parts{Path(stem).concat(".otf2"), Path(stem).concat(".def"), stem};
  std::error_code problem;
  for (const Path& part : parts) {
    if (fs::exists(fs::symlink_status(part, problem)))
      throw Error(
          fmt::format("-o: {} exists, and Culprit does not overwrite an archive. Remove it, or choose another name.",
                      part.string()));
  }
  std::ranges::for_each(parts, note_draft);
  try {
    ArchiveWriter(subject, stem).write();
  } catch (...) {
    for (const Path& part : parts) fs::remove_all(part, problem);
    throw;
  }
  std::ranges::for_each(parts, forget_draft);
  return path.extension() == ".otf2" ? path : path / "traces.otf2";
}

}  // namespace culprit::formats::exports
