#include "base/exchange.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <barrier>

#include "base/parallel.hpp"

namespace culprit {
namespace {

struct Counter {
  explicit Counter(std::size_t size) : meeting(static_cast<std::ptrdiff_t>(size)) {
    for (auto& shelf : shelves) shelf.resize(size);
  }

  std::barrier<> meeting;
  std::atomic<bool> has_failed = false;
  /// Used in turn, so that one meeting is enough for each trade.
  std::array<std::vector<std::vector<std::string>>, 2> shelves;
};

class ThreadExchange : public Exchange {
 public:
  ThreadExchange(std::size_t rank, std::size_t size, Counter& counter) : Exchange(rank, size), counter_(counter) {}

  std::vector<std::string> trade(std::vector<std::string> parcels) override {
    auto& shelf = counter_.shelves[turn_++ % 2];
    shelf[rank()] = std::move(parcels);
    counter_.meeting.arrive_and_wait();
    if (counter_.has_failed) throw Abandoned();
    std::vector<std::string> received;
    received.reserve(size());
    for (auto& sent : shelf) received.push_back(std::move(sent[rank()]));
    return received;
  }

 private:
  Counter& counter_;
  std::size_t turn_ = 0;
};

}  // namespace

void run_partitions(std::size_t count, const std::function<void(Exchange&)>& pass) {
  Counter counter(count);
  std::vector<std::exception_ptr> failures(count);
  in_parallel(count, [&](std::size_t rank) noexcept {
    try {
      ThreadExchange exchange(rank, count, counter);
      pass(exchange);
    } catch (const Abandoned&) {
      counter.meeting.arrive_and_drop();
    } catch (...) {
      failures[rank] = std::current_exception();
      counter.has_failed = true;
      counter.meeting.arrive_and_drop();
    }
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

bool any(Exchange& exchange, bool mine) {
  const auto votes = exchange.trade(std::vector<std::string>(exchange.size(), mine ? "y" : ""));
  return std::ranges::any_of(votes, [](const std::string& vote) { return !vote.empty(); });
}

}  // namespace culprit
