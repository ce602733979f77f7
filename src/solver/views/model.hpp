#pragma once

// ChaosMon's monitoring model: the application's objects, and views of them.
// views.cpp has the transformations that pose each view, measure it and evaluate it.

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "record/variable_sampler.hpp"

namespace culprit::solver {

/// A view, with the parts of its object. An empty list of patterns lets everything through.
struct View {
  std::string name, object;
  std::vector<std::string> functions, resources, locations;

  std::vector<std::string> events;  ///< Metrics, unless it is of a variable.
  std::string symbol;
  record::VariableSampler::Type type = {};

  std::string aggregate, by, phase;
  double from_s = 0;
  double to_s = std::numeric_limits<double>::infinity();
  double longer_than_s = 0;
  std::optional<double> above, below;

  bool is_traced = false;  ///< For the planner to say.
};

/// Throws an Error that gives the line.
std::vector<View> read_views(const Path& path);

}  // namespace culprit::solver
