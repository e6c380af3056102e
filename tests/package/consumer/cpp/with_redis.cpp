#include <anear/remote/redis.hpp>

int main() try {
  anear::Runtime runtime;
  const anear::remote::RedisProducer producer(runtime, {.name = "jobs", .host = "/dev/null/socket"});
  return 1;
} catch (const std::system_error& error) {
  return error.code() == anear::Errc::unavailable ? 0 : 1;
}
