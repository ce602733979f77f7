// Messages, collectives, regions and tasks, whose two ends the reader has numbered alike.

#include "formats/recording/waits/sources.hpp"

namespace culprit::formats {
namespace {

using trace::Action;
using trace::Call;
using trace::Dependency;
using trace::LocationId;
using trace::ObjectId;

/// One location's part in one hand-off.
struct End {
  ObjectId object;
  std::uint32_t generation = 0;
  Ns begin = 0;
  LocationId location;
  std::uint32_t order = 0;  ///< Among its location's ends.
  std::uint32_t call = 0;
  Action action = Action::await;
};

/// Takes the extra waits out of the list, and gives their ends to the call that follows them.
void collect_ends(const trace::Trace& trace, LocationId id, std::vector<Call>& calls, std::vector<End>& ends) {
  std::uint32_t kept = 0;
  for (std::uint32_t i = 0; i < calls.size(); ++i) {
    const Call call = calls[i];
    const bool is_end = call.generation != 0 && call.object && call.action <= Action::notify &&
                        trace.objects[call.object].kind == trace::ObjectKind::handoff;
    if (is_end) ends.push_back({call.object, call.generation, call.begin, id, i, kept, call.action});
    if (!is_extra_wait(trace, call) || i + 1 == calls.size()) calls[kept++] = call;
  }
  calls.resize(kept);
}

/// A dependency, until its location's are in order.
struct Edge {
  Dependency dependency;
  std::uint32_t order = 0;
};

class Linker {
 public:
  explicit Linker(const CallLists& lists) : lists_(lists), edges_(lists.size()) {}

  /// `ends` are those of one hand-off, in order of time.
  void link(std::span<const End> ends) {
    givers_.clear();
    std::ranges::copy_if(ends, std::back_inserter(givers_), [](const End& end) { return end.action != Action::await; });
    if (givers_.empty()) return;
    const bool is_meeting = givers_.size() > 1 || givers_.front().action == Action::meet;
    meetings_ += is_meeting ? 1 : 0;
    for (const End& end : ends) {
      const bool passes = end.action != Action::notify && take(end, is_meeting);
      if (is_meeting && end.action != Action::await && !passes) add(end, nullptr, Dependency::Role::gives, meetings_);
    }
  }

  /// Of a call's dependencies that were released together, the last to be listed counts.
  void store(trace::Trace& trace) {
    for (const LocationId id : edges_.ids()) {
      std::vector<Edge> edges = std::move(edges_[id]);
      std::ranges::sort(edges, {}, [](const Edge& edge) {
        return std::tuple(std::uint32_t{edge.dependency.call}, Ns{edge.dependency.released}, edge.order);
      });
      for (const Edge& edge : edges) trace.timelines[id].dependencies.push_back(edge.dependency);
    }
  }

 private:
  /// False if the call ended before all had come, as a collective with nothing to move may.
  bool take(const End& taker, bool is_meeting) {
    const Call& call = lists_[taker.location][taker.call];
    const auto after = std::ranges::upper_bound(givers_, call.end, {}, &End::begin);
    if (call.open_ended || after == givers_.begin()) return false;
    const End* last = std::prev(after)->location == taker.location ? nullptr : &*std::prev(after);
    const bool passes = after == givers_.end();
    if (is_meeting && passes) {
      add(taker, last, taker.action == Action::meet ? Dependency::Role::meets : Dependency::Role::takes, meetings_);
    } else if (last != nullptr) {
      add(taker, last, Dependency::Role::follows, passes ? last->call : Dependency::unknown_call);
    }
    return passes;
  }

  void add(const End& end, const End* peer, Dependency::Role role, std::uint32_t number) {
    Dependency dependency{.call = end.call, .object = end.object, .number = number, .role = role};
    if (peer != nullptr) {
      dependency.released = peer->begin;
      dependency.peer = peer->location;
      dependency.peer_stack = lists_[peer->location][peer->call].stack;
    }
    edges_[end.location].push_back({dependency, end.order});
  }

  const CallLists& lists_;
  Table<LocationId, std::vector<Edge>> edges_;
  std::vector<End> givers_;
  std::uint32_t meetings_ = 0;
};

}  // namespace

void link_handoffs(trace::Trace& trace, CallLists& lists) {
  std::vector<End> ends;
  for (const LocationId id : lists.ids()) collect_ends(trace, id, lists[id], ends);
  std::ranges::sort(ends, {}, [](const End& end) {
    return std::tie(end.object, end.generation, end.begin, end.location, end.order);
  });
  Linker linker(lists);
  for (auto first = ends.begin(); first != ends.end();) {
    const auto last = std::find_if(first, ends.end(), [&](const End& end) {
      return end.object != first->object || end.generation != first->generation;
    });
    linker.link({first, last});
    first = last;
  }
  linker.store(trace);
}

}  // namespace culprit::formats
