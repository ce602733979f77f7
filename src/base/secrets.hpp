#pragma once

// Passwords, tokens and keys on a command line. A command is masked where it becomes a description of a run (in a
// manifest, the store or a message), so that no report has to remember to. The real one is only ever run.

#include <string>
#include <string_view>
#include <vector>

namespace culprit {

/// Stands in place of each secret.
inline constexpr std::string_view secret_mask = "***";

/// For --keep-command: nothing is masked in this process from now on.
void keep_secrets();
bool keeps_secrets();

/// The same words, with each secret replaced. Masking twice changes nothing more.
std::vector<std::string> masked(std::vector<std::string> command);

/// The same for a command in one string, as a shell would be given it.
std::string masked_text(const std::string& command);

/// For a message that may quote any of the command's words.
std::string without_secrets_of(const std::vector<std::string>& command, std::string message);

/// Whether a secret is missing from it, so that it cannot be run.
bool is_masked(const std::vector<std::string>& command);

}  // namespace culprit
