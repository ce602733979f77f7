#pragma once

#include "base/files.hpp"
#include "wire/sealed.hpp"

namespace culprit::record {

/// The rows that a killed launcher did not seal: what its arena holds, and names for addresses that lack them.
/// Names come only from binaries that are unchanged since the run. The folder is not modified.
/// `tables` holds the sealed rows other than events, and `last_ns` is the time of the latest sealed event.
wire::Rows recover(const Path& folder, const wire::Rows& tables, std::int64_t last_ns);

}  // namespace culprit::record
