#include "record/variable_sampler.hpp"

#include <fmt/format.h>
#include <sys/uio.h>

#include <bit>

#include "base/text.hpp"
#include "symbols/symbolizer.hpp"

namespace culprit::record {
namespace {

double decode(std::uint64_t bits, std::uint64_t size, VariableSampler::Type type) {
  if (type == VariableSampler::Type::real)
    return size == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits)) : std::bit_cast<double>(bits);
  const std::uint64_t unused = 64 - 8 * size;
  return type != VariableSampler::Type::unsigned_integer
             ? static_cast<double>(static_cast<std::int64_t>(bits << unused) >> unused)
             : static_cast<double>(bits);
}

}  // namespace

void VariableSampler::survey(pid_t id) {
  const Path folder = fmt::format("/proc/{}", id);
  std::error_code problem;
  const std::string executable = std::filesystem::read_symlink(folder / "exe", problem);
  if (Process& process = processes_[id]; process.executable != executable) {
    process = {};
    const std::string maps = read_file(folder / "maps").value_or("");
    const std::size_t at = maps.find(executable + "\n");
    const auto binary = symbols::Binary::open(executable);
    if (!binary || at == std::string::npos) return;
    process.executable = executable;
    const std::uint64_t bias = std::strtoull(maps.c_str() + maps.rfind('\n', at) + 1, nullptr, 16) -
                               (binary->first_address() & ~std::uint64_t{4095});
    symbols::Symbolizer names(binary, true);
    for (const auto& [symbol, type] : types_) {
      const auto found = names.named(symbol, false);
      if (found.size() != 1 || found[0].end - found[0].begin > 8) continue;
      const bool is_real = type == Type::declared && names.is_real(found[0].begin);
      process.places.push_back(
          {symbol, bias + found[0].begin, found[0].end - found[0].begin, is_real ? Type::real : type});
    }
  }
  for (std::filesystem::directory_iterator task(folder / "task", problem); !problem && task != end(task);
       task.increment(problem)) {
    const std::string children = read_file(task->path() / "children").value_or("");
    for (const std::string_view child : split(trim(children), ' ')) {
      if (!child.empty()) survey(static_cast<pid_t>(std::strtol(std::string(child).c_str(), nullptr, 10)));
    }
  }
}

void VariableSampler::sample(pid_t root, Ns time) {
  if (time >= next_survey_) {
    survey(root);
    next_survey_ = time + std::min(time / 4, 200 * millisecond);
  }
  for (auto& [id, process] : processes_) {
    for (const Place& place : process.places) {
      std::uint64_t bits = 0;
      const iovec here{&bits, place.size};
      const iovec there{std::bit_cast<void*>(place.address), place.size};
      if (process_vm_readv(id, &here, 1, &there, 1, 0) > 0)
        readings[place.symbol].push_back({time, id, decode(bits, place.size, place.type)});
    }
  }
}

}  // namespace culprit::record
