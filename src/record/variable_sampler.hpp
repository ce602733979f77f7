#pragma once

// Reads global variables of a running program and its descendants, without stopping them.

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "symbols/types.hpp"

namespace culprit::record {

class VariableSampler {
 public:
  enum class Type : std::uint8_t {
    integer,
    unsigned_integer,
    real,
    declared,  ///< As debug information says, and without that an integer.
  };
  struct Reading {
    Ns time = 0;
    pid_t process = 0;
    double value = 0;
  };

  /// Its size is that of its symbol, which must be in a process's executable.
  void add(const std::string& symbol, Type type) { types_[symbol] = type; }
  [[nodiscard]] bool empty() const { return types_.empty(); }
  void sample(pid_t root, Ns time);

  std::map<std::string, std::vector<Reading>> readings;

 private:
  struct Place {
    std::string symbol;
    std::uint64_t address = 0;
    symbols::Type type;
  };
  struct Process {
    std::string executable;
    std::vector<Place> places;
  };

  void survey(pid_t id);

  std::map<std::string, Type> types_;
  std::map<pid_t, Process> processes_;
  Ns next_survey_ = 0;
};

}  // namespace culprit::record
