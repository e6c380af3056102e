// A commit that waits for its own work and for another library's callback, and holds no worker meanwhile.
#include <anear/anear.hpp>

#include <thread>

int main() {
  anear::Runtime runtime;
  auto [acknowledge, replicated] = runtime.promise();
  auto logged = runtime.submit([] { return 4096; }).value();

  const anear::Dependencies both(logged, replicated);
  auto commit = runtime.after(both, [logged = std::move(logged)]() mutable { return logged.get(); }).value();

  const std::jthread network([acknowledge] { acknowledge.set_value(); });
  return commit.get() == 4096 ? 0 : 1;
}
