#include <anear/anear.hpp>

using namespace std::chrono_literals;

int main() {
  anear::Runtime runtime;  // discovers the machine, pins and starts the workers
  auto answer = runtime.submit([] { return 42; }, {.priority = anear::Priority::high, .deadline = 5s});
  if (!answer) return 1;  // refused, and answer.error() says why
  return answer->get() == 42 ? 0 : 1;
}
