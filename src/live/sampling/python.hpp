#pragma once

// The Python frames of an attached process's threads. They are read while it runs, and dropped if they do not add up.

#include "live/sampling/sampler.hpp"
#include "wire/cpython/layout.hpp"

namespace culprit::live {

class PythonFrames {
 public:
  PythonFrames(const Process& process, const Image& image) : process_(process), image_(image) {}

  /// The native stack with the thread's frames as they are now, or as it is if there are none.
  std::uint32_t add_to(std::uint32_t stack, pid_t thread, Sampler& sampler);

  /// For wire::cpython.
  bool read(std::uint64_t address, void* to, std::size_t size) const;

 private:
  void find_layout();
  /// 0 if it has none.
  std::uint64_t state_of(pid_t thread, const wire::cpython::Layout& layout);
  [[nodiscard]] pid_t thread_of(std::uint64_t state, const wire::cpython::Layout& layout) const;

  const Process& process_;
  const Image& image_;
  std::size_t modules_searched_ = 0;
  std::optional<wire::cpython::Layout> layout_;
  std::map<pid_t, std::uint64_t> states_;
  Ns listed_ = 0;
};

}  // namespace culprit::live
