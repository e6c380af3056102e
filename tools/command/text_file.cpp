#include "text_file.hpp"

#include "commands.hpp"

#include <fmt/core.h>
#include <iconv.h>

#include <bit>
#include <cstdint>
#include <fstream>

namespace anear::command {
namespace {

constexpr std::size_t chunk_size = std::size_t{64} * 1024;

std::optional<std::string> to_utf8(std::string& bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (std::bit_cast<std::intptr_t>(converter) == -1) return std::nullopt;
  std::string text;
  text.reserve(bytes.size());
  char* input = bytes.data();
  std::size_t input_left = bytes.size();
  for (std::string chunk(chunk_size, '\0'); input_left > 0;) {
    char* output = chunk.data();
    std::size_t output_left = chunk.size();
    iconv(converter, &input, &input_left, &output, &output_left);
    if (output_left == chunk.size()) break;
    text.append(chunk.data(), output);
  }
  iconv_close(converter);
  if (input_left > 0) return std::nullopt;
  return text;
}

std::optional<std::string> decode(std::string bytes) {
  const bool has_pair = bytes.size() > 1;
  if (bytes.starts_with("\xFF\xFE") || (has_pair && bytes[1] == '\0')) return to_utf8(bytes, "UTF-16LE");
  if (bytes.starts_with("\xFE\xFF") || (has_pair && bytes[0] == '\0')) return to_utf8(bytes, "UTF-16BE");
  if (std::optional<std::string> text = to_utf8(bytes, "UTF-8")) return text;
  return to_utf8(bytes, "CP1252");
}

std::string with_line_feeds(std::string text) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  std::size_t kept = 0;
  for (std::size_t at = text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0; at < text.size(); ++at) {
    if (text[at] != '\r' || text[at + 1] != '\n') text[kept++] = text[at] == '\r' ? '\n' : text[at];
  }
  text.resize(kept);
  return text;
}

std::string read_bytes(const std::filesystem::path& path, std::size_t most_mib) {
  std::error_code has_no_size;
  const std::uintmax_t size = std::filesystem::file_size(path, has_no_size);
  bool is_too_large = !has_no_size && size > most_mib << 20;
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  for (std::string chunk(chunk_size, '\0'); file && !is_too_large; is_too_large = bytes.size() > most_mib << 20) {
    file.read(chunk.data(), static_cast<std::streamsize>(chunk.size()));
    bytes.append(chunk.data(), static_cast<std::size_t>(file.gcount()));
  }
  if (is_too_large) {
    throw BadInput(
        fmt::format("{} is over the limit of {} MiB: check that it is the right file", path.string(), most_mib));
  }
  if (!file.eof()) {
    throw BadInput(
        fmt::format("{} cannot be read ({}): check the path", path.string(), std::generic_category().message(errno)));
  }
  return bytes;
}

}  // namespace

std::string read_text(const std::filesystem::path& path, std::size_t most_mib) {
  std::optional<std::string> text = decode(read_bytes(path, most_mib));
  if (!text || text->find('\0') != std::string::npos) {
    throw BadInput(fmt::format("{} is not text: save it as UTF-8", path.string()));
  }
  return with_line_feeds(std::move(*text));
}

}  // namespace anear::command
