#pragma once

// Where the rules run: in this process, or in a child that takes the same requests.

#include <array>
#include <cstdint>

#include "rules/engine.hpp"

namespace culprit::rules {

/// Between the values of a multislot.
inline constexpr char list_separator = '\x1f';

struct Request {
  enum class Kind : std::uint8_t { load, reset, add, clear, run, facts, global };
  Kind kind = Kind::run;
  std::string name;
  Fact fact;
};

class Engine::Host {
 public:
  Host() = default;
  virtual ~Host() = default;
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  virtual std::vector<Fact> serve(const Request& request) = 0;
};

/// What the rules are doing, for whoever finds them dead.
using Whereabouts = std::array<char, 1024>;

/// With `whereabouts`, it keeps that up to date, and takes over SIGALRM and SIGSEGV to stop a rule that does not end.
std::unique_ptr<Engine::Host> make_interpreter(Whereabouts* whereabouts = nullptr);
std::unique_ptr<Engine::Host> make_sandbox();

}  // namespace culprit::rules
