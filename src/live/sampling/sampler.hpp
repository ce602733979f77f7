#pragma once

// Looks at a running program from outside. threads.hpp reads what each thread is doing, and a Sampler (here) gives its
// stack. The folder `transcript` turns a series of such looks into a recording.

#include <functional>
#include <set>

#include "live/image.hpp"
#include "record/perf_sampler.hpp"
#include "symbols/known.hpp"

namespace culprit::live {

/// A call stack, with its names.
struct Route {
  struct Frame {
    const Module* module = nullptr;
    std::uint64_t address = 0;  ///< Before relocation.
  };

  std::vector<Frame> frames;           ///< Innermost first, as are the names.
  std::vector<std::string> functions;  ///< With those that are inlined.
  std::size_t site = 0;                ///< The first of them that is the program's own; past the end if none is.
  std::size_t site_frame = 0;          ///< The frame that has it.
  std::uint32_t call = 0;              ///< The stack up to the function that this frame calls.
  std::string routine;                 ///< The last that is.
  bool is_under_openmp = false;
  bool is_in_openmp = false;  ///< Inside that site.

  [[nodiscard]] std::string site_name() const;
  /// Whether a runtime's function inside the site has this role.
  [[nodiscard]] bool calls(symbols::Role role) const;
  [[nodiscard]] bool has(std::string_view function) const;
};

/// The stacks of running threads, from perf events, and of any other thread that it is shown.
class Sampler {
 public:
  using Screen = std::function<bool(pid_t process, wire::Registers& registers, Ns weight)>;

  /// Throws an Error only if perf events are both demanded and refused.
  Sampler(const std::vector<pid_t>& processes, wire::Sampler kind, std::uint32_t per_second, Screen screen);

  [[nodiscard]] bool has_perf() const { return has_perf_; }
  [[nodiscard]] std::uint32_t per_second() const { return per_second_; }
  /// Samples these processes at another rate from now on, if it can. Call `drain` first.
  void change_rate(const std::vector<pid_t>& processes, std::uint32_t per_second);
  /// Until this is called, `peek` gives nothing.
  void allow_stops() { may_stop_ = true; }
  /// From now on the sealer's rows keep the memory that samples were sharing, or faulting in.
  void keep_accesses() { keeps_accesses_ = true; }
  /// Takes no more samples, and keeps the names and stacks.
  void stop() { perf_.reset(); }
  void introduce(pid_t process, const Image& image);

  /// The samples since the last time.
  const std::vector<wire::SampleRow>& drain();
  /// Null if that thread has had none.
  [[nodiscard]] const wire::SampleRow* latest(pid_t thread) const;

  /// The time that the thread's samples stand for, since this was last asked.
  Ns take_weight(pid_t thread) { return std::exchange(weights_[thread], 0); }

  /// Of a blocked thread.
  wire::SampleRow sample(const Process& process, pid_t thread, std::uint64_t stack, std::uint64_t address);
  /// Stops the thread for a moment. `holds` says, in that moment, whether the sample is still wanted.
  std::optional<wire::SampleRow> peek(const Process& process, pid_t thread, const std::function<bool()>& holds);

  /// For a call of which only the function and the return address are known: a stack that was seen to make it, or else
  /// those two.
  std::uint32_t stack_of_call(const Process& process, std::uint64_t function, std::uint64_t return_address);

  const Route& route(std::uint32_t stack);
  /// The modules and stacks so far.
  record::Sealer& sealer() { return sealer_; }

 private:
  wire::SampleRow add(const Process& process, pid_t thread, const wire::Registers& registers, const std::string& stack);

  /// Null if it has no name yet.
  const wire::SymbolRow* managed_name(std::uint64_t key);

  Screen screen_;
  std::uint32_t per_second_ = 0;
  bool has_perf_ = false;
  bool may_stop_ = false;
  bool keeps_accesses_ = false;
  record::Sealer sealer_;
  std::unique_ptr<record::PerfSampler> perf_;
  std::vector<wire::SampleRow> fresh_;
  std::map<pid_t, wire::SampleRow> latest_;
  std::map<pid_t, Ns> weights_;
  std::map<std::uint32_t, Route> routes_;
  std::map<std::pair<std::uint32_t, std::uint64_t>, std::uint32_t> callers_;  ///< A stack for each module and address.
  std::size_t indexed_ = 0;
  std::map<std::uint64_t, std::size_t> managed_names_;  ///< Their places among the rows.
  std::size_t names_indexed_ = 0;
  std::map<std::pair<std::uint32_t, std::uint64_t>, std::vector<symbols::SourceFrame>> names_;
};

}  // namespace culprit::live
