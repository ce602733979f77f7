#pragma once

#include <memory>

#include "symbols/binary.hpp"

namespace culprit::symbols {

/// The separate file that holds a binary's debug information, by build id or debug link, or null.
/// It looks on this machine only.
std::shared_ptr<Binary> find_debug_file(const Binary& binary);

}  // namespace culprit::symbols
