#include "record/bursts.hpp"

namespace culprit::record {

void BurstPacker::add(const wire::MessageRecord& record, bool is_fresh) {
  const unsigned index = wire::slot_of(wire::shape_of(record));
  if (wire::shape_of(slots_[index].record) != wire::shape_of(record)) retire(slots_[index]);
  slots_[index].record = record;
  begin_ns_ = record.begin_ns;
  end_ns_ = record.end_ns;
  if (is_fresh) pack(index);
}

void BurstPacker::retire(Slot& slot) {
  if (slot.total.count > 0) totals_.push_back(slot.total);
  slot.total = {};
}

void BurstPacker::define(Slot& slot) {
  const wire::MessageRecord& record = slot.record;
  used_.push_back(&slot);
  const wire::MessageRow row{0,
                             0,
                             0,
                             0,
                             stack_of_(record.stack_key),
                             record.function,
                             record.role,
                             record.flags,
                             record.handle,
                             record.request,
                             record.peer,
                             record.tag,
                             record.bytes};
  slot.total = {wire::Op::none, row.stack, 0, 0, record.function};
  std::array<char, sizeof row * 2> bytes{};
  char* end = bytes.data();
  std::apply([&](auto... field) { ((end = put_number(end, field)), ...); }, row.fields());
  shapes_.append(bytes.data(), end);
}

void BurstPacker::finish(std::uint32_t process, std::uint32_t thread, wire::Rows& rows) {
  if (count_ == 0) return;
  rows.bursts.push_back({static_cast<std::int64_t>(first_ns_),
                         static_cast<std::int64_t>(packed_end_ns_ - first_ns_),
                         process,
                         thread,
                         {order_.data(), count_},
                         shapes_,
                         {times_.data(), times_end_}});
  for (Slot* slot : used_) retire(*slot);
  rows.totals.insert(rows.totals.end(), totals_.begin(), totals_.end());
  used_.clear();
  totals_.clear();
  shapes_.clear();
  times_end_ = times_.data();
  count_ = 0;
}

bool unpack_burst(const wire::BurstRow& burst, std::vector<wire::MessageRow>& messages) {
  std::array<wire::MessageRow, wire::message_slots> slots{};
  std::string_view shapes = burst.shapes;
  std::string_view times = burst.times;
  std::uint64_t begin = burst.time_ns;
  std::uint64_t duration = 0;
  for (const char code : burst.order) {
    wire::MessageRow& row = slots[static_cast<std::uint8_t>(code) % slots.size()];
    const auto take_all = [&](auto&... field) { return (take_number(shapes, field) && ...); };
    std::uint64_t gap = 0;
    if ((static_cast<std::uint8_t>(code) >= slots.size() && !std::apply(take_all, row.fields())) ||
        !take_number(times, gap))
      return false;
    if (gap != 0) begin += duration + unzigzag(gap - 1);
    if (gap != 0 && !take_number(times, duration)) return false;
    row.time_ns = static_cast<std::int64_t>(begin);
    row.duration_ns = static_cast<std::int64_t>(duration);
    row.process = burst.process;
    row.thread = burst.thread;
    messages.push_back(row);
  }
  return true;
}

}  // namespace culprit::record
