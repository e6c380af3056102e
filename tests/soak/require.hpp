// How the soak fails: at once, so that a debugger finds everything as it was.
#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <source_location>
#include <string_view>
#include <thread>

namespace anear::soak {

using namespace std::chrono_literals;

inline constexpr std::chrono::seconds patience{60};

inline void require(bool holds, std::string_view otherwise, std::source_location at = std::source_location::current()) {
  if (holds) return;
  std::fprintf(stderr, "%s:%u: %.*s\n", at.file_name(), at.line(), static_cast<int>(otherwise.size()),
               otherwise.data());
  std::abort();
}

bool eventually(auto holds) {
  for (const auto limit = std::chrono::steady_clock::now() + patience; !holds(); std::this_thread::sleep_for(200us)) {
    if (std::chrono::steady_clock::now() > limit) return false;
  }
  return true;
}

}  // namespace anear::soak
