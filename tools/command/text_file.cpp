#include "text_file.hpp"

#include "commands.hpp"

#include <fmt/core.h>
#include <iconv.h>

#include <bit>
#include <cstdint>
#include <fstream>

namespace anear::command {
namespace {

std::optional<std::string> to_utf8(std::string bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (std::bit_cast<std::intptr_t>(converter) == -1) return std::nullopt;
  std::string text(3 * bytes.size(), '\0');
  char* input = bytes.data();
  char* output = text.data();
  std::size_t input_left = bytes.size();
  std::size_t output_left = text.size();
  iconv(converter, &input, &input_left, &output, &output_left);
  iconv_close(converter);
  if (input_left > 0) return std::nullopt;
  text.resize(text.size() - output_left);
  return text;
}

std::optional<std::string> decode(const std::string& bytes) {
  const bool has_pair = bytes.size() > 1;
  if (bytes.starts_with("\xFF\xFE") || (has_pair && bytes[1] == '\0')) return to_utf8(bytes, "UTF-16LE");
  if (bytes.starts_with("\xFE\xFF") || (has_pair && bytes[0] == '\0')) return to_utf8(bytes, "UTF-16BE");
  const std::optional<std::string> text = to_utf8(bytes, "UTF-8");
  return text ? text : to_utf8(bytes, "CP1252");
}

std::string with_line_feeds(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at, 2) != "\r\n") plain += text[at] == '\r' ? '\n' : text[at];
  }
  return plain;
}

}  // namespace

std::string read_text(const std::filesystem::path& path, std::size_t most_kib) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes(most_kib * 1024 + 1, '\0');
  if (file.read(bytes.data(), static_cast<std::streamsize>(bytes.size()))) {
    throw BadInput(
        fmt::format("{} is over the limit of {} KiB: check that it is the right file", path.string(), most_kib));
  }
  if (!file.eof()) {
    throw BadInput(
        fmt::format("{} cannot be read ({}): check the path", path.string(), std::generic_category().message(errno)));
  }
  bytes.resize(static_cast<std::size_t>(file.gcount()));
  const std::optional<std::string> text = decode(bytes);
  if (!text || text->find('\0') != std::string::npos) {
    throw BadInput(fmt::format("{} is not text: save it as UTF-8", path.string()));
  }
  return with_line_feeds(*text);
}

}  // namespace anear::command
