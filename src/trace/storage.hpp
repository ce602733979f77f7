#pragma once

#include <memory>
#include <memory_resource>
#include <vector>

#include "base/files.hpp"

namespace culprit::trace {

/// One location's rows of one kind, in order of time.
template <class Row>
using Column = std::pmr::vector<Row>;

/// Memory for columns that the kernel can write out to unnamed files in `folder` when it runs short.
std::shared_ptr<std::pmr::memory_resource> file_backed_storage(const Path& folder);

}  // namespace culprit::trace
