#pragma once

// Partitions share nothing but the trace's tables. All else passes through an Exchange, so the passes do not know
// whether the other partitions are threads or processes.

#include <cstring>
#include <exception>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace culprit {

/// Thrown in the other partitions when one fails.
struct Abandoned : std::exception {};

class Exchange {
 public:
  Exchange(std::size_t rank, std::size_t size) : rank_(rank), size_(size) {}
  virtual ~Exchange() = default;
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  [[nodiscard]] std::size_t rank() const { return rank_; }
  [[nodiscard]] std::size_t size() const { return size_; }

  /// Every partition calls it, with a parcel for each partition, and gets the parcel from each.
  virtual std::vector<std::string> trade(std::vector<std::string> parcels) = 0;

 private:
  std::size_t rank_;
  std::size_t size_;
};

/// Runs `pass` once for each partition, on threads of this process. If one throws, so does this.
void run_partitions(std::size_t count, const std::function<void(Exchange&)>& pass);

/// Whether any partition passes true.
bool any(Exchange& exchange, bool mine);

/// Records on their way to other partitions. They arrive in order of sender and then of sending, which depends on the
/// partitioning, so a receiver must sort them or only add them up.
template <class Record>
class Mail {
  static_assert(std::is_trivially_copyable_v<Record>);

 public:
  explicit Mail(Exchange& exchange) : exchange_(exchange), parcels_(exchange.size()), used_(exchange.size()) {}

  void send(std::size_t partition, const Record& record) {
    std::string& parcel = parcels_[partition];
    std::size_t& used = used_[partition];
    if (used + sizeof record > parcel.size()) [[unlikely]]
      parcel.resize(used + std::max(std::min<std::size_t>(used, 16384), sizeof record));
    std::memcpy(parcel.data() + used, &record, sizeof record);
    used += sizeof record;
  }
  void send_to_first(const Record& record) { send(0, record); }
  void send_to_all(const Record& record) {
    for (std::size_t partition = 0; partition < parcels_.size(); ++partition) send(partition, record);
  }

  /// Every partition calls it. `take` gets each record and its sender, and may not send by this Mail.
  template <class Take>
  void deliver(Take take) {
    for (std::size_t i = 0; i < parcels_.size(); ++i) parcels_[i].resize(std::exchange(used_[i], 0));
    parcels_ = exchange_.trade(std::move(parcels_));
    for (std::size_t sender = 0; sender < parcels_.size(); ++sender) {
      const std::string& parcel = parcels_[sender];
      for (std::size_t at = 0; at < parcel.size(); at += sizeof(Record)) {
        Record record;
        std::memcpy(static_cast<void*>(&record), parcel.data() + at, sizeof record);
        take(record, sender);
      }
    }
  }
  void deliver_into(std::vector<Record>& records) {
    records.clear();
    deliver([&](const Record& record, std::size_t /*sender*/) { records.push_back(record); });
  }
  std::vector<Record> deliver() {
    std::vector<Record> records;
    deliver_into(records);
    parcels_ = std::vector<std::string>(parcels_.size());
    return records;
  }

 private:
  Exchange& exchange_;
  std::vector<std::string> parcels_;
  std::vector<std::size_t> used_;
};

/// Mail that is delivered in batches while it is being written, so it can be of any size. No other exchange may come
/// between the first send and `finish`.
template <class Record, class Take>
class Feed {
 public:
  Feed(Exchange& exchange, Take take) : exchange_(exchange), mail_(exchange), take_(std::move(take)) {}

  void send(std::size_t partition, const Record& record) {
    mail_.send(partition, record);
    if (++pending_ * sizeof(Record) >= batch_bytes) turn(true);
  }
  /// Every partition calls it.
  void finish() {
    while (turn(false)) {
    }
  }

 private:
  static constexpr std::size_t batch_bytes = 512U << 10U;

  bool turn(bool has_more) {
    pending_ = 0;
    mail_.deliver([&](const Record& record, std::size_t /*sender*/) { take_(record); });
    return any(exchange_, has_more);
  }

  Exchange& exchange_;
  Mail<Record> mail_;
  Take take_;
  std::size_t pending_ = 0;
};

template <class Record, class Take>
Feed<Record, Take> feed_to(Exchange& exchange, Take take) {
  return {exchange, std::move(take)};
}

/// The sum of every partition's value.
template <class Number>
Number sum_over(Exchange& exchange, Number mine) {
  Mail<Number> mail(exchange);
  mail.send_to_all(mine);
  Number sum{};
  mail.deliver([&](Number one, std::size_t /*sender*/) { sum += one; });
  return sum;
}

}  // namespace culprit
