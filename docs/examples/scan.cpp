// A column spread over the nodes, filled and scanned where its pages are.
#include <anear/anear.hpp>

#include <algorithm>
#include <iostream>
#include <numeric>

int main() {
  anear::Runtime runtime;
  anear::NodeArray<long> prices(runtime, 4'000'000);
  anear::WorkerLocal<std::pmr::vector<long>> bargains(
      runtime, [] { return std::pmr::vector<long>(anear::this_task::memory()); });

  const long total = runtime.run([&] {
    anear::parallel_for(prices, [&](std::span<long> morsel) {
      std::iota(morsel.begin(), morsel.end(), morsel.data() - prices.data());
    });
    const auto scan = [&](std::span<const long> morsel) {
      std::ranges::copy_if(morsel, std::back_inserter(bargains.local()), [](long price) { return price < 100; });
      return std::reduce(morsel.begin(), morsel.end());
    };
    return anear::parallel_reduce(prices, 0L, scan, std::plus());
  });

  // One row is best read on its own node.
  const long& row = prices[3'000'000];
  const long price = runtime.run([&] { return row; }, {.place = anear::near(&row)});

  std::size_t found = 0;
  for (const auto& some : bargains) found += some.size();
  std::cout << "total " << total << ", with " << found << " bargains\n";
  return total == 7'999'998'000'000 && found == 100 && price == 3'000'000 ? 0 : 1;
}
