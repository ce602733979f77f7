#include "steering/counter.hpp"

#include <algorithm>

namespace culprit::steering {

std::vector<std::string> Counter::measures() const {
  std::vector<std::string> all;
  all.reserve(sums_.size());
  for (const auto& [measure, sum] : sums_) all.push_back(measure);
  return all;
}

std::optional<double> Counter::mean(const std::string& measure) const {
  const auto found = sums_.find(measure);
  return found != sums_.end() && found->second.second > 0 ? std::optional(found->second.first / found->second.second)
                                                          : std::nullopt;
}

void Counter::note(const std::string& measure, double value, double length_s) {
  sums_[measure].first += value * length_s;
  sums_[measure].second += length_s;
}

void Counter::read() {
  const live::Reply reply = agent_->handle({live::Request::Verb::read});
  std::map<std::string, double> rates;
  for (const live::Reading& reading : reply.readings) {
    std::ranges::copy(reading.calls, std::back_inserter(requests));
    if (reading.weight > 0) rates[reading.measure] += reading.sum / reading.weight;
  }
  for (const auto& [measure, rate] : rates) note(measure, rate, to_seconds(time_ - read_));
  read_ = time_;
  for (const std::string& text : reply.notes) {
    if (std::ranges::count(warnings, text) == 0) warnings.push_back(text);
  }
}

void Counter::watch(pid_t program, Ns time) {
  if (sums_.empty()) return;
  time_ = time;
  if (!agent_) {
    // The recorder has the samples.
    agent_ = std::make_unique<live::Agent>(program, live::Settings{.sampler = wire::Sampler::timer});
    for (const std::string& measure : measures()) agent_->handle({live::Request::Verb::enable, measure});
  }
  read();
}

void Counter::stop() { agent_.reset(); }

}  // namespace culprit::steering
