#pragma once

// The visual report: one page that needs no other file. Its markup, style and scripts are in html/.

#include <string>

#include "diagnosis/behaviour.hpp"
#include "diagnosis/diagnosis.hpp"
#include "diagnosis/scaling.hpp"

namespace culprit::report {

/// The page with no data in it.
class BlankPage {
 public:
  /// Throws an Error if it is missing.
  static BlankPage installed();

  // A view that needs a picture, tracks or curves is left out if the result has none.

  [[nodiscard]] std::string fill(const diagnosis::Diagnosis& diagnosis) const;
  [[nodiscard]] std::string fill(const diagnosis::Comparison& comparison) const;
  [[nodiscard]] std::string fill(const diagnosis::Behaviour& behaviour) const;
  [[nodiscard]] std::string fill(const diagnosis::Scaling& scaling) const;

 private:
  [[nodiscard]] std::string around(const std::string& json) const;

  std::string before_, after_;
};

}  // namespace culprit::report
