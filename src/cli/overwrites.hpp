#pragma once

// What an output must not replace. A slip such as `--json rank*.json` would otherwise destroy a trace.

#include "base/files.hpp"
#include "cli/commands.hpp"

namespace culprit::cli {

/// Throws an Error if an output of this command is one of its inputs or another of its outputs, under any name, or if
/// `check_replaceable` refuses it.
void check_outputs(const std::string& name, const Arguments& arguments);

/// Throws an Error if the file is data that could be costly to make again: a trace, a table of measurements, a part of
/// a recording or of a store, a program, or anything else that is not text. A report of Culprit's is none of those.
void check_replaceable(const std::string& option, const Path& file);

/// Standard output or error, if the path is a name for what it is redirected to. Otherwise -1.
int own_stream_at(const Path& path);

}  // namespace culprit::cli
