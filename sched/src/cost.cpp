#include <anear/detail/cost.hpp>

#include <algorithm>
#include <cmath>
#include <span>

namespace anear::detail {
namespace {

constexpr std::size_t fewest_samples = 3;
constexpr float shortest_half_life_ns = 250e6F;
/// Samples of a long task come seldom, so its estimate must last for several runs.
constexpr float runs_per_half_life = 8;
constexpr float most_halvings = 63;

int halvings(Cost cost, Nanos age) noexcept {
  const float half_life = std::max(shortest_half_life_ns, runs_per_half_life * cost.tail);
  const auto elapsed = static_cast<float>(age.count());
  return elapsed < half_life ? 0 : static_cast<int>(std::min(elapsed / half_life, most_halvings));
}

Cost estimate(std::span<float> samples) noexcept {
  const auto tail = samples.begin() + static_cast<std::ptrdiff_t>((samples.size() - 1) * 9 / 10);
  std::ranges::nth_element(samples, tail);
  std::sort(tail, samples.end());
  samples.back() = samples[samples.size() - 2];
  float sum = 0;
  for (const float sample : samples) sum += sample;
  return {.mean = sum / static_cast<float>(samples.size()), .tail = *tail};
}

}  // namespace

Cost decayed(Cost cost, Nanos age) noexcept {
  const int count = halvings(cost, age);
  return count == 0 ? cost : Cost{std::ldexp(cost.mean, -count), std::ldexp(cost.tail, -count)};
}

Cost CostWindow::add(Nanos run_time, TimePoint now) noexcept {
  // The samples behind a decayed estimate must go too, or the first new one would bring it back.
  count_ = std::min((count_ >> halvings(estimate_, between(sampled_at_, now))) + 1, capacity);
  std::shift_right(samples_.begin(), samples_.end(), 1);
  samples_[0] = static_cast<float>(std::max(run_time, Nanos(1)).count());
  sampled_at_ = now;
  auto scratch = samples_;
  estimate_ = count_ < fewest_samples ? Cost{} : estimate(std::span(scratch).first(count_));
  return estimate_;
}

}  // namespace anear::detail
