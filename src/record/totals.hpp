#pragma once

#include <map>

#include "wire/sealed.hpp"

namespace culprit::record {

/// Calls and time by stack over a whole run, for when only windows of it are kept in detail.
class Totals {
 public:
  /// Their calls, samples and totals. The launcher has put its MPI calls into those totals.
  void add(const wire::Rows& rows);
  void add(const wire::TotalRow& row);

  [[nodiscard]] std::vector<wire::TotalRow> rows() const;

 private:
  std::map<std::tuple<wire::Op, std::uint32_t, std::int32_t>, wire::TotalRow> sums_;
};

}  // namespace culprit::record
