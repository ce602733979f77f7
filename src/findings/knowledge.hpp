#pragma once

#include "analysis/settings.hpp"
#include "rules/engine.hpp"

namespace culprit::findings {

/// The rule files of this installation, in the order in which they load.
std::vector<Path> knowledge_files(const Path& folder = installation_prefix() / "share" / "culprit" / "knowledge");

analysis::Settings settings_from(const rules::Engine& engine);

}  // namespace culprit::findings
