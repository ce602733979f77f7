#pragma once

// Nests a thread's ranges. That gives its slices and its profile, and the few ranges that its links need.

#include "formats/gpu/activity.hpp"
#include "formats/gpu/names.hpp"

namespace culprit::formats::gpu {

using trace::StackId;

/// A call of the GPU's library.
struct ApiCall {
  Ns begin = 0;
  Ns end = 0;
  StackId stack;
  std::uint32_t correlation = 0;
  Api api = Api::other;
};

struct Step {
  Ns begin = 0;
  Ns end = 0;
  std::uint32_t number = 0;  ///< In its name, or 0.
};

struct HostThread {
  std::string name;
  bool is_main = false;
  bool is_backward = false;  ///< PyTorch's autograd engine runs on it.
  Ns begin = 0;
  Ns end = 0;
  Column<trace::Slice> slices;
  Column<ApiCall> calls;  ///< In order of time.
  std::vector<Step> steps;
  std::vector<Ns> warm_up_ends;  ///< Of the ranges that call themselves that.
};

/// Remembers what it has learnt of the catalogue's regions and paths.
class Nester {
 public:
  explicit Nester(events::Shard& shard) : shard_(shard) {}

  /// The thread must have a range.
  HostThread nest(Thread thread);

 private:
  struct Meaning {
    Api api = Api::none;
    std::optional<std::uint32_t> step;
    bool is_warm_up = false;
    bool is_backward = false;
  };
  /// What holds for all that is within a path.
  struct Context {
    StackId stack = events::Catalogue::root;
    RegionId source;  ///< The innermost region with a line of the user's.
    bool in_operator = false;
    bool in_loader = false;
    bool in_step = false;
  };

  const Meaning& meaning_of(RegionId region);
  Context enter(const Context& outer, RegionId region);

  events::Shard& shard_;
  std::vector<std::optional<Meaning>> meanings_;
  FlatMap<std::uint64_t, Context> contexts_;
};

}  // namespace culprit::formats::gpu
