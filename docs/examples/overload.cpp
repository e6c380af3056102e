// A full queue refuses at once, low priority first, and says why.
#include <anear/anear.hpp>

#include <iostream>

int main() {
  anear::Runtime runtime({.queue_depth = 100});
  runtime.pause();  // stands in for workers that are busy

  for (const auto priority : {anear::Priority::low, anear::Priority::normal}) {
    anear::Result<void> posted;
    while (posted) posted = runtime.post([] {}, {.priority = priority});
    std::cout << "at depth " << runtime.stats().queued << ": " << posted.error().message() << '\n';
  }

  runtime.shutdown().value();  // resumes, and runs every task that was accepted
  return runtime.stats().completed == 100 ? 0 : 1;
}
