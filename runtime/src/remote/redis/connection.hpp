// One blocking connection to Redis.
#pragma once

#include <anear/remote/redis.hpp>

#include <hiredis/hiredis.h>

#include <span>

namespace anear::detail::redis {

/// Anything that makes a connection unfit for further use. It never holds the password.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A part of a reply. Reading it as what it is not throws `Failure`.
class Value {
 public:
  explicit Value(const redisReply* reply) noexcept : reply_(reply) {}

  /// Zero unless it is a list.
  [[nodiscard]] std::size_t size() const noexcept { return reply_->type == REDIS_REPLY_ARRAY ? reply_->elements : 0; }
  [[nodiscard]] Value operator[](std::size_t index) const;
  [[nodiscard]] std::string_view text() const;
  [[nodiscard]] bool is_number() const noexcept { return reply_->type == REDIS_REPLY_INTEGER; }
  /// From an integer or from digits.
  [[nodiscard]] std::int64_t number() const;

 private:
  const redisReply* reply_;
};

class Reply : public Value {
 public:
  explicit Reply(redisReply* reply) noexcept : Value(reply), owner_(reply, freeReplyObject) {}

 private:
  std::unique_ptr<redisReply, void (*)(void*)> owner_;
};

/// A command, as it goes over the wire.
class Command {
 public:
  Command() = default;
  Command(std::initializer_list<std::string_view> words) {
    for (const std::string_view word : words) add(word);
  }

  Command& add(std::string_view word);
  Command& add(std::integral auto number) { return add(std::to_string(number)); }

 private:
  friend class Connection;

  std::size_t count_ = 0;
  std::string words_;
};

/// For one thread at a time. Its calls throw `Failure`.
class Connection {
 public:
  /// `longest_block` is how long a command may ask Redis to wait.
  Connection(const remote::RedisQueue& queue, Nanos longest_block);

  Reply call(const Command& command);
  /// Runs one of `scripts.hpp` on the queue's keys.
  Reply run(std::string_view script, const Command& arguments = {});

  /// Whether Redis has closed it while it was idle.
  [[nodiscard]] bool is_stale() const noexcept;

 private:
  redisReply* exchange(const Command& first, const Command& rest);

  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
  std::string prefix_;
  std::map<const char*, std::string> digests_;
};

/// Of every key of the queue. The braces keep them in one hash slot.
inline std::string prefix_of(const remote::RedisQueue& queue) { return "anear:{" + queue.name + "}:"; }

}  // namespace anear::detail::redis
