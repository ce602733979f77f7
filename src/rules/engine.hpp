#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "base/files.hpp"

namespace culprit::rules {

/// Text always goes in as a string value and is never parsed, so a user's names cannot become rules.
using Value = std::variant<double, std::string>;

struct Fact {
  std::map<std::string, Value> slots;

  [[nodiscard]] double number(const std::string& slot) const;
  [[nodiscard]] std::string text(const std::string& slot) const;
};

/// One CLIPS environment. Besides CLIPS's own functions, rules have (seconds N), (percent N) and (count N).
/// A rule that does not load or that fails is an Error.
class Engine {
 public:
  explicit Engine(const std::vector<Path>& files);
  ~Engine();
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  void add(const std::string& type, const Fact& fact);
  void run();

  /// In the order in which they were asserted.
  [[nodiscard]] std::vector<Fact> facts(const std::string& type) const;
  [[nodiscard]] double global(const std::string& name) const;

  struct State;

 private:
  [[nodiscard]] void* find_template(const std::string& type) const;
  void check(const std::string& what) const;

  std::unique_ptr<State> state_;
};

}  // namespace culprit::rules
