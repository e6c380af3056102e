// The pairing heap, and the contest that is built on it.
#include <anear/detail/fair_share.hpp>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <deque>
#include <queue>
#include <set>

namespace anear::detail {
namespace {

using namespace std::chrono_literals;

struct Weighed : HeapLinks<Weighed> {
  [[nodiscard]] bool before(const Weighed& other) const noexcept { return weight < other.weight; }
  int weight = 0;
};

RC_GTEST_PROP(PairingHeap, AgreesWithASortedSet, (const std::vector<std::pair<std::uint8_t, std::int8_t>>& steps)) {
  std::array<Weighed, 32> items;
  PairingHeap<Weighed> heap;
  std::multiset<int> model;
  const auto erase = [&](Weighed& item) {
    heap.erase(item);
    model.erase(model.find(item.weight));
    RC_ASSERT(!item.in_heap());
  };
  for (const auto& [index, weight] : steps) {
    if (Weighed& item = items.at(index % items.size()); item.in_heap()) {
      erase(weight % 2 == 0 ? item : *heap.top());
    } else {
      model.insert(item.weight = int{weight});
      heap.push(item);
    }
    RC_ASSERT(model.empty() == (heap.top() == nullptr));
    if (!model.empty()) RC_ASSERT(heap.top()->weight == *model.begin());
  }
  for (; !model.empty(); erase(*heap.top())) RC_ASSERT(heap.top()->weight == *model.begin());
}

struct Tenant : Contender {
  Tenant(std::uint32_t its_shares, Nanos length) : Contender(its_shares), shares(its_shares), task_length(length) {}
  std::uint32_t shares;
  Nanos task_length;
  Nanos used{0};
};

/// Backlogged tenants on some workers, for ten seconds.
void simulate(std::deque<Tenant>& tenants, int workers) {
  using Run = std::tuple<TimePoint, Nanos, Tenant*>;  // its end, and its advance
  std::priority_queue<Run, std::vector<Run>, std::greater<>> runs;
  Contest contest;
  for (Tenant& tenant : tenants) contest.add(tenant, {}), contest.offer(tenant);
  const auto start = [&](TimePoint time) {
    auto& tenant = static_cast<Tenant&>(*contest.fairest());
    runs.emplace(time + tenant.task_length, contest.start(tenant), &tenant);
  };
  for (int worker = 0; worker < workers; ++worker) start({});
  while (std::get<0>(runs.top()) < TimePoint(10s)) {
    const auto [time, advance, tenant] = runs.top();
    runs.pop();
    tenant->used += tenant->task_length;
    contest.finish(*tenant, advance, tenant->task_length, time - tenant->task_length, time);
    start(time);
  }
}

RC_GTEST_PROP(Contest, TimeFollowsSharesOnAnyNumberOfWorkers, ()) {
  const auto within = [](int least, int most) { return *rc::gen::resize(100, rc::gen::inRange(least, most + 1)); };
  std::deque<Tenant> tenants;
  double all_shares = 0;
  for (int count = within(2, 5); count > 0; --count) {
    all_shares += tenants.emplace_back(static_cast<std::uint32_t>(within(1, 8)), within(1, 10) * 1ms).shares;
  }
  const int workers = within(1, 48);
  simulate(tenants, workers);
  for (const Tenant& tenant : tenants) {
    const double due = 10.0 * workers * tenant.shares / all_shares;
    RC_ASSERT(std::abs(std::chrono::duration<double>(tenant.used).count() / due - 1) < 0.05);
  }
}

}  // namespace
}  // namespace anear::detail
