#pragma once

#include <filesystem>
#include <string>

namespace anear::command {

/// Reads a file as people save it, in UTF-8, UTF-16 or Windows-1252 and with any line ends, and returns plain UTF-8
/// with line feeds. Throws `BadInput`, at once if the file is over the limit.
std::string read_text(const std::filesystem::path& path, std::size_t most_mib);

}  // namespace anear::command
