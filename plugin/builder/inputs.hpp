// Keeps a build from overwriting a file that it reads. Links to a file count as that file.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace gemmgate::building {

/// The files in a depfile: the list, in Make's syntax, of what a tool has read.
std::vector<std::filesystem::path> listed_inputs(const std::filesystem::path& depfile);

/// Whether a glob matches the file's whole path, or its last parts.
bool names_file(const std::string& glob, const std::filesystem::path& file);

/// Fails if `input` and `output` are the same file.
void protect_input(const std::filesystem::path& input, const std::filesystem::path& output);

}  // namespace gemmgate::building
