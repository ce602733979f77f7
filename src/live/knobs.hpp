#pragma once

// The other side of the public header's knobs and safe points.

#include "live/image.hpp"

namespace culprit::live {

struct Knob {
  std::string name;
  symbols::Type type;
  double low = 0;
  double high = 0;
  std::uint64_t address = 0;  ///< 0 without a process.
};

std::vector<Knob> knobs_of(const Image& image, const Process* process);

/// A value that is ready to be written.
struct Store {
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  std::uint64_t bits = 0;
};

/// Where the program takes changes in by itself.
class SafePoint {
 public:
  /// Nothing if it has none.
  static std::optional<SafePoint> of(const Image& image, const Process& process);

  [[nodiscard]] bool is_pending() const;
  /// The iteration at which the last change landed, or will.
  [[nodiscard]] std::int64_t due() const;

  /// Leaves the changes, and keeps the program from passing the safe point. Returns the first iteration that it surely
  /// has yet to reach. `decision` is the link by which ranks agree if we die.
  [[nodiscard]] std::int64_t hold(const std::vector<Store>& stores, const std::string& decision) const;
  /// Lets it go on, to take the changes at that iteration or, with 0, never.
  void release(std::int64_t due) const;
  /// For a process that is alone: the changes land at the next safe point.
  void post(const std::vector<Store>& stores) const;

 private:
  SafePoint(const Process& process, std::uint64_t address) : process_(&process), address_(address) {}
  void leave(const std::vector<Store>& stores, const std::string& decision, long state) const;

  const Process* process_;
  std::uint64_t address_;
};

}  // namespace culprit::live
