#include "formats/recording/mpi/unrecorded.hpp"

#include <algorithm>
#include <span>

#include "base/sort.hpp"
#include "base/text.hpp"
#include "record/job.hpp"
#include "symbols/known.hpp"
#include "symbols/purpose.hpp"

namespace culprit::formats::mpi {
namespace {

using trace::Action;
using trace::Call;
using trace::LocationId;
using trace::StackId;

/// A sample's time is taken from what other calls have left free in this many periods before it.
constexpr Ns periods_searched = 8;

/// Where a stack entered MPI.
struct LibraryEntry {
  StackId call;             ///< The site and the function that it called, or none if the stack is not inside MPI.
  bool is_wrapped = false;  ///< It entered through the shim.
  bool has_site = false;    ///< False on the library's own threads, and where the unwinding stopped short.
};

bool is_shim(const trace::Function& function) { return symbols::purpose_of(function.module) == symbols::Purpose::shim; }

/// A language binding only converts arguments, around calls that may well be recorded, so it is left out.
bool is_in_library(const trace::Function& function) {
  if (starts_with_any(function.module, {"libmpi_mpifh", "libmpi_usempi", "libmpifort", "libmpichfort"})) return false;
  return is_shim(function) ||
         starts_with_any(function.module, {"libmpi.", "libmpi_abi.", "libmpich.", "libopen-pal", "mca_", "libmca_"}) ||
         symbols::has_role(function.name, symbols::Role::mpi_profiling) ||
         symbols::has_role(function.name, symbols::Role::mpi_internal) ||
         (symbols::purpose_of(function.module) == symbols::Purpose::runtime &&
          symbols::has_role(function.name, symbols::Role::mpi_interface));
}

/// Whether the library has called the program back, as it does a reduction operator. A library that only MPI uses, such
/// as libevent, is a part of it. `frames` are innermost first, and `outer` are those outside the library.
bool is_in_callback(const trace::Code& code, std::span<const StackId> frames, std::span<const StackId> outer) {
  for (const StackId frame : frames) {
    const trace::Function& function = code.function(code.function_of(frame));
    if (is_in_library(function)) break;
    const auto shares_module = [&](StackId other) {
      return code.function(code.function_of(other)).module == function.module;
    };
    if (!function.is_runtime && (!function.in_library || std::ranges::any_of(outer, shares_module))) return true;
  }
  return false;
}

LibraryEntry find_entry(trace::Code& code, StackId stack) {
  std::vector<StackId> frames;
  std::size_t inside = 0;
  for (; stack; stack = code.caller(stack)) {
    frames.push_back(stack);
    if (is_in_library(code.function(code.function_of(stack)))) inside = frames.size();
  }
  if (inside == 0) return {};
  const trace::Function entered = code.function(code.function_of(frames[inside - 1]));
  // In a static MPI, the library's own functions cannot be told from the program's.
  if (entered.in_library && is_in_callback(code, frames, std::span(frames).subspan(inside))) return {};
  std::string name = entered.name.substr(entered.name.starts_with("PMPI") ? 1 : 0);
  // Reading the clock waits for nobody, and is a part of whatever does it.
  if (name == "MPI_Wtime" || name == "MPI_Wtick") return {};
  if (!symbols::has_role(name, symbols::Role::mpi_interface)) name = "the MPI library";
  const StackId site = code.user_caller(frames[inside - 1]);
  return {.call = code.push(site, code.intern(trace::Frame{code.intern(trace::Function{name, "", true})})),
          .is_wrapped = is_shim(entered),
          .has_site = static_cast<bool>(site)};
}

class UnrecordedTime {
 public:
  explicit UnrecordedTime(Import& import) : import_(import), trace_(import.trace) {
    for (const wire::DefinitionRow& row : import.rows.definitions) {
      if (row.what == wire::Definition::world) lives_[row.process] = {.from = import.clock(row.time_ns)};
      if (row.what == wire::Definition::finalized) lives_[row.process].to = import.clock(row.time_ns);
    }
  }

  void replace(CallLists& calls) {
    Table<LocationId, std::vector<const wire::SampleRow*>> samples(calls.size());
    for (const wire::SampleRow& row : import_.rows.samples) {
      const LocationId id = import_.threads.find(row.thread, row.time_ns);
      if (id && row.kind != wire::SampleKind::faults && import_.clock.keeps(row.time_ns)) samples[id].push_back(&row);
    }
    for (const LocationId id : calls.ids()) {
      if (import_.threads.lives[id].is_helper || record::is_job_launcher(trace_.process_of(id).name)) continue;
      replace_libc_calls(id, calls[id]);
      replace_samples(id, samples[id], calls[id]);
    }
  }

 private:
  /// From MPI_Init to MPI_Finalize. Outside that time the shim passes calls through.
  struct Life {
    Ns from = 0;
    Ns to = std::numeric_limits<Ns>::max();
  };

  const LibraryEntry& entry_of(StackId stack) {
    const auto [found, is_new] = entries_.try_emplace(stack);
    if (is_new) found->second = find_entry(trace_.code, stack);
    return found->second;
  }

  [[nodiscard]] bool is_unrecorded(LocationId id, const LibraryEntry& entry, Ns time) const {
    if (!entry.call) return false;
    if (!entry.is_wrapped) return entry.has_site || trace_.locations[id].is_main;
    const auto life = lives_.find(import_.threads.lives[id].process);
    return life == lives_.end() || time < life->second.from || time > life->second.to;
  }

  [[nodiscard]] bool is_in_recorded_call(const wire::SampleRow& sample) const {
    const std::vector<wire::MessageRow>& rows = import_.run.messages;
    const auto place = [](const auto& row) { return std::tuple(row.process, row.thread, row.time_ns); };
    const auto after = std::ranges::upper_bound(rows, place(sample), {}, place);
    return after != rows.begin() && std::prev(after)->thread == sample.thread &&
           std::prev(after)->end_ns() >= sample.time_ns;
  }

  /// It may be a wait, unless the standard has it act only on the caller's own objects.
  [[nodiscard]] Call unknown_call(StackId stack) const {
    if (symbols::has_role(trace_.code.name_of(stack), symbols::Role::mpi_local))
      return {.action = Action::overhead, .stack = stack, .count = 0, .paradigm = trace::Paradigm::mpi};
    return {.action = Action::idle,
            .stack = stack,
            .count = 0,
            .paradigm = trace::Paradigm::mpi,
            .rest = trace::Rest::unknown};
  }

  /// The library's sleeps, polls and locks are not the program's. Another location may depend on a notify.
  void replace_libc_calls(LocationId id, std::vector<Call>& calls) {
    for (Call& call : calls) {
      if (call.paradigm != trace::Paradigm::threads || call.implied || call.action == Action::notify) continue;
      const LibraryEntry& entry = entry_of(call.stack);
      if (!is_unrecorded(id, entry, call.begin)) continue;
      const Call old = std::exchange(call, unknown_call(entry.call));
      std::tie(call.begin, call.end) = std::tie(old.begin, old.end);
      std::tie(call.folded, call.from, call.to) = std::tie(old.folded, old.from, old.to);
      call.spins = old.action == Action::yield;
    }
  }

  void replace_samples(LocationId id, std::vector<const wire::SampleRow*>& samples, std::vector<Call>& calls) {
    const auto shows_any = [&](const wire::SampleRow* row) {
      return is_unrecorded(id, entry_of(import_.stack(row->stack)), import_.clock(row->time_ns));
    };
    if (std::ranges::none_of(samples, shows_any)) return;
    sort_by(samples, &wire::SampleRow::time_ns);
    std::vector<std::pair<Ns, Ns>> lengths;  // Of the calls, by their ends.
    lengths.reserve(calls.size());
    for (const Call& call : calls) lengths.emplace_back(call.end, call.duration());
    std::ranges::sort(lengths);
    auto next = lengths.begin();
    Ns previous = 0;          // The time of the sample before.
    bool was_inside = false;  // Whether that was unrecorded too.
    for (const wire::SampleRow* row : samples) {
      const Ns time = import_.clock(row->time_ns);
      Ns in_calls = 0;
      for (; next != lengths.end() && next->first <= time; ++next) in_calls += next->second;
      const LibraryEntry& entry = entry_of(import_.stack(row->stack));
      if (!is_unrecorded(id, entry, time) || (!entry.has_site && is_in_recorded_call(*row))) {
        was_inside = false;
        continue;
      }
      // A sample in a libc wrapper shows a call that has its time already. Between two samples inside the library, the
      // time with no core is inside it too.
      const Ns weight = import_.clock.rescale(row->time_ns, row->weight);
      const bool is_timed = row->kind == wire::SampleKind::in_call && !entry.is_wrapped;
      const Ns length = std::max(is_timed ? 0 : weight, was_inside ? time - previous - in_calls : 0);
      previous = time;
      was_inside = true;
      if (length <= 0) continue;
      Call& call = calls.emplace_back(unknown_call(entry.call));
      call.begin = time - length;
      call.end = call.to = time;
      call.from = time - periods_searched * weight;
      call.folded = true;
      call.spins = call.action == Action::idle;
    }
    Column<trace::Sample> kept;
    for (const trace::Sample& sample : trace_.timelines[id].samples) {
      if (!is_unrecorded(id, entry_of(sample.stack), sample.time)) kept.push_back(sample);
    }
    trace_.timelines[id].samples = std::move(kept);
  }

  Import& import_;
  trace::Trace& trace_;
  std::map<std::uint32_t, Life> lives_;  ///< By process.
  std::map<StackId, LibraryEntry> entries_;
};

}  // namespace

void import_unrecorded(Import& import, CallLists& calls) { UnrecordedTime(import).replace(calls); }

}  // namespace culprit::formats::mpi
