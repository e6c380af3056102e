// Random choices that a seed replays.
#pragma once

#include <bit>
#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>

namespace anear::soak {

/// Small enough to travel in a task.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  std::uint64_t below(std::uint64_t limit) { return (state_() >> 24) % limit; }
  bool one_in(std::uint64_t count) { return below(count) == 0; }
  std::chrono::microseconds up_to(std::chrono::microseconds longest) {
    return std::chrono::microseconds(1 + below(static_cast<std::uint64_t>(longest.count())));
  }

  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return std::data(choices)[below(choices.size())];
  }
  auto& among(auto& choices) { return choices[below(std::size(choices))]; }

  /// Others, with a sequence of their own.
  Dice split() { return Dice(std::rotl(state_(), 29)); }

 private:
  std::linear_congruential_engine<std::uint64_t, 6364136223846793005U, 1442695040888963407U, 0> state_;
};

}  // namespace anear::soak
