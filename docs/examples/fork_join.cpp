// A parallel quicksort.
#include <anear/anear.hpp>

#include <algorithm>
#include <random>
#include <span>
#include <vector>

namespace {

void sort(std::span<unsigned> numbers) {
  if (numbers.size() < 1000) {
    std::ranges::sort(numbers);
    return;
  }
  const std::size_t half = numbers.size() / 2;
  std::ranges::nth_element(numbers, numbers.subspan(half).begin());
  anear::join([&] { sort(numbers.first(half)); }, [&] { sort(numbers.subspan(half)); });
}

}  // namespace

int main() {
  std::vector<unsigned> numbers(500'000);
  std::ranges::generate(numbers, std::mt19937(std::random_device()()));
  anear::Runtime runtime;
  runtime.run([&] { sort(numbers); });
  return std::ranges::is_sorted(numbers) ? 0 : 1;
}
