#pragma once

// Partitions share nothing but the trace's tables. All else passes through an Exchange, so the passes do not know
// whether the other partitions are threads or processes.

#include <cstring>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace culprit::analysis {

class Exchange {
 public:
  Exchange(std::size_t rank, std::size_t size) : rank_(rank), size_(size) {}
  virtual ~Exchange() = default;
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  [[nodiscard]] std::size_t rank() const { return rank_; }
  [[nodiscard]] std::size_t size() const { return size_; }

  /// Every partition calls it, with a parcel for each partition, and gets the parcel from each.
  virtual std::vector<std::string> swap(std::vector<std::string> parcels) = 0;

 private:
  std::size_t rank_;
  std::size_t size_;
};

/// Runs `pass` once for each partition, on threads of this process.
void run_partitions(std::size_t count, const std::function<void(Exchange&)>& pass);

/// Records on their way to other partitions. Their order on arrival depends on the partitioning, so a receiver must
/// sort them or only add them up.
template <class Record>
class Mail {
  static_assert(std::is_trivially_copyable_v<Record>);

 public:
  explicit Mail(Exchange& exchange) : exchange_(exchange), parcels_(exchange.size()) {}

  /// To the partition that owns the location or object with this id.
  template <class Key>
  void send(Key owner, const Record& record) {
    put(owner.index % exchange_.size(), record);
  }
  void send_to_first(const Record& record) { put(0, record); }
  void send_to_all(const Record& record) {
    for (std::size_t rank = 0; rank < parcels_.size(); ++rank) put(rank, record);
  }

  /// Every partition calls it.
  std::vector<Record> deliver() {
    std::vector<Record> records;
    for (const std::string& parcel :
         exchange_.swap(std::exchange(parcels_, std::vector<std::string>(exchange_.size())))) {
      if (parcel.empty()) continue;
      const std::size_t before = records.size();
      records.resize(before + parcel.size() / sizeof(Record));
      std::memcpy(static_cast<void*>(&records[before]), parcel.data(), parcel.size());
    }
    return records;
  }

 private:
  void put(std::size_t rank, const Record& record) {
    parcels_[rank].append(reinterpret_cast<const char*>(&record), sizeof record);
  }

  Exchange& exchange_;
  std::vector<std::string> parcels_;
};

/// Whether any partition passes true.
bool any(Exchange& exchange, bool mine);

}  // namespace culprit::analysis
