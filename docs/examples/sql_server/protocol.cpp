#include "protocol.hpp"

#include <hiredis/hiredis.h>
#include <strings.h>

#include <algorithm>
#include <utility>

namespace sql_server {
namespace {

constexpr std::size_t most_words = 1024;
constexpr std::size_t kept_read_bytes = 4096;
constexpr std::string_view line_end = "\r\n";

[[noreturn]] void reject_shape() {
  throw ProtocolError("send each request as an array of up to " + std::to_string(most_words) + " bulk strings");
}

std::string framed(char kind, std::string_view text) { return std::string(1, kind).append(text).append(line_end); }

}  // namespace

void RequestReader::Free::operator()(redisReader* reader) const noexcept { redisReaderFree(reader); }

RequestReader::RequestReader(std::size_t largest_request) : largest_request_(largest_request) { restart({}); }

void RequestReader::restart(const std::string& bytes) {
  // Those that come with hiredis would allocate for as many elements as a client announces.
  static redisReplyObjectFunctions functions = [] {
    redisReplyObjectFunctions own{};
    own.createString = on_string;
    own.createArray = [](const redisReadTask* task, auto count) {  // its type depends on the version
      return on_array(task, static_cast<std::size_t>(count));
    };
    return own;
  }();
  reader_.reset(redisReaderCreateWithFunctions(&functions));
  if (!reader_) throw std::bad_alloc();
  reader_->privdata = this;
  feed(bytes);
}

// Null stops the reader.
void* RequestReader::on_array(const redisReadTask* task, std::size_t count) noexcept {
  auto* const self = static_cast<RequestReader*>(task->privdata);
  self->words_announced_ = count;
  return task->parent == nullptr && count <= most_words ? self : nullptr;
}

void* RequestReader::on_string(const redisReadTask* task, char* text, std::size_t size) noexcept try {
  auto* const self = static_cast<RequestReader*>(task->privdata);
  self->words_.emplace_back(text, size);
  return task->type == REDIS_REPLY_STRING ? self : nullptr;
} catch (const std::bad_alloc&) {
  return nullptr;
}

void RequestReader::feed(std::string_view bytes) {
  if (redisReaderFeed(reader_.get(), bytes.data(), bytes.size()) != REDIS_OK) throw std::bad_alloc();
}

std::string_view RequestReader::unread() const noexcept {
  return {reader_->buf + reader_->pos, reader_->len - reader_->pos};
}

std::optional<Words> RequestReader::next() {
  while (!unread().empty()) {
    is_in_array_ = is_in_array_ || unread().front() == '*';
    std::optional<Words> words = is_in_array_ ? next_array() : next_line();
    if (!words || !words->empty()) return words;
  }
  return std::nullopt;
}

// Any other line is refused, or a web page could send commands in the body of an HTTP request.
std::optional<Words> RequestReader::next_line() {
  constexpr std::string_view longest = "PING\r\n";
  const std::size_t end = unread().substr(0, longest.size()).find('\n');
  if (end == std::string_view::npos) {
    if (unread().size() >= longest.size()) reject_shape();
    return std::nullopt;
  }
  std::string line(unread().substr(0, end));
  if (line.ends_with('\r')) line.pop_back();
  if (!line.empty() && strcasecmp(line.c_str(), "PING") != 0) reject_shape();
  reader_->pos += end + 1;
  if (reader_->pos >= kept_read_bytes) restart(std::string(unread()));  // only the parsing of an array drops them
  return line.empty() ? Words() : Words{line};
}

std::optional<Words> RequestReader::next_array() {
  const std::size_t before = unread().size();
  void* whole = nullptr;
  if (redisReaderGetReply(reader_.get(), &whole) != REDIS_OK) reject_shape();
  bytes_read_ += before - unread().size();
  if (bytes_read_ + (whole == nullptr ? unread().size() : 0) > largest_request_) {
    throw ProtocolError("a request may have " + std::to_string(largest_request_) + " bytes at most");
  }
  if (whole == nullptr) return std::nullopt;
  if (words_.size() != std::exchange(words_announced_, 0)) reject_shape();
  is_in_array_ = false;
  bytes_read_ = 0;
  return std::exchange(words_, {});
}

std::string reply::status(std::string_view word) { return framed('+', word); }

std::string reply::error(std::string_view message) {
  std::string line(message.substr(0, 1000));  // it may quote the client
  std::ranges::replace_if(line, [](unsigned char byte) { return byte < ' '; }, ' ');
  return framed('-', line);
}

std::string reply::integer(std::int64_t number) { return framed(':', std::to_string(number)); }

std::string reply::bulk(std::string_view bytes) {
  return framed('$', std::to_string(bytes.size())).append(bytes).append(line_end);
}

std::string reply::array(std::size_t count) { return framed('*', std::to_string(count)); }

}  // namespace sql_server
