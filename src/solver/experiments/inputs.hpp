#pragma once

// What a run depends on, so that it can be repeated, or stand in for another.

#include "solver/workspace.hpp"

namespace culprit::solver {

/// Puts the value in place of each {NAME}. False if there is none.
bool fill_parameter(std::vector<std::string>& command, const std::string& name, const std::string& value);

/// Of the command, the folder, the environment, standard input, the machine and the plan. Empty if the command has a
/// secret, since such a run is not reused.
std::string fingerprint_of(const Experiment& experiment);

/// It changes when the file does. Empty unless that is a regular file.
std::string stamp_of(const std::string& path);

/// Adds the files that the command names.
void stamp_arguments(const Experiment& experiment, std::map<std::string, std::string>& stamps);

/// After a run that began at `started`: drops the files that it wrote, and adds the libraries and files that it read.
store::Provenance provenance_of(const Experiment& experiment, std::map<std::string, std::string> stamps,
                                std::filesystem::file_time_type started);

}  // namespace culprit::solver
