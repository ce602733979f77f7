#include "formats/gpu/names.hpp"

#include <cctype>
#include <string>

#include "base/text.hpp"
#include "formats/text/numbers.hpp"

namespace culprit::formats::gpu {
namespace {

/// In lower case, and without digits or punctuation.
std::string letters_of(std::string_view name) {
  std::string letters;
  for (const unsigned char c : name) {
    if (std::isalpha(c) != 0) letters += static_cast<char>(std::tolower(c));
  }
  return letters;
}

}  // namespace

Api api_of(std::string_view name) {
  for (const std::string_view prefix : {"cuda", "cu", "hip"}) {
    if (!name.starts_with(prefix) || name.size() == prefix.size() ||
        std::isupper(static_cast<unsigned char>(name[prefix.size()])) == 0)
      continue;
    name.remove_prefix(prefix.size());
    if (starts_with_any(name, {"DeviceSynchronize", "CtxSynchronize", "ThreadSynchronize"})) return Api::device_sync;
    if (name.starts_with("StreamSynchronize")) return Api::stream_sync;
    if (name.starts_with("EventSynchronize")) return Api::event_sync;
    if (name.starts_with("StreamWaitEvent")) return Api::stream_wait;
    return name.starts_with("Memcpy") && !contains(name, "Async") ? Api::blocking_copy : Api::other;
  }
  return Api::none;
}

Work work_of(std::string_view name) {
  if (starts_with_any(name, {"nccl", "rccl", "void nccl", "void rccl", "mscclKernel"})) return Work::exchange;
  if (!name.starts_with("Memcpy") || !contains_any(name, {"HtoD", "DtoH"})) return Work::compute;
  return contains(name, "Pageable") ? Work::pageable_copy : Work::pinned_copy;
}

bool holds_all(std::string_view name) {
  return contains_any(letters_of(name), {"allreduce", "allgather", "reducescatter", "alltoall", "barrier"});
}

bool is_point_to_point(std::string_view name) { return contains(name, "SendRecv"); }

std::optional<std::pair<std::string_view, std::uint32_t>> iteration_named(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789 #_:=-") + 1);
  const std::string letters = letters_of(stem);
  for (const std::string_view known :
       {"profilerstep", "step", "trainstep", "trainingstep", "iteration", "iter", "batch"}) {
    if (letters != known) continue;
    std::string_view digits = name.substr(name.find_last_not_of("0123456789") + 1);
    return std::pair(stem, static_cast<std::uint32_t>(text::take_number(digits).value_or(0)));
  }
  return std::nullopt;
}

bool is_warm_up(std::string_view name) { return !python_frame(name) && contains(letters_of(name), "warmup"); }

bool loads_data(std::string_view name) {
  const std::optional<PythonFrame> frame = python_frame(name);
  // A user's loop may well be in a file of that name.
  if (frame) return frame->file.ends_with("utils/data/dataloader.py") && frame->function == "__next__";
  return contains_any(letters_of(name), {"dataload", "loaddata"});
}

bool is_operator(std::string_view name) { return name.starts_with("aten::"); }

bool is_backward(std::string_view name) {
  name = name.substr(0, name.find_last_not_of("0123456789") + 1);
  return starts_with_any(name, {"autograd::engine", "torch::autograd::"}) ||
         (name.ends_with("Backward") && name != "Backward");
}

std::optional<PythonFrame> python_frame(std::string_view name) {
  if (name.starts_with("<built-in")) return PythonFrame{.function = name.substr(0, name.find(" at 0x"))};
  const std::size_t close = name.find("): ");
  const std::size_t open = close == std::string_view::npos ? close : name.rfind('(', close);
  if (open == std::string_view::npos) return std::nullopt;
  std::string_view digits = name.substr(open + 1, close - open - 1);
  const std::optional<std::uint64_t> line = text::take_number(digits);
  if (!line || *line > std::numeric_limits<int>::max()) return std::nullopt;
  const std::string_view file = name.substr(0, open);
  // The profiler cuts the paths of installed packages down to the package.
  const bool is_installed =
      contains_any(file, {"site-packages/", "dist-packages/", "lib/python"}) ||
      starts_with_any(file, {"<", "torch/", "torchvision/", "threading.py", "contextlib.py", "runpy.py"});
  return PythonFrame{file, name.substr(close + 3), static_cast<int>(*line), !is_installed};
}

}  // namespace culprit::formats::gpu
