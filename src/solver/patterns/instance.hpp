#pragma once

// Hercule's search. inference.cpp chooses the model in knowledge/patterns that fits and walks its inference tree, over
// an Instance (here). joining.hpp then relates the explanations to the findings.
//
// A pattern's model, applied to one part of the run. Its events, metrics and replays are measured when first asked for.

#include "analysis/patterns/events.hpp"
#include "rules/engine.hpp"

namespace culprit::solver {

class Instance {
 public:
  /// `layout` may be null, for a pattern that the user named and that the run has no parts for.
  Instance(const rules::Engine& engine, rules::Fact model, std::shared_ptr<const analysis::PatternInput> input,
           std::unique_ptr<analysis::Layout> layout);

  const rules::Fact model;
  const std::shared_ptr<const analysis::PatternInput> input;
  const std::unique_ptr<analysis::Layout> layout;
  const std::vector<rules::Fact> branches;
  const std::vector<rules::Fact> what_ifs;
  std::vector<std::string> measured;  ///< The events and replays so far, in order.

  /// `owner` names the fact that it is from, for a message.
  double value_of(const std::string& formula, const std::string& owner);
  std::string fill_in(const std::string& text, const std::string& owner);
  const analysis::Event& event(const std::string& name, const std::string& owner);

  /// The outcome of a what-if. Without a sweep, `best` and `now` are 0.
  struct Trial {
    double time = 0;
    double gain = 0;
    double best = 0;
    double now = 0;
  };
  const Trial& trial(const rules::Fact& what_if);
  [[nodiscard]] bool has_tried(const rules::Fact& what_if) const { return trials_.contains(what_if.text("name")); }

  /// Those that have been needed.
  [[nodiscard]] const std::map<std::string, double>& metrics() const { return values_; }

 private:
  [[nodiscard]] std::string context(const std::string& owner) const;
  double look_up(const std::string& name, const std::string& owner);
  double replay(const analysis::Knobs& knobs);
  void check_knob(const std::string& knob, const std::string& owner) const;

  std::vector<rules::Fact> events_;
  std::vector<rules::Fact> metrics_;
  double tolerance_;
  std::optional<std::vector<analysis::Stretch>> stretches_;
  std::map<std::string, analysis::Event> found_;
  std::map<std::string, double> values_;
  std::map<std::string, Trial> trials_;
  std::map<analysis::Knobs, double> replays_;
  int depth_ = 0;
};

/// A cause that an inference tree has reached, until it has joined a finding.
struct Leaf {
  std::size_t pattern = 0;
  std::size_t explanation = 0;
  rules::Fact branch;
  analysis::Candidate candidate;
  std::string remedy;
};

struct Patterns {
  std::vector<std::unique_ptr<Instance>> instances;  ///< As in the diagnosis.
  std::vector<Leaf> leaves;
};

}  // namespace culprit::solver
