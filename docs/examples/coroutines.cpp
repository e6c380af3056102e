// Asks two replicas at once and takes the first answer, within a time limit.
#include <anear/anear.hpp>

#include <iostream>

using namespace std::chrono_literals;

namespace {

anear::Task<int> ask_replica(anear::Duration delay) {
  co_await anear::sleep_for(delay);
  co_return 42;
}

anear::Task<int> first_answer() {
  const auto answer = co_await anear::when_any(ask_replica(1h), ask_replica(1ms));  // the slow one is cancelled
  std::cout << "replica " << answer.index() << " answered\n";
  co_return std::visit([](int value) { return value; }, answer);
}

}  // namespace

int main() {
  anear::Runtime runtime;
  const anear::Result<int> answer = runtime.run([] { return anear::with_timeout(1min, first_answer()); });
  return answer && *answer == 42 ? 0 : 1;
}
