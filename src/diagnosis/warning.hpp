#pragma once

#include <string>

namespace culprit::diagnosis {

/// What a recorder or a reader has to say about its data. Rules go by the code and the doubt, and never by the words.
struct Warning {
  std::string code;  ///< Such as "lost-records".
  std::string text;
  double doubt = 0;  ///< The share of the run in which a loss could have gone unseen for this reason.

  static constexpr double whole_run = 1;
};

}  // namespace culprit::diagnosis
