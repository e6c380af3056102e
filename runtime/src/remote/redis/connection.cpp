#include "remote/redis/connection.hpp"

#include "io/system.hpp"
#include "remote/jobs.hpp"
#include "remote/redis/scripts.hpp"

#include <fcntl.h>
#include <poll.h>

#include <charconv>

namespace anear::detail::redis {
namespace {

timeval as_timeval(Nanos span) noexcept {
  const timespec exact = as_timespec(span);
  return {.tv_sec = exact.tv_sec, .tv_usec = exact.tv_nsec / 1000};
}

redisContext* connect_to(const remote::RedisQueue& queue) noexcept {
  const timeval timeout = as_timeval(queue.io_timeout.nanoseconds());
  return queue.host.starts_with('/') ? redisConnectUnixWithTimeout(queue.host.c_str(), timeout)
                                     : redisConnectWithTimeout(queue.host.c_str(), queue.port, timeout);
}

[[noreturn]] void reject_reply() {
  throw Failure("an answer has the wrong shape: is something else using these keys?");
}

[[noreturn]] void throw_broken(const char* cause) {
  throw Failure(errno == EAGAIN ? "it did not answer within io_timeout" : cause);
}

/// Redis's own words may quote the password.
const char* cause_of_refused_login(std::string_view words) noexcept {
  if (words.starts_with("WRONGPASS")) return "it refused the user or the password";
  if (words.starts_with("ERR max number of clients")) return "it has reached its maxclients";
  return "it takes no password, or does not allow AUTH";
}

Reply checked(redisReply* answer) {
  Reply reply(answer);
  if (answer->type == REDIS_REPLY_ERROR) throw Failure(std::string(reply.text()));
  return reply;
}

}  // namespace

Value Value::operator[](std::size_t index) const {
  if (index >= size()) reject_reply();
  return Value(reply_->element[index]);
}

std::string_view Value::text() const {
  if (reply_->str == nullptr) reject_reply();
  return {reply_->str, reply_->len};
}

std::int64_t Value::number() const {
  if (is_number()) return reply_->integer;
  std::int64_t number = 0;
  const std::string_view digits = text();
  if (std::from_chars(digits.begin(), digits.end(), number).ec != std::errc()) reject_reply();
  return number;
}

Command& Command::add(std::string_view word) {
  words_.append("$").append(std::to_string(word.size())).append("\r\n").append(word).append("\r\n");
  ++count_;
  return *this;
}

Connection::Connection(const remote::RedisQueue& queue, Nanos longest_block)
    : context_(connect_to(queue), redisFree), prefix_(prefix_of(queue)) {
  if (!context_) throw std::bad_alloc();
  if (context_->err != 0) throw Failure(context_->errstr);
  fcntl(context_->fd, F_SETFD, FD_CLOEXEC);
  redisSetTimeout(context_.get(), as_timeval(queue.io_timeout.nanoseconds() + longest_block));
  if (!queue.password.empty()) {
    const Command login =
        queue.user.empty() ? Command{"AUTH", queue.password} : Command{"AUTH", queue.user, queue.password};
    redisReply* const answer = exchange(login, {});
    const Reply owner(answer);
    if (answer->type == REDIS_REPLY_ERROR) throw Failure(cause_of_refused_login(owner.text()));
  }
  run(scripts::open);
}

/// hiredis's own write would raise SIGPIPE on the caller's thread.
redisReply* Connection::exchange(const Command& first, const Command& rest) {
  std::string bytes(1, '*');
  bytes.append(std::to_string(first.count_ + rest.count_)).append("\r\n").append(first.words_).append(rest.words_);
  if (!send_fully(context_->fd, bytes)) throw_broken(os_error().message().c_str());
  void* answer = nullptr;
  errno = 0;
  if (redisGetReply(context_.get(), &answer) != REDIS_OK) throw_broken(context_->errstr);
  return static_cast<redisReply*>(answer);
}

Reply Connection::call(const Command& command) { return checked(exchange(command, {})); }

Reply Connection::run(std::string_view script, const Command& arguments) {
  std::string& digest = digests_[script.data()];
  if (digest.empty()) digest = call({"SCRIPT", "LOAD", std::string(scripts::prelude).append(script)}).text();
  return checked(exchange({"EVALSHA", digest, "1", prefix_ + "version"}, arguments));
}

bool Connection::is_stale() const noexcept {
  pollfd news{context_->fd, POLLIN, 0};
  return poll(&news, 1, 0) > 0;
}

}  // namespace anear::detail::redis
