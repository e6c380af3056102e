// A static runtime, which still has work when main returns, and a static future that outlives it.
#include <anear/anear.hpp>

#include <atomic>
#include <cstdlib>

namespace {

using namespace std::chrono_literals;

struct Witness {
  ~Witness() {
    if (ran != 1000 || timer.result().error() != anear::Errc::cancelled) std::_Exit(1);
  }

  std::atomic<int> ran = 0;
  anear::Future<void> timer;
};

// NOLINTBEGIN(*-avoid-non-const-global-variables,bugprone-throwing-static-initialization)
Witness witness;
anear::Runtime runtime({.workers = 2});
// NOLINTEND(*-avoid-non-const-global-variables,bugprone-throwing-static-initialization)

anear::Task<int> fib(int n) {
  if (n < 2) co_return n;
  const auto [left, right] = co_await anear::when_all(fib(n - 1), fib(n - 2));
  co_return left + right;
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape): that fails the test
  if (runtime.run([] { return fib(25); }) != 75'025) return 1;
  if (runtime.submit([] { throw anear::Stopped(); })->result().error() != anear::Errc::cancelled) return 1;
  witness.timer = runtime.after(1h, [] {}).value();
  runtime.pause();
  for (int task = 0; task < 1000; ++task) runtime.post([] { ++witness.ran; }).value();
}
