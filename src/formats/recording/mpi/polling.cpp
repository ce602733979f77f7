#include "formats/recording/mpi/polling.hpp"

#include <algorithm>

namespace culprit::formats::mpi {
namespace {

using trace::Action;
using trace::Call;
using wire::MessageRow;
using wire::Role;

/// More work than this between polls ends a wait.
constexpr Ns longest_interruption = 5 * millisecond;

bool is_pause(const Call& call) { return call.action == Action::sleep || call.action == Action::yield; }

/// What a location did between its polls. A pause is no work, and nor is having no core.
class PollGaps {
 public:
  PollGaps(const trace::Timeline& timeline, const std::vector<Call>& calls) : usage_(timeline.usage) {
    for (const Call& call : calls) {
      if (call.action != Action::sleep)
        calls_.emplace(call.folded ? call.from : call.begin,
                       call.action == Action::yield ? -call.duration() : call.duration());
    }
  }

  [[nodiscard]] Ns work_between(Ns from, Ns to) const {
    Ns work = usage_.empty() ? to - from : cpu_at(to) - cpu_at(from);
    for (auto call = calls_.lower_bound(from); call != calls_.end() && call->first < to; ++call) work += call->second;
    return std::min(work, to - from);
  }

 private:
  [[nodiscard]] Ns cpu_at(Ns time) const {
    const auto after = std::ranges::upper_bound(usage_, time, {}, &trace::Usage::time);
    if (after == usage_.begin()) return after->cpu;
    const trace::Usage& before = *std::prev(after);
    return before.cpu + (after == usage_.end()
                             ? time - before.time
                             : portion(after->cpu - before.cpu, time - before.time, after->time - before.time));
  }

  const Column<trace::Usage>& usage_;
  std::multimap<Ns, Ns> calls_;
};

class Joiner {
 public:
  explicit Joiner(const Import& import)
      : import_(import), rows_(import.run.messages), polling_{{}, std::vector<std::uint32_t>(rows_.size(), 1)} {
    polling_.begins.reserve(rows_.size());
    for (const MessageRow& row : rows_) polling_.begins.push_back(row.time_ns);
    for (const Message& message : import.traffic.messages) {
      note_partner(message.receive.ended, message.send.begun, message.bytes);
      note_partner(message.send.ended, message.receive.begun, message.bytes);
    }
  }

  /// The rows are one thread's.
  void join(Row first, Row last, const trace::Timeline& timeline, std::vector<Call>& others) {
    const PollGaps gaps(timeline, others);
    const auto rank = import_.job.ranks.find(rows_[first].process);
    const bool was_cut = rank == import_.job.ranks.end() || !rank->second.has_finalized;
    std::map<Ns, Ns> waits;
    for (Row end = last; end-- > first;) {
      const Role role = rows_[end].role;
      const bool succeeds = role == Role::complete || role == Role::probe || role == Role::receive ||
                            role == Role::end_exposure || role == Role::arrived;
      if (continues(rows_[end]) || !(succeeds || (role == Role::polls && end + 1 == last && was_cut))) continue;
      const Row from = find_start(first, end, gaps);
      // If its partner had acted before they began, the polls were for something else.
      if (from == end || (partners_.contains(end) && partners_[end] < rows_[from].time_ns)) continue;
      for (Row i = from; i < end; ++i) {
        polling_.counts[i] = 0;
        polling_.counts[end] += rows_[i].function == rows_[end].function ? rows_[i].tag : 0;
      }
      for (Row part = end; part < last && call_of(rows_, part) == end; ++part)
        polling_.begins[part] = rows_[from].time_ns;
      waits[import_.clock(rows_[end].end_ns())] = import_.clock(rows_[from].time_ns);
    }
    std::erase_if(others, [&](const Call& call) {
      const auto wait = is_pause(call) ? waits.lower_bound(call.begin) : waits.end();
      return wait != waits.end() && wait->second <= call.end;
    });
  }

  Polling take() { return std::move(polling_); }

 private:
  void note_partner(Row own, Row partner, std::uint64_t bytes) {
    if (own == no_row || partner == no_row || (own = call_of(rows_, own)) == 0 || rows_[own - 1].role != Role::polls)
      return;
    // A large message is under way for a while.
    partners_[own] = std::max(partners_[own], bytes > most_eager_bytes ? rows_[own].end_ns() : rows_[partner].end_ns());
  }

  /// The run of polls from which on the time that is no work most outweighs the work.
  [[nodiscard]] Row find_start(Row first, Row end, const PollGaps& gaps) const {
    Row best = end;
    Ns lead = 0;
    for (Row i = end; i-- > first && rows_[i].role == Role::polls && lead > -longest_interruption;) {
      const Ns from = import_.clock(rows_[i].time_ns);
      const Ns to = import_.clock(rows_[i + 1].time_ns);
      lead += to - from - 2 * std::max<Ns>(gaps.work_between(from, to) - time_inside(rows_[i]), 0);
      if (lead <= 0) continue;
      best = i;
      lead = 0;
    }
    return best;
  }

  const Import& import_;
  const std::vector<MessageRow>& rows_;
  Polling polling_;
  std::unordered_map<Row, Ns> partners_;  ///< For a call after polls: when the last of its partners acted.
};

}  // namespace

Polling join_polls(const Import& import, CallLists& calls) {
  const std::vector<MessageRow>& rows = import.run.messages;
  Joiner joiner(import);
  for (Row first = 0, last = 0; first < rows.size(); first = last) {
    while (last < rows.size() && rows[last].thread == rows[first].thread) ++last;
    if (const trace::LocationId id = import.threads.find(rows[first].thread, rows[first].time_ns))
      joiner.join(first, last, import.trace.timelines[id], calls[id]);
  }
  return joiner.take();
}

}  // namespace culprit::formats::mpi
