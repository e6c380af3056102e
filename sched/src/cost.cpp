#include <anear/detail/cost.hpp>

#include <algorithm>
#include <span>

namespace anear::detail {
namespace {

constexpr std::size_t fewest_samples = 3;
/// A run that was preempted says nothing of its kind, so the mean counts none as longer than this many tails.
constexpr float longest_in_tails = 4;

Cost estimate(std::span<float> samples) noexcept {
  const auto tail = samples.begin() + static_cast<std::ptrdiff_t>((samples.size() - 1) * 9 / 10);
  std::ranges::nth_element(samples, tail);
  const float longest = longest_in_tails * *tail;
  const auto count = static_cast<float>(samples.size());
  float sum = 0;
  for (const float sample : samples) sum += std::min(sample, longest);
  float squares = 0;
  for (const float sample : samples) {
    const float deviation = std::min(sample, longest) - sum / count;
    squares += deviation * deviation;
  }
  return {.mean = (sum + std::sqrt(squares)) / count, .tail = *tail};
}

}  // namespace

Cost CostWindow::add(Nanos run_time, TimePoint now) noexcept {
  // The samples behind a decayed estimate must go too, or the first new one would bring it back.
  count_ = std::min((count_ >> halvings(estimate_, between(sampled_at_, now))) + 1, capacity);
  std::shift_right(samples_.begin(), samples_.end(), 1);  // NOLINT(modernize-use-ranges): that one is C++23
  samples_[0] = static_cast<float>(std::max(run_time, Nanos(1)).count());
  sampled_at_ = now;
  auto scratch = samples_;
  estimate_ = count_ < fewest_samples ? Cost{} : estimate(std::span(scratch).first(count_));
  return estimate_;
}

}  // namespace anear::detail
