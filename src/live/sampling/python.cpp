#include "live/sampling/python.hpp"

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "wire/cpython/frames.hpp"

namespace culprit::live {
namespace {

/// Where glibc has a thread's id in what pthread_self points to.
constexpr std::uint64_t id_in_pthread = 720;
constexpr Ns state_listing_interval = 20 * millisecond;
constexpr int most_states = 4096;

}  // namespace

bool PythonFrames::read(std::uint64_t address, void* to, std::size_t size) const {
  return process_.read(address, size).copy(static_cast<char*>(to), size) == size;
}

void PythonFrames::find_layout() {
  const std::vector<Loaded>& modules = image_.modules();
  if (layout_ || std::exchange(modules_searched_, modules.size()) == modules.size()) return;
  for (const Loaded& loaded : modules) {
    if (layout_ || (&loaded != modules.data() && !base_name(loaded.module->path()).starts_with("libpython")) ||
        loaded.module->symbols().named(wire::cpython::evaluator, true).empty())
      continue;
    // An executable that uses a library's variable has the copy that counts.
    const auto address_of = [&](const char* name) -> std::uint64_t {
      for (const Loaded* place : {modules.data(), &loaded}) {
        for (const bool is_function : {false, true}) {
          const auto found = place->module->symbols().named(name, is_function);
          if (!found.empty()) return place->bias + found.front().begin;
        }
      }
      return 0;
    };
    layout_ = wire::cpython::find_layout(*this, address_of);
  }
}

pid_t PythonFrames::thread_of(std::uint64_t state, const wire::cpython::Layout& layout) const {
  return process_.get<pid_t>(process_.get<std::uint64_t>(state + layout.thread_id) + id_in_pthread);
}

std::uint64_t PythonFrames::state_of(pid_t thread, const wire::cpython::Layout& layout) {
  if (const std::uint64_t known = value_at(states_, thread); known != 0 && thread_of(known, layout) == thread)
    return known;
  if (monotonic_now() - listed_ < state_listing_interval) return 0;
  listed_ = monotonic_now();
  states_.clear();
  const auto word = [&](std::uint64_t address) { return process_.get<std::uint64_t>(address); };
  int left = most_states;
  for (std::uint64_t interpreter = word(layout.runtime + layout.first_interpreter); interpreter != 0 && left-- > 0;
       interpreter = word(interpreter + layout.next_interpreter)) {
    // Newest first. One that has been made for a thread yet to start still has its maker's id.
    for (std::uint64_t state = word(interpreter + layout.first_thread); state != 0 && left-- > 0;
         state = word(state + layout.next_thread))
      states_[thread_of(state, layout)] = state;
  }
  return value_at(states_, thread);
}

std::uint32_t PythonFrames::add_to(std::uint32_t stack, pid_t thread, Sampler& sampler) {
  find_layout();
  const std::uint64_t state = layout_ ? state_of(thread, *layout_) : 0;
  if (state == 0 || !layout_) return stack;
  const auto process = static_cast<std::uint32_t>(process_.id());
  record::ManagedStacks& managed = sampler.sealer().managed();
  wire::cpython::Reader<const PythonFrames> reader(*layout_, *this);
  const auto text_of = [&](std::uint64_t object) {
    std::string text(wire::longest_file_name, '\0');
    text.resize(reader.copy_text(object, text));
    return text;
  };
  std::array<std::uint64_t, wire::most_managed_frames> keys{};
  const std::size_t count = reader.walk(state, process, keys, [&](const auto& frame) {
    if (managed.needs_name(frame.key))
      managed.name(process, {frame.key, wire::Language::python, reader.line_of(frame)}, text_of(frame.name),
                   text_of(frame.file));
  });
  return count > 0 ? managed.merge(stack, wire::Language::python, std::span(keys).first(count)) : stack;
}

}  // namespace culprit::live
