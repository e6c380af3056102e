// A host with its own poll loop hands work to the workers, and hears of its end through a descriptor.
#include <anear/anear.hpp>

#include <poll.h>

#include <array>

int main() {
  anear::Runtime runtime;
  anear::CompletionQueue completions(64);
  std::array<anear::Future<std::size_t>, 10> squares;
  for (std::size_t tag = 0; tag < squares.size(); ++tag) {
    squares[tag] = completions.submit(runtime, tag, [tag] { return tag * tag; }).value();
  }

  std::size_t sum = 0;
  std::array<anear::CompletionQueue::Entry, 4> room;
  for (std::size_t left = squares.size(); left > 0;) {
    pollfd wanted{completions.descriptor(), POLLIN, 0};  // beside the host's own sockets
    poll(&wanted, 1, -1);
    for (const auto& entry : completions.take(room)) {
      if (!entry.code) sum += squares[entry.tag].get();  // it is ready, so this does not wait
      --left;
    }
  }
  return sum == 285 ? 0 : 1;
}
