#include "themis/id_table.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <map>
#include <random>

namespace anear::detail {
namespace {

RC_GTEST_PROP(IdTable, BehavesAsAMapWhoseItemsNeverMove, (std::uint64_t seed)) {
  std::mt19937_64 random(seed);
  const std::uint64_t stride = std::uint64_t{1} << random() % 12;  // a wide one puts many into each bucket
  IdTable<std::uint64_t> table;
  std::map<std::uint64_t, const std::uint64_t*> model;
  for (int step = 0; step < 2000; ++step) {
    const std::uint64_t id = random() % 600 * stride;
    const auto known = model.find(id);
    RC_ASSERT(table.find(id) == (known != model.end() ? known->second : nullptr));
    if (known == model.end()) {
      model[id] = &(table.add(id) = id);
    } else if (random() % 2 == 0) {
      RC_ASSERT(*known->second == id);
      table.erase(id);
      model.erase(known);
    }
  }
}

}  // namespace
}  // namespace anear::detail
