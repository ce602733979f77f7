#pragma once

#include "live/subject.hpp"
#include "live/variable.hpp"

namespace culprit::live {

/// One process's part of a measure. Its value is `sum / weight`.
struct Reading {
  std::string measure;
  double sum = 0;
  double weight = 0;                    ///< 0 if it is not known.
  bool is_held = false;                 ///< Its probe was resting, so this is the last that was seen.
  std::vector<wire::RequestRow> calls;  ///< For a latency, in place of the sum: those that have returned.
};

/// Throws Unknown if the program lacks something that the measure names.
void check_names(const Measure& measure, const Image& image);

/// One measure in one process. It chooses between probes and samples.
class Gauge {
 public:
  /// Throws Unknown, or an Error. What the user should know is added to `notes`, now and later.
  Gauge(const std::string& text, Subject& subject, std::vector<std::string>& notes);

  [[nodiscard]] bool needs_samples() const;
  /// Takes in the subject's latest look. `sampler` is null if nothing needs it.
  void add(Sampler* sampler);
  /// Since the last one.
  Reading take();

 private:
  void find_code();
  void find_object();
  void probe_library(std::initializer_list<const char*> names, unsigned wants);
  void tell(const std::string& text);
  void watch_probe();

  [[nodiscard]] bool has_thread(pid_t thread) const;
  [[nodiscard]] bool has_code(const Route& route) const;
  [[nodiscard]] bool has_call(const Note& note);
  [[nodiscard]] double bytes_of(const Note& note);
  [[nodiscard]] double seconds_in(const Sighting& sighting, Sampler& sampler);
  void add_counts();
  void add_calls();

  std::string text_;
  Measure measure_;
  Subject& subject_;
  std::vector<std::string>& notes_;
  std::set<std::string> told_;
  std::optional<Variable> variable_;
  std::vector<symbols::Extent> loops_;  ///< In the process.
  std::optional<symbols::Extent> object_;
  std::shared_ptr<Probe> probe_;
  std::map<std::uint64_t, bool> callers_;
  std::map<pid_t, bool> in_focus_;  ///< Whether each thread's latest call was.

  Reading reading_;
  std::optional<double> last_;
  Ns taken_ = monotonic_now();
};

}  // namespace culprit::live
