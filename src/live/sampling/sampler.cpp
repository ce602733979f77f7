#include "live/sampling/sampler.hpp"

#include "base/sort.hpp"
#include "base/text.hpp"
#include "formats/recording/languages/languages.hpp"
#include "live/stop.hpp"
#include "record/namer.hpp"
#include "symbols/demangle.hpp"

namespace culprit::live {
namespace {

constexpr std::size_t stack_bytes = 8192;

}  // namespace

std::string Route::site_name() const {
  return site < functions.size() ? functions[site] : functions.empty() ? "" : functions.front();
}

bool Route::calls(symbols::Role role) const {
  return std::any_of(functions.begin(), functions.begin() + static_cast<std::ptrdiff_t>(site),
                     [&](const std::string& name) { return symbols::has_role(name, role); });
}

bool Route::has(std::string_view function) const {
  return std::ranges::any_of(functions, [&](const std::string& name) { return symbols::is_called(name, function); });
}

Sampler::Sampler(const std::vector<pid_t>& processes, wire::Sampler kind, std::uint32_t per_second, Screen screen)
    : screen_(std::move(screen)) {
  if (kind != wire::Sampler::timer) change_rate(processes, per_second);
  if (!perf_ && kind == wire::Sampler::perf) record::refuse_perf_sampler();
  has_perf_ = perf_ != nullptr;
}

void Sampler::change_rate(const std::vector<pid_t>& processes, std::uint32_t per_second) {
  std::vector<pid_t> threads;
  for (const pid_t process : processes) std::ranges::copy(threads_of(process), std::back_inserter(threads));
  std::unique_ptr<record::PerfSampler> attached = record::PerfSampler::attach(threads, {.fast_hz = per_second});
  if (!attached) return;
  perf_ = std::move(attached);
  per_second_ = per_second;
  perf_->screen = [this](const wire::SampleRow& row, symbols::Snapshot& snapshot) {
    return screen_(static_cast<pid_t>(row.process), snapshot.registers,
                   row.kind == wire::SampleKind::faults ? 0 : row.weight);
  };
}

void Sampler::introduce(pid_t process, const Image& image) {
  for (const Loaded& loaded : image.modules()) {
    sealer_.spaces().map_module(process, sealer_.modules().adopt(loaded.module->shared_binary(), sealer_.rows()),
                                loaded.bias, monotonic_now(), &loaded == image.modules().data());
  }
}

const std::vector<wire::SampleRow>& Sampler::drain() {
  if (perf_) {
    perf_->survey(sealer_);
    perf_->drain(sealer_, 0);
  }
  if (!keeps_accesses_) sealer_.rows().accesses.clear();
  fresh_ = std::exchange(sealer_.rows().samples, {});
  sort_by(fresh_, &wire::SampleRow::time_ns);
  for (const wire::SampleRow& row : fresh_) {
    if (row.kind == wire::SampleKind::faults) continue;
    latest_[static_cast<pid_t>(row.thread)] = row;
    weights_[static_cast<pid_t>(row.thread)] += row.weight;
  }
  for (const wire::LifeRow& life : std::exchange(sealer_.rows().lives, {})) {
    if (life.event != wire::Life::gone) continue;
    latest_.erase(static_cast<pid_t>(life.thread));
    weights_.erase(static_cast<pid_t>(life.thread));
  }
  return fresh_;
}

const wire::SampleRow* Sampler::latest(pid_t thread) const {
  const auto found = latest_.find(thread);
  return found != latest_.end() ? &found->second : nullptr;
}

wire::SampleRow Sampler::add(const Process& process, pid_t thread, const wire::Registers& registers,
                             const std::string& stack) {
  sealer_.add_sample({monotonic_now(), static_cast<std::uint32_t>(process.id()), static_cast<std::uint32_t>(thread)},
                     {registers, registers[wire::stack_pointer], std::as_bytes(std::span(stack))});
  const wire::SampleRow row = sealer_.rows().samples.back();
  sealer_.rows().samples.pop_back();
  return row;
}

wire::SampleRow Sampler::sample(const Process& process, pid_t thread, std::uint64_t stack, std::uint64_t address) {
  wire::Registers registers{};
  registers[wire::stack_pointer] = stack;
  registers[wire::program_counter] = address;
  registers[wire::frame_pointer] = record::unknown_frame_pointer;
  return add(process, thread, registers, process.read(stack, stack_bytes));
}

std::optional<wire::SampleRow> Sampler::peek(const Process& process, pid_t thread, const std::function<bool()>& holds) {
  if (!may_stop_) return std::nullopt;
  wire::Registers registers{};
  std::string stack;
  const auto copy = [&](Stop& stop) {
    if (stop.threads().empty() || !holds()) return;
    registers = stop.threads().front().general();
    stack = process.read(registers[wire::stack_pointer], stack_bytes);
  };
  Stop::during(process, copy, thread);
  if (stack.empty() || !screen_(process.id(), registers, 0)) return std::nullopt;
  return add(process, thread, registers, stack);
}

std::uint32_t Sampler::stack_of_call(const Process& process, std::uint64_t function, std::uint64_t return_address) {
  const std::vector<wire::StackRow>& stacks = sealer_.rows().stacks;
  for (; indexed_ < stacks.size(); ++indexed_) {
    if (stacks[indexed_].parent != 0) callers_[{stacks[indexed_].module, stacks[indexed_].address}] = indexed_ + 1;
  }
  std::uint32_t stack = 0;
  for (const std::uint64_t address : {return_address - 1, function}) {
    const record::Mapping* mapping = sealer_.spaces().find(process.id(), address, monotonic_now());
    if (mapping == nullptr) continue;
    const auto known = stack == 0 ? callers_.find({mapping->module->id, address - mapping->bias}) : callers_.end();
    stack = known != callers_.end() ? known->second
                                    : sealer_.stacks().push(stack, mapping->module->id, address - mapping->bias);
  }
  return stack;
}

const wire::SymbolRow* Sampler::managed_name(std::uint64_t key) {
  const std::vector<wire::SymbolRow>& symbols = sealer_.rows().symbols;
  for (; names_indexed_ < symbols.size(); ++names_indexed_)
    managed_names_[symbols[names_indexed_].address] = names_indexed_;
  const auto found = managed_names_.find(key);
  return found != managed_names_.end() ? &symbols[found->second] : nullptr;
}

const Route& Sampler::route(std::uint32_t stack) {
  const auto [entry, is_new] = routes_.try_emplace(stack);
  Route& route = entry->second;
  if (!is_new) return route;
  const wire::Rows& rows = sealer_.rows();
  bool has_site = false;
  // With a managed frame of the program's own, the site is one of those.
  const auto is_own_managed = [&](const wire::StackRow& row) {
    const wire::SymbolRow* name =
        row.module != 0 && sealer_.modules().find(row.module)->is_managed ? managed_name(row.address) : nullptr;
    return name != nullptr &&
           !formats::languages::is_standard(rows.modules[row.module - 1].path, name->function, name->file);
  };
  bool is_managed = false;
  for (std::uint32_t at = stack; at != 0; at = rows.stacks[at - 1].parent)
    is_managed |= is_own_managed(rows.stacks[at - 1]);
  for (std::uint32_t at = stack; at != 0; at = rows.stacks[at - 1].parent) {
    const wire::StackRow& row = rows.stacks[at - 1];
    const record::Module* recorded = sealer_.modules().find(row.module);
    const std::shared_ptr<Module> module = Module::of(recorded != nullptr ? recorded->binary : nullptr);
    if (is_own_managed(row)) {
      route.frames.push_back({});
      route.routine = route.functions.emplace_back(managed_name(row.address)->function);
      if (route.call == 0) route.call = at;
      has_site = true;
    }
    if (!module) continue;
    route.frames.push_back({module.get(), row.address});
    const bool is_programs = module->purpose() == symbols::Purpose::program && !is_managed;
    auto& frames = names_[{row.module, row.address}];
    if (frames.empty())
      frames = (record::needs_lines(module->path()) ? module->source() : module->symbols()).frames_at(row.address);
    for (const symbols::SourceFrame& frame : frames) {
      route.functions.push_back(symbols::without_guess(frame.function));
      const bool is_own =
          is_programs && !symbols::is_runtime_name(frame.function, true) && !symbols::is_runtime_file(frame.file);
      has_site |= is_own;
      if (is_own) route.routine = route.functions.back();
      if (!has_site) route.site = route.functions.size();
    }
    if (!has_site) route.site_frame = route.frames.size();
    if (!has_site || route.call == 0) route.call = at;
    route.is_under_openmp |= module->purpose() == symbols::Purpose::openmp;
    route.is_in_openmp |= !has_site && module->purpose() == symbols::Purpose::openmp;
  }
  return route;
}

}  // namespace culprit::live
