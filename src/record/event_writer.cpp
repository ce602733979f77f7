#include "record/event_writer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/private_files.hpp"
#include "wire/plan.hpp"

namespace culprit::record {
namespace {

/// An analysis reads far less than this share of the usual limit, so more is kept only under a larger one.
constexpr std::uint64_t limit_over_useful = 80;
/// Thinning makes a copy of half the size, so it starts at this many thirds of the limit.
constexpr std::uint64_t thinning_thirds = 2;
/// Detail ends at this many eighths of the limit. The rest is kept for totals and names.
constexpr std::uint64_t detail_eighths = 7;

Descriptor create(const Path& path) {
  return Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, private_file_mode));
}

}  // namespace

EventWriter::EventWriter(Path folder, Ns origin_ns, Ns begin_ns, std::uint64_t max_bytes)
    : folder_(std::move(folder)),
      file_(create(folder_ / wire::events_file)),
      origin_ns_(origin_ns),
      begin_ns_(begin_ns),
      max_bytes_(max_bytes) {
  if (!file_) failure_ = system_cause();
}

std::uint32_t EventWriter::window_of(Ns time_ns) const {
  return static_cast<std::uint32_t>((std::max(time_ns, begin_ns_) - origin_ns_) / wire::window_ns);
}

bool EventWriter::keeps(Windows windows) const { return windows.last / stride_ * stride_ >= windows.first; }

void EventWriter::write(wire::Rows rows) {
  totals_.add(rows);
  rows.totals.clear();
  std::map<Windows, wire::Rows> timed;
  Ns latest_ns = latest_ns_;
  const auto distribute = [&](auto table) {
    for (auto& row : std::exchange(rows.*table, {})) {
      Ns end_ns = row.time_ns;
      if constexpr (requires { row.duration_ns; }) end_ns += row.duration_ns;
      latest_ns = std::max(latest_ns, end_ns);
      (timed[{window_of(row.time_ns), window_of(end_ns)}].*table).push_back(std::move(row));
    }
  };
  distribute(&wire::Rows::bursts);
  distribute(&wire::Rows::marks);
  distribute(&wire::Rows::accesses);
  distribute(&wire::Rows::calls);
  distribute(&wire::Rows::samples);
  distribute(&wire::Rows::usages);
  distribute(&wire::Rows::scheduler);
  distribute(&wire::Rows::sightings);
  distribute(&wire::Rows::requests);

  // Tables go first, so that a file cut anywhere defines all that its events refer to.
  if (row_count(rows) > 0 && bytes_ < max_bytes_) append(encode_block(rows));
  for (const auto& [windows, events] : timed) {
    if (!keeps(windows) || detail_until_ns_ != 0) continue;
    const std::string block = encode_block(events, windows);
    make_room(block.size(), window_of(latest_ns));
    if (keeps(windows) && detail_until_ns_ == 0) append(block);
  }
  latest_ns_ = latest_ns;
}

void EventWriter::append(const std::string& block) {
  if (!failure_.empty()) return;
  if (write_all(file_.get(), block)) {
    bytes_ += block.size();
  } else {
    failure_ = system_cause();
    if (detail_until_ns_ == 0) detail_until_ns_ = std::max(latest_ns_, begin_ns_);
  }
}

void EventWriter::make_room(std::uint64_t more_bytes, std::uint32_t window) {
  const std::uint64_t limit =
      std::min(max_bytes_ / 3 * thinning_thirds, std::max(max_bytes_, wire::Plan().max_bytes) / limit_over_useful);
  while (bytes_ + more_bytes > limit && stride_ <= window - window_of(begin_ns_) && failure_.empty()) thin();
  if (bytes_ + more_bytes > max_bytes_ / 8 * detail_eighths) detail_until_ns_ = std::max(latest_ns_, begin_ns_);
}

void EventWriter::thin() {
  stride_ *= 2;
  const Path events = folder_ / wire::events_file;
  const Path draft = events.string() + ".new";
  Descriptor copy = create(draft);
  bool copied = static_cast<bool>(copy);
  std::uint64_t kept = 0;
  for_each_block(events, [&](Windows windows, std::string_view block) {
    if (!keeps(windows)) return true;
    kept += block.size();
    return copied = copied && write_all(copy.get(), block);
  });
  if (!copied || rename(draft.c_str(), events.c_str()) != 0) {
    failure_ = system_cause();
    detail_until_ns_ = std::max(latest_ns_, begin_ns_);
    unlink(draft.c_str());
    return;
  }
  file_ = std::move(copy);
  bytes_ = kept;
}

void EventWriter::write_totals() {
  if (stride_ == 1 && detail_until_ns_ == 0) return;
  replace_private_file(folder_ / wire::totals_file, encode_block({.totals = totals_.rows()}));
}

}  // namespace culprit::record
