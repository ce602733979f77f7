#include "live/knobs.hpp"

#include <culprit.h>
#include <fmt/format.h>

#include <cstring>

namespace culprit::live {
namespace {

static_assert(sizeof(culprit_point_) == 1024 && sizeof(culprit_knob_) == 128);

constexpr std::size_t most_knob_bytes = 1U << 20U;

}  // namespace

std::vector<Knob> knobs_of(const Image& image, const Process* process) {
  std::vector<Knob> knobs;
  for (const Loaded& loaded : image.modules()) {
    if (loaded.module->purpose() != symbols::Purpose::program) continue;
    const symbols::Extent section = loaded.module->binary().section("culprit_knobs");
    const std::size_t size = std::min(section.size, most_knob_bytes);
    const std::string bytes = process != nullptr ? process->read(loaded.bias + section.address, size)
                                                 : loaded.module->binary().bytes_at(section.address, size);
    for (std::size_t at = 0; at + sizeof(culprit_knob_) <= bytes.size(); at += sizeof(culprit_knob_)) {
      culprit_knob_ knob{};
      std::memcpy(&knob, &bytes[at], sizeof knob);
      if (knob.size < 1 || knob.size > 8) continue;
      using enum symbols::Type::Kind;
      // A type smaller than int is promoted, so only the range tells whether it has a sign.
      const bool is_signed = knob.size < 4 ? knob.low < 0 : knob.is_signed != 0;
      const auto [kind, prefix] = knob.is_real != 0 ? std::pair(real, "float")
                                  : is_signed       ? std::pair(integer, "int")
                                                    : std::pair(unsigned_integer, "uint");
      const symbols::Type type{kind, static_cast<std::uint64_t>(knob.size), fmt::format("{}{}", prefix, knob.size * 8)};
      knobs.push_back({std::string(knob.name, strnlen(knob.name, sizeof knob.name)), type, knob.low, knob.high,
                       process != nullptr ? reinterpret_cast<std::uint64_t>(knob.address) : 0});
    }
  }
  return knobs;
}

std::optional<SafePoint> SafePoint::of(const Image& image, const Process& process) {
  std::optional<SafePoint> busiest;
  for (const Loaded& loaded : image.modules()) {
    if (loaded.module->purpose() != symbols::Purpose::program) continue;
    const symbols::Extent section = loaded.module->binary().section("culprit_point");
    const std::uint64_t address = loaded.bias + section.address;
    if (section.size >= sizeof(culprit_point_) &&
        (!busiest || process.get<long>(address) > process.get<long>(busiest->address_)))
      busiest = SafePoint(process, address);
  }
  return busiest;
}

bool SafePoint::is_pending() const {
  return process_->get<long>(address_ + offsetof(culprit_point_, state)) != culprit_idle_;
}

std::int64_t SafePoint::due() const { return process_->get<long>(address_ + offsetof(culprit_point_, due)); }

void SafePoint::leave(const std::vector<Store>& stores, const std::string& decision, long state) const {
  culprit_point_ point{};
  if (stores.size() > std::size(point.changes) || decision.size() >= sizeof point.decision)
    throw Error(
        "more than 16 knobs change at once, or the job's folder has a path of over 500 bytes. Use fewer, or a shorter "
        "one.");
  for (std::size_t i = 0; i < stores.size(); ++i) {
    point.changes[i].address = reinterpret_cast<void*>(stores[i].address);
    point.changes[i].size = static_cast<long>(stores[i].size);
    point.changes[i].bits = static_cast<long>(stores[i].bits);
  }
  point.count = std::ssize(stores);
  decision.copy(point.decision, decision.size());
  constexpr std::size_t from = offsetof(culprit_point_, due);
  process_->write(address_ + from, {reinterpret_cast<const char*>(&point) + from, sizeof point - from});
  process_->put(address_ + offsetof(culprit_point_, state), state);
}

std::int64_t SafePoint::hold(const std::vector<Store>& stores, const std::string& decision) const {
  leave(stores, decision, culprit_held_);
  // Its count may be one behind, while the store is still in its core.
  return process_->get<long>(address_) + 2;
}

void SafePoint::release(std::int64_t due) const {
  if (process_->get<long>(address_ + offsetof(culprit_point_, state)) != culprit_held_) return;
  process_->put(address_ + offsetof(culprit_point_, due), due);
  process_->put<long>(address_ + offsetof(culprit_point_, state), due != 0 ? culprit_armed_ : culprit_idle_);
}

void SafePoint::post(const std::vector<Store>& stores) const { leave(stores, "", culprit_armed_); }

}  // namespace culprit::live
