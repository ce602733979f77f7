#include <fmt/format.h>

#include "base/sort.hpp"
#include "base/text.hpp"
#include "formats/export/timeline.hpp"
#include "models/input/sequences.hpp"

namespace culprit::models {
namespace {

using trace::Action;
using trace::Call;
using trace::LocationId;
using trace::StatedWait;
using trace::Trace;
using trace::WaitKind;

/// A location only looks on if it is idle for all but this part of its time, and has that little of the busiest one's.
constexpr Ns onlooker = 8;

bool is_barrier(const Trace& trace, const Call& call) {
  if (!call.object) return false;
  const trace::Object& object = trace.objects[call.object];
  return object.kind == trace::ObjectKind::barrier ||
         (object.kind == trace::ObjectKind::handoff && object.wait == WaitKind::barrier);
}

const char* name_wait(const StatedWait& wait) {
  if (wait.is_idle) return "idle";
  switch (wait.kind) {
    case WaitKind::barrier: return "barrier wait";
    case WaitKind::lock: return "lock wait";
    case WaitKind::condition: return "condition wait";
    case WaitKind::join: return "join wait";
    case WaitKind::idle: return "region wait";
    case WaitKind::start_stop: return "start or end wait";
    case WaitKind::task_wait: return "task wait";
    case WaitKind::launch: return "launch wait";
    case WaitKind::device: return "device wait";
    case WaitKind::late_sender:
    case WaitKind::late_receiver:
    case WaitKind::one_sided: return "message wait";
    default: return "collective wait";
  }
}

/// What a call is once any wait in it is over.
const char* name_rest(const Trace& trace, const Call& call) {
  if (call.rest == trace::Rest::work) return "compute";
  if (call.action == Action::idle || call.rest == trace::Rest::fixed) return "idle";
  if (call.action == Action::sleep) return "sleep";
  if (call.action == Action::io || call.moves_data) return "io";
  if (is_barrier(trace, call)) return "barrier itself";
  return call.paradigm == trace::Paradigm::mpi ? "transfer" : "synchronising";
}

class Teller {
 public:
  Teller(const Trace& trace, StateKind kind, Ensemble& ensemble) : trace_(trace), kind_(kind), ensemble_(ensemble) {}

  /// Returns the time in which it is not idle.
  Ns tell(LocationId id, std::span<const StatedWait> waits, Sequence& sequence) {
    const StatedWait* wait = waits.data();
    const StatedWait* const last = wait + waits.size();
    Ns work = 0;
    const auto add = [&](Ns begin, Ns end, StateId state) {
      std::tie(begin, end) = std::pair(std::max(begin, trace_.focus_begin), std::min(end, trace_.focus_end));
      if (end <= begin) return;
      sequence.change_to(state, begin);
      sequence.end = end;
    };
    formats::exports::for_each_stretch(trace_, id, [&](Ns begin, Ns end, trace::StackId stack, const Call* call) {
      while (wait != last && wait->until <= begin) ++wait;
      const Ns until =
          call != nullptr && wait != last && wait->begin < end ? std::clamp(wait->until, begin, end) : begin;
      const bool idles = until > begin && (wait->is_idle || wait->kind == WaitKind::join);
      work += std::max<Ns>(std::min(end, trace_.focus_end) - std::max(idles ? until : begin, trace_.focus_begin), 0);
      if (kind_ != StateKind::activities) return add(begin, end, place_of(stack, call != nullptr));
      const bool is_free_lock = call != nullptr && call->action <= Action::release && until == begin && !call->folded;
      if (call == nullptr || is_free_lock) return add(begin, end, activity("compute"));
      if (until > begin) add(begin, until, activity(name_wait(*wait)));
      add(until, end, activity(name_rest(trace_, *call)));
    });
    return work;
  }

 private:
  StateId activity(const char* name) {
    const auto [entry, is_new] = activities_.try_emplace(name);
    return is_new ? entry->second = ensemble_.state_named(name) : entry->second;
  }

  StateId place_of(trace::StackId stack, bool is_call) {
    const auto [entry, is_new] = places_.try_emplace({stack, is_call});
    if (!is_new) return entry->second;
    const trace::Code& code = trace_.code;
    std::string name =
        !stack ? "(unknown)" : code.name_of(is_call || trace_.is_instrumented ? stack : code.site(stack));
    if (is_call && kind_ == StateKind::sites && stack && code.site(stack) != stack) {
      const trace::Frame& frame = code.frame(code.site(stack));
      name += frame.line > 0 ? fmt::format(" at {}:{}", base_name(frame.file), frame.line)
                             : " in " + code.name_of(code.site(stack));
    }
    return entry->second = ensemble_.state_named(name);
  }

  const Trace& trace_;
  StateKind kind_;
  Ensemble& ensemble_;
  std::map<const char*, StateId> activities_;
  std::map<std::pair<trace::StackId, bool>, StateId> places_;
};

void add_marks(const Trace& trace, Ensemble& ensemble) {
  std::map<LocationId, std::vector<const trace::Episode*>> by_location;
  for (const trace::Episode& episode : trace.episodes) {
    if (episode.is_state) by_location[episode.location].push_back(&episode);
  }
  for (auto& [id, episodes] : by_location) {
    sort_by(episodes, &trace::Episode::begin);
    Sequence& sequence = ensemble.sequences.emplace_back(
        Sequence{trace.locations[id].name, ensemble.runs.size(), {}, episodes.back()->end});
    for (const trace::Episode* episode : episodes)
      sequence.visits.push_back({episode->begin, ensemble.state_named(episode->name)});
  }
}

}  // namespace

StateKind usual_states(const Trace& trace) {
  if (std::ranges::any_of(trace.episodes, &trace::Episode::is_state)) return StateKind::marks;
  const auto has_calls = [](const trace::Timeline& timeline) { return timeline.calls.size() > 2; };
  return trace.has_dependencies && std::ranges::any_of(trace.timelines, has_calls) ? StateKind::activities
                                                                                   : StateKind::functions;
}

void add_timelines(const Trace& trace, const WaitLists& waits, StateKind kind, const std::string& run,
                   Ensemble& ensemble, bool keeps_onlookers) {
  std::vector<std::pair<Ns, Sequence>> all;
  Teller teller(trace, kind, ensemble);
  Ns most = 0;
  for (const LocationId id : kind == StateKind::marks ? std::vector<LocationId>() : trace.locations.ids()) {
    Sequence sequence{trace.locations[id].name, ensemble.runs.size()};
    const Ns work = teller.tell(
        id, waits.size() > 0 ? std::span(waits[id].begin(), waits[id].size()) : std::span<const StatedWait>(),
        sequence);
    most = std::max(most, work);
    if (!sequence.visits.empty()) all.emplace_back(work, std::move(sequence));
  }
  for (auto& [work, sequence] : all) {
    if (keeps_onlookers || work * onlooker >= std::min(most, sequence.end - sequence.visits.front().begin))
      ensemble.sequences.push_back(std::move(sequence));
  }
  if (kind == StateKind::marks) add_marks(trace, ensemble);
  ensemble.runs.push_back(run);
}

bool is_waiting(const std::string& state) { return state.ends_with(" wait"); }

}  // namespace culprit::models
