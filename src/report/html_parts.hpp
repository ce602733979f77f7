#pragma once

// What the files that write a page's data share. html/types.d.ts describes the data.

#include "diagnosis/picture.hpp"
#include "report/json_parts.hpp"

namespace culprit::report {

/// Many small numbers: seven bits to a byte with the high bit set on all but a number's last, and then Base64.
class PackedNumbers {
 public:
  void add(std::uint64_t number) {
    for (; number >= 0x80; number >>= 7U) bytes_ += static_cast<char>(number | 0x80U);
    bytes_ += static_cast<char>(number);
  }
  [[nodiscard]] std::string text() const;

 private:
  std::string bytes_;
};

Json picture_json(const diagnosis::Picture& picture);

}  // namespace culprit::report
