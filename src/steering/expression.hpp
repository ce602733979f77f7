#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace culprit::steering {

/// The live metric for one that W3's hypotheses name, or empty.
std::string live_metric(const std::string& name);

/// Arithmetic and comparisons over live measures. bottleneck(WHY, FOCUS) is whether that hypothesis of W3's holds.
class Expression {
 public:
  /// Throws an Error that begins with `context`.
  Expression(std::string text, const std::string& context);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] std::set<std::string> measures() const;
  /// Nothing if a measure is missing.
  [[nodiscard]] std::optional<double> evaluate(const std::map<std::string, double>& values) const;

 private:
  std::string text_;
  std::string formula_;
  std::map<std::string, std::string> measures_;  ///< By their names in the formula.
};

}  // namespace culprit::steering
