// The Redis protocol, version 2.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

struct redisReader;
struct redisReadTask;

namespace sql_server {

using Words = std::vector<std::string>;

/// The connection cannot go on, since the start of the next request is unknown.
struct ProtocolError : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Cuts one connection's bytes into requests, each of them an array of bulk strings or the bare line `PING`.
class RequestReader {
 public:
  explicit RequestReader(std::size_t largest_request);
  RequestReader(const RequestReader&) = delete;
  RequestReader& operator=(const RequestReader&) = delete;
  ~RequestReader() = default;

  void feed(std::string_view bytes);
  /// Gives none until a whole one has come, and never an empty one. Throws `ProtocolError`.
  std::optional<Words> next();

 private:
  struct Free {
    void operator()(redisReader* reader) const noexcept;
  };

  static void* on_array(const redisReadTask* task, std::size_t count) noexcept;
  static void* on_string(const redisReadTask* task, char* text, std::size_t size) noexcept;

  void restart(const std::string& bytes);
  [[nodiscard]] std::string_view unread() const noexcept;
  std::optional<Words> next_line();
  std::optional<Words> next_array();

  const std::size_t largest_request_;
  std::unique_ptr<redisReader, Free> reader_;
  bool is_in_array_ = false;
  std::size_t bytes_read_ = 0;  // of that array
  std::size_t words_announced_ = 0;
  Words words_;
};

namespace reply {

inline constexpr std::string_view nil = "$-1\r\n";

std::string status(std::string_view word);
/// Its first word is the code.
std::string error(std::string_view message);
std::string integer(std::int64_t number);
std::string bulk(std::string_view bytes);
/// That many replies must follow.
std::string array(std::size_t count);

}  // namespace reply
}  // namespace sql_server
