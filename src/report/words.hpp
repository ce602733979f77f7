#pragma once

// Numbers, names and commands as a reader writes them.

#include <string>
#include <string_view>
#include <vector>

namespace culprit::report {

/// "37,800", "12.5" or "0.00031": `digits` significant ones or the whole number, and no exponent unless it is extreme.
std::string format_number(double value, int digits = 3);

/// "load imbalance" for "load_imbalance".
std::string in_words(std::string_view name);

/// "3% longer", "12% shorter", or "4.4 times as long" where a percentage would be hard to read.
std::string compare_lengths(double before, double after);

/// The command in about `width` bytes. A launcher's long options go first, since the program comes after them.
std::string abridge_command(std::vector<std::string> words, std::size_t width);

}  // namespace culprit::report
