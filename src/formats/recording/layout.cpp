#include <algorithm>

#include "formats/recording/import.hpp"

#include "base/sort.hpp"

namespace culprit::formats {
namespace {

using trace::Action;
using trace::Call;

constexpr Ns clock_slack = 500;
/// Each piece of a fold is explained by all of the fold's time. That is too slow for more pieces than this.
constexpr std::size_t most_wide_pieces = 32;

/// Calls nest when a signal handler or a callback makes one. The outer call stands, but it is split around a notify,
/// which another location may depend on.
std::vector<Call> flatten(const std::vector<Call>& sorted) {
  std::vector<Call> flat;
  for (Call call : sorted) {
    // The runtime's two clocks can differ by a little.
    if (!flat.empty() && call.begin < flat.back().end && flat.back().end - call.begin < clock_slack &&
        (call.paradigm != trace::Paradigm::threads || flat.back().paradigm != trace::Paradigm::threads)) {
      call.begin = flat.back().end;
      call.end = std::max(call.end, call.begin);
    }
    if (flat.empty() || call.begin >= flat.back().end) {
      flat.push_back(call);
    } else if (call.action == Action::notify && call.end <= flat.back().end && call.begin >= flat.back().begin) {
      Call rest = flat.back();
      rest.lag = std::max<Ns>(rest.lag - (call.end - rest.begin), 0);
      rest.begin = call.end;
      Call& first = flat.back();
      first = {
          .begin = first.begin, .end = call.begin, .action = Action::idle, .stack = first.stack, .open_ended = true};
      flat.insert(flat.end(), {call, rest});
    }
  }
  return flat;
}

/// Fills the free time before the fold's end, in several pieces if calls stand in the way.
void place(const Call& fold, std::map<Ns, Ns>& free, std::vector<Call>& pieces) {
  const Ns length = std::max<Ns>(fold.duration(), 1);
  Ns left = length;
  std::uint32_t count = fold.count;
  const std::size_t first = pieces.size();
  for (Ns before = std::max(fold.to, fold.from + 1); left > 0;) {
    auto gap = free.lower_bound(before);
    if (gap == free.begin() || (--gap)->second <= fold.from - length) return;
    Call piece = fold;
    piece.end = std::min(gap->second, before);
    piece.begin = before = std::max(gap->first, piece.end - left);
    piece.lag = portion(fold.lag, piece.duration(), length);
    piece.held = left == length ? fold.held : 0;
    piece.implied = left != length;  // Only the last piece in time meets the others at a barrier.
    piece.count = portion(count, piece.duration(), left);
    if (pieces.size() - first >= most_wide_pieces) std::tie(piece.from, piece.to) = std::pair(piece.begin, piece.end);
    count -= piece.count;
    left -= piece.duration();
    pieces.push_back(piece);
    if (gap->second > piece.end) free[piece.end] = gap->second;
    gap->second = piece.begin;
    if (gap->first == gap->second) free.erase(gap);
  }
}

}  // namespace

std::vector<Call> lay_out(std::vector<Call> calls, const trace::Location& location) {
  for (Call& call : calls) {
    call.begin = std::clamp(call.begin, location.begin, location.end);
    call.end = std::clamp(call.end, call.begin, location.end);
    call.lag = std::clamp<Ns>(call.lag, 0, call.duration());
  }
  const auto first_fold =
      std::stable_partition(calls.begin(), calls.end(), [](const Call& call) { return !call.folded; });
  std::vector<Call> folds(first_fold, calls.end());
  calls.erase(first_fold, calls.end());
  const auto span = [](const Call& call) { return std::pair(call.begin, call.end); };
  sort_by(calls, span);
  calls = flatten(calls);

  if (!folds.empty()) {
    std::map<Ns, Ns> free;
    Ns from = location.begin;
    for (const Call& call : calls) {
      if (call.begin > from) free[from] = call.begin;
      from = call.end;
    }
    if (location.end > from) free[from] = location.end;
    sort_by(folds, &Call::to);
    for (const Call& fold : folds) place(fold, free, calls);
    sort_by(calls, span);
  }
  return calls;
}

}  // namespace culprit::formats
