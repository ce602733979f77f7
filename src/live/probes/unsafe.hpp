#pragma once

#include "base/error.hpp"

namespace culprit::live {

/// Code that cannot be patched safely. The message is a bare cause: "its first bytes are the target of a jump".
struct Unsafe : Error {
  using Error::Error;
};

}  // namespace culprit::live
