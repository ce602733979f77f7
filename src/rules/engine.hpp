#pragma once

// The rule engine, which knows nothing of performance. An Engine loads rule files, takes Facts, fires the rules and
// gives facts back. Its Host (host.hpp) is CLIPS in this process (interpreter.cpp) or, with a user's rules, in a child
// (sandbox.cpp).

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
  /// The values of a multislot.
  [[nodiscard]] std::vector<std::string> list(const std::string& slot) const;
};

/// One CLIPS environment. Besides CLIPS's own functions, rules have (seconds N), (percent N) and (count N).
/// A rule that does not load or that fails is an Error.
class Engine {
 public:
  /// With any of the user's files, the rules run in a child process, which can hang or crash without harm.
  explicit Engine(const std::vector<Path>& files, const std::vector<Path>& users_files = {});
  ~Engine();
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  void add(const std::string& type, const Fact& fact);
  /// Retracts every fact of the type.
  void clear(const std::string& type);
  /// Fires every module's rules until none is left.
  void run();

  /// In the order in which they were asserted.
  [[nodiscard]] std::vector<Fact> facts(const std::string& type) const;
  [[nodiscard]] double global(const std::string& name) const;

  class Host;

 private:
  std::unique_ptr<Host> host_;
};

}  // namespace culprit::rules
