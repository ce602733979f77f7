#pragma once

#include <cstdint>
#include <string>

#include "base/files.hpp"
#include "base/units.hpp"
#include "record/blocks.hpp"
#include "record/totals.hpp"

namespace culprit::record {

/// Appends blocks to a recording and keeps it within its size. When it grows too large, every second window of time is
/// dropped, past ones too, so the windows that remain are evenly spaced. Totals cover the whole run.
class EventWriter {
 public:
  /// Windows are numbered from `origin_ns`.
  EventWriter(Path folder, Ns origin_ns, Ns begin_ns, std::uint64_t max_bytes);

  void write(wire::Rows rows);
  void write_totals();

  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  [[nodiscard]] std::uint32_t stride() const { return stride_; }
  /// If not 0, even one window was too large, and no events were kept after this.
  [[nodiscard]] Ns detail_until_ns() const { return detail_until_ns_; }
  /// Why writing stopped, or empty.
  [[nodiscard]] const std::string& failure() const { return failure_; }

 private:
  [[nodiscard]] std::uint32_t window_of(Ns time_ns) const;
  [[nodiscard]] bool keeps(Windows windows) const;
  void append(const std::string& block);
  void make_room(std::uint64_t more_bytes, std::uint32_t window);
  void thin();

  Path folder_;
  Descriptor file_;
  Ns origin_ns_;
  Ns begin_ns_;
  std::uint64_t max_bytes_;
  std::uint64_t bytes_ = 0;
  std::uint32_t stride_ = 1;
  Ns latest_ns_ = 0;
  Ns detail_until_ns_ = 0;
  std::string failure_;
  Totals totals_;
};

}  // namespace culprit::record
