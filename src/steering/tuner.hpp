#pragma once

// Looks for the best setting of some knobs, by trials whose results are noisy.

#include <functional>
#include <map>
#include <optional>
#include <vector>

namespace culprit::steering {

struct Axis {
  double low = 0;
  double high = 0;
  bool is_whole = true;
};
using Setting = std::vector<double>;

class Tuner {
 public:
  /// Scores a setting; higher is better. It is also told the best score so far. It may throw, to end the search.
  using Trial = std::function<double(const Setting&, std::optional<double> to_beat)>;

  Tuner(std::vector<Axis> axes, Trial trial) : axes_(std::move(axes)), trial_(std::move(trial)) {}

  /// Scans each knob's whole range, closes in on the best, and lets no setting lead on the strength of one trial.
  void search(Setting start);

  /// So far, with its mean score.
  [[nodiscard]] std::optional<std::pair<Setting, double>> best() const;
  [[nodiscard]] int trials() const;

 private:
  void measure(const Setting& setting);
  /// False if it had been tried.
  bool explore(const Setting& setting);
  Setting confirm_leader(std::size_t repeats);
  void scan(std::size_t knob);
  void close_in(std::size_t knob);
  void move_diagonally();

  std::vector<Axis> axes_;
  Trial trial_;
  std::map<Setting, std::vector<double>> scores_;
};

}  // namespace culprit::steering
