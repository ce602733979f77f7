#pragma once

// What the names in a GPU trace mean. They are those of CUDA, HIP, NCCL and PyTorch, and never of one program.

#include <cstdint>
#include <optional>
#include <string_view>

namespace culprit::formats::gpu {

enum class Api : std::uint8_t {
  none,  ///< Not a call of the GPU's library.
  other,
  device_sync,
  stream_sync,
  event_sync,
  stream_wait,  ///< Makes a stream wait for an event, and returns at once.
  blocking_copy,
};
Api api_of(std::string_view name);

enum class Work : std::uint8_t { compute, pageable_copy, pinned_copy, exchange };
Work work_of(std::string_view name);

/// Of a collective, by its kernel's name or the tracer's word for it: no rank can finish before all have begun.
bool holds_all(std::string_view name);
/// A kernel that serves sends and receives as well as all-to-alls.
bool is_point_to_point(std::string_view name);

/// For "ProfilerStep#7" or "iteration 7": the name without its number, and that number or 0.
std::optional<std::pair<std::string_view, std::uint32_t>> iteration_named(std::string_view name);
bool is_warm_up(std::string_view name);
bool loads_data(std::string_view name);
bool is_operator(std::string_view name);
bool is_backward(std::string_view name);

/// "train.py(42): main"
struct PythonFrame {
  std::string_view file, function;
  int line = 0;
  bool is_users = false;  ///< Not of Python or an installed package.
};
std::optional<PythonFrame> python_frame(std::string_view name);

}  // namespace culprit::formats::gpu
