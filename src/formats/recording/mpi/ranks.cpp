// A job's trace is about its tasks: mpirun, srun and the MPI library's own threads are left out, and rank N becomes
// location N.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/sort.hpp"
#include "formats/recording/import.hpp"
#include "formats/traffic_sums.hpp"
#include "record/job.hpp"

namespace culprit::formats::mpi {
namespace {

using trace::Action;
using trace::Call;
using trace::LocationId;
using trace::ObjectId;
using trace::ObjectKind;
using trace::Trace;

bool is_launcher(const trace::Process& process) { return process.rank < 0 && record::is_job_launcher(process.name); }

class Selector {
 public:
  explicit Selector(Import& import) : import_(import), trace_(import.trace), is_dropped_(trace_.locations.size()) {
    for (const LocationId id : trace_.locations.ids())
      is_dropped_[id] = import.threads.lives[id].is_helper || is_launcher(trace_.process_of(id)) ? 1 : 0;
    for (const ObjectId id : trace_.objects.ids()) {
      const trace::Object& object = trace_.objects[id];
      if (object.location) lives_[{object.location, object.kind}] = id;
    }
  }

  void select() {
    for (const LocationId id : trace_.locations.ids()) {
      if (is_dropped_[id] == 0) adopt(id);
    }
    std::vector<LocationId> kept = trace_.locations.ids();
    std::erase_if(kept, [&](LocationId id) { return is_dropped_[id] != 0; });
    for (const LocationId id : kept) await_heirs(id);
    sort_by(kept, [&](LocationId id) {
      const trace::Process& process = trace_.process_of(id);
      return std::tuple(process.rank < 0, !trace_.is_rank(id), process.job, process.rank,
                        process.rank < 0 ? 0 : trace_.locations[id].number);
    });
    renumber(kept);
    rename();
  }

 private:
  /// What a launcher started becomes the child of whatever ran the launcher, and is idle until the launcher got to it.
  void adopt(LocationId id) {
    trace::Location& location = trace_.locations[id];
    LocationId launcher;
    for (; location.creator && is_dropped_[location.creator] != 0;
         location.creator = trace_.locations[launcher].creator)
      launcher = location.creator;
    if (!launcher) return;
    LocationId& heir = heirs_[launcher];
    if (!heir || location.end > trace_.locations[heir].end) heir = id;
    auto& calls = import_.calls[id];
    if (!location.creator || calls.empty() || calls.front().object != lives_[{id, ObjectKind::start}]) return;
    const Ns begin = std::min(trace_.locations[launcher].begin, location.begin);
    calls.front() = {begin, calls.front().end, Action::idle};
    calls.insert(calls.begin(), {.begin = begin,
                                 .end = begin,
                                 .action = Action::await,
                                 .object = lives_[{launcher, ObjectKind::start}],
                                 .implied = true});
    location.begin = begin;
    location.created = trace_.locations[launcher].created;
    location.created_at = trace_.locations[launcher].created_at;
  }

  void await_heirs(LocationId id) {
    auto& calls = import_.calls[id];
    for (std::size_t i = 0; i < calls.size(); ++i) {
      if (calls[i].action != Action::await || trace_.objects[calls[i].object].kind != ObjectKind::end) continue;
      const auto heir = heirs_.find(trace_.objects[calls[i].object].location);
      if (heir == heirs_.end()) continue;
      const Ns end = std::clamp(trace_.locations[heir->second].end, calls[i].begin, calls[i].end);
      const Call rest{.begin = end, .end = std::exchange(calls[i].end, end), .stack = calls[i].stack, .count = 0};
      calls[i].object = lives_[{heir->second, ObjectKind::end}];
      calls.insert(calls.begin() + static_cast<std::ptrdiff_t>(++i), rest);
    }
  }

  void renumber(const std::vector<LocationId>& kept) {
    Table<LocationId, LocationId> new_ids(trace_.locations.size());
    Table<LocationId, trace::Location> locations;
    Table<LocationId, trace::Timeline> timelines;
    CallLists lists;
    for (const LocationId id : kept) {
      new_ids[id] = locations.add(std::move(trace_.locations[id]));
      timelines.add(std::move(trace_.timelines[id]));
      lists.add(std::move(import_.calls[id]));
    }
    const auto update = [&](LocationId& id) { id = id ? new_ids[id] : id; };
    for (trace::Location& location : locations) update(location.creator);
    for (trace::Object& object : trace_.objects) update(object.location);
    for (trace::Episode& episode : trace_.episodes) update(episode.location);
    std::erase_if(trace_.episodes, [](const trace::Episode& episode) { return !episode.location; });
    for (trace::Request& request : trace_.requests) update(request.location);
    std::erase_if(trace_.requests, [](const trace::Request& request) { return !request.location; });
    for (trace::Access& access : trace_.accesses) update(access.location);
    std::erase_if(trace_.accesses, [](const trace::Access& access) { return !access.location; });
    for (trace::FailedAttempts& attempts : trace_.failed_attempts) {
      update(attempts.location);
      update(attempts.peer);
    }
    std::erase_if(trace_.failed_attempts, [](const trace::FailedAttempts& attempts) { return !attempts.location; });
    for (trace::Task& task : trace_.tasks) {
      update(task.creator);
      update(task.runner);
    }
    for (std::vector<Call>& calls : lists) {
      for (Call& call : calls) update(call.peer);
    }
    const auto update_ends = [&](auto& all) {
      for (auto& one : all) {
        update(one.sender);
        update(one.receiver);
      }
      std::erase_if(all, [](const auto& one) { return !one.sender || !one.receiver; });
    };
    update_ends(trace_.message_list);
    update_ends(trace_.traffic);
    import_.calls = std::move(lists);
    trace_.locations = std::move(locations);
    trace_.timelines = std::move(timelines);
  }

  void rename() {
    std::map<trace::ProcessId, int> numbers;
    const bool is_alone = std::ranges::all_of(trace_.locations, [&](const trace::Location& location) {
      return location.process == trace_.locations.begin()->process;
    });
    for (trace::Location& location : trace_.locations) {
      const trace::Process& process = trace_.processes[location.process];
      if (is_alone && !location.is_named)
        location.name = location.is_main ? "the main thread" : fmt::format("thread {}", location.number);
      if (process.rank < 0) continue;
      location.is_named = false;
      location.name = fmt::format("rank {}{}", process.rank,
                                  import_.job.worlds.size() > 1 ? fmt::format(" of job {}", process.job + 1) : "");
      if (!location.is_main)
        location.name = fmt::format("thread {} of {}", location.number = ++numbers[location.process], location.name);
    }
    for (trace::Object& object : trace_.objects) {
      if (object.location) object.name = trace_.locations[object.location].name;
    }
  }

  Import& import_;
  Trace& trace_;
  Table<LocationId, int> is_dropped_;
  std::map<std::pair<LocationId, ObjectKind>, ObjectId> lives_;
  std::map<LocationId, LocationId> heirs_;  ///< For each launcher, the last of its children to end.
};

}  // namespace

void mark_ranks(Import& import) {
  Trace& trace = import.trace;
  for (const wire::DefinitionRow& row : import.rows.definitions) {
    const auto rank = import.job.ranks.find(row.process);
    const LocationId main = import.threads.find(row.process, row.time_ns);
    if (row.what != wire::Definition::world || rank == import.job.ranks.end() || !main) continue;
    trace::Process& process = trace.processes[trace.locations[main].process];
    process.rank = rank->second.number;
    process.job = rank->second.job;
    trace.locations[main].cut |= !rank->second.has_finalized;
  }
  // A library's destructor can call MPI_Finalize after ours has run.
  std::set<Ns> starts;
  std::set<Ns> stops;
  for (const wire::MessageRow& row : import.run.messages) {
    if (row.role == wire::Role::init) starts.insert(import.clock(row.end_ns()));
    if (row.role == wire::Role::finalize) stops.insert(import.clock(row.time_ns));
    const LocationId id = import.threads.find(row.thread, row.time_ns);
    if (id && !never_returned(row))
      trace.locations[id].end = std::max(trace.locations[id].end, import.clock(row.end_ns()));
  }
  if (!starts.empty()) trace.focus_begin = *starts.begin();
  if (!stops.empty() && trace.complete) trace.focus_end = *stops.rbegin();
}

void import_messages(Import& import, bool lists_messages) {
  TrafficSums traffic(import.trace);
  const std::vector<wire::MessageRow>& rows = import.run.messages;
  for (const Message& message : import.traffic.messages) {
    if (message.receive.begun == no_row || message.receive.ended == no_row) continue;
    const wire::MessageRow& send = rows[message.send.begun];
    const wire::MessageRow& receive = rows[message.receive.ended];
    const LocationId sender = import.threads.find(send.thread, send.time_ns);
    const LocationId receiver = import.threads.find(receive.thread, receive.time_ns);
    if (!sender || !receiver) continue;
    traffic.add(sender, receiver, message.bytes);
    if (!lists_messages) continue;
    import.trace.message_list.push_back({sender, receiver, import.clock(send.time_ns), import.clock(receive.end_ns()),
                                         message.bytes, static_cast<std::uint32_t>(std::max<int>(send.tag, 0))});
  }
}

void select_ranks(Import& import) {
  const Trace& trace = import.trace;
  bool has_ranks = false;
  bool has_program = false;
  bool has_launcher = false;
  bool launcher_works = false;  // Then it is a program that only has a launcher's name.
  for (const LocationId id : trace.locations.ids()) {
    const bool is_helper = import.threads.lives[id].is_helper;
    const bool launches = is_launcher(trace.process_of(id));
    has_ranks |= trace.is_rank(id) && !is_helper;
    has_program |= !launches && !is_helper;
    has_launcher |= launches || is_helper;
    launcher_works |= launches && !only_waits(trace, id);
  }
  if (has_ranks || (has_program && has_launcher && !launcher_works)) Selector(import).select();
}

}  // namespace culprit::formats::mpi
