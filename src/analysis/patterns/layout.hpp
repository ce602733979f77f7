#pragma once

// A flow, read as one of the patterns. Each is laid out as well as it can be. How well it fits, and what its numbers
// mean, is for its model in knowledge/patterns to say.

#include <memory>
#include <string_view>

#include "analysis/patterns/graph.hpp"
#include "analysis/result.hpp"

namespace culprit::analysis {

/// What one location did for a while, in the pattern's terms. A location's stretches are in order of time.
struct Stretch {
  LocationId location;
  Ns begin = 0;
  Ns end = 0;
  std::string_view role;
  std::string_view state;
  StackId stack;  ///< Of the call that it is in, or that ends it.
  std::uint32_t count = 1;
};

/// What the recognisers look at. The layouts refer to it.
struct PatternInput {
  Flow flow;
  Graph graph;
  Flow tasks;  ///< With no actors, unless the work is done in OpenMP tasks.

  [[nodiscard]] bool has_tasks() const { return !tasks.actors.empty(); }
};

using Knobs = std::map<std::string, double>;

class Layout {
 public:
  Layout() = default;
  virtual ~Layout() = default;
  Layout(const Layout&) = delete;
  Layout& operator=(const Layout&) = delete;

  Measures measures;
  std::map<std::string, std::vector<LocationId>> roles;  ///< "focus" is the location whose lost time is explained.
  Knobs knobs;                                           ///< Those of the replay, as the run had them.

  /// Called once the layout is chosen, and before any of the rest. Most layouts are only compared.
  virtual void prepare() {}
  [[nodiscard]] virtual std::vector<Stretch> stretches() const = 0;
  /// The time that it would take. All the knobs are given.
  [[nodiscard]] virtual Ns replay(const Knobs& set) const = 0;
  /// One of its parts, if that is made of several locations.
  [[nodiscard]] virtual std::optional<Scope> inner_scope() const { return std::nullopt; }
};

/// Null if the flow lacks the parts for it.
using Recogniser = std::unique_ptr<Layout>(const PatternInput& input);
Recogniser lay_out_farm, lay_out_pipeline, lay_out_wavefront, lay_out_tree, lay_out_supersteps;

inline constexpr std::array<std::pair<std::string_view, Recogniser*>, 5> recognisers{
    {{"farm", lay_out_farm},
     {"stages", lay_out_pipeline},
     {"grid", lay_out_wavefront},
     {"tree", lay_out_tree},
     {"supersteps", lay_out_supersteps}}};

/// The ranks if there are several, or else all threads. Nothing if fewer than two locations are left.
std::optional<Scope> outer_scope(const Trace& trace, const Model& model);

/// The threads of the rank's process, while it is outside MPI's waits.
std::optional<Scope> threads_of(const Flow& ranks, LocationId rank);

PatternInput read_pattern_input(const Trace& trace, const Model& model, Scope scope);

/// Those that all layouts have.
Measures common_measures(const PatternInput& input);

/// The state of each of an actor's bursts, and of the wait in its call. The rest of the call is "overhead".
void add_stretches(const Actor& actor, std::string_view role, const std::function<std::string_view(std::size_t)>& work,
                   const std::function<std::string_view(std::size_t)>& wait, std::vector<Stretch>& stretches);

/// For each actor and burst, whether its call takes from a stream's lower end, or waits for the taker's consent.
std::vector<std::vector<bool>> find_held(const Flow& flow, const Graph& graph);

}  // namespace culprit::analysis
