#include "telemetry/time_buckets.hpp"

#include <anear/error.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace anear {
namespace {

using detail::TimeBuckets;

/// In nanoseconds: Renard's series R20, so that round times are among them.
constexpr std::array<std::int64_t, TimeBuckets::count> bucket_ends = [] {
  constexpr std::array<std::int64_t, 20> decade{100, 112, 125, 140, 160, 180, 200, 224, 250, 280,
                                                315, 355, 400, 450, 500, 560, 630, 710, 800, 900};
  std::array<std::int64_t, TimeBuckets::count> ends{};
  for (std::size_t at = 0; at < ends.size(); ++at) {
    ends[at] = at < decade.size() ? decade[at] : 10 * ends[at - decade.size()];
  }
  ends.back() = INT64_MAX;
  return ends;
}();

}  // namespace

void TimeBuckets::add(Nanos time, Sample sample) noexcept {
  const std::uint64_t weight = std::uint64_t{1} << (sample - 1);
  time = std::max(time, Nanos(0));
  const auto bucket =
      static_cast<std::size_t>(std::ranges::lower_bound(bucket_ends, time.count()) - bucket_ends.begin());
  counts_[bucket].fetch_add(weight, relaxed);
  seconds_.fetch_add(std::chrono::duration<double>(time).count() * static_cast<double>(weight), relaxed);
}

Histogram TimeBuckets::read() const {
  std::array<std::uint64_t, count> counts;
  std::size_t used = 0;
  for (std::size_t bucket = 0; bucket < count; ++bucket) {
    counts[bucket] = counts_[bucket].load(relaxed);
    if (counts[bucket] != 0) used = bucket + 1;
  }
  Histogram histogram;
  histogram.counts_.assign(counts.data(), counts.data() + used);
  histogram.sum_ = std::chrono::duration<double>(seconds_.load(relaxed));
  return histogram;
}

std::uint64_t Histogram::count() const noexcept { return std::reduce(counts_.begin(), counts_.end()); }

std::uint64_t Histogram::count_up_to(Duration limit) const noexcept {
  const auto buckets = std::ranges::upper_bound(bucket_ends, limit.nanoseconds().count()) - bucket_ends.begin();
  return std::reduce(counts_.begin(), counts_.begin() + std::min(buckets, std::ssize(counts_)));
}

std::chrono::nanoseconds Histogram::quantile(double fraction) const {
  if (std::isnan(fraction) || fraction < 0 || fraction > 1) {
    detail::fail(Errc::invalid_option, "the fraction is " + std::to_string(fraction) + ": use 0 to 1");
  }
  const double rank = std::max(fraction * static_cast<double>(count()), 1.0);
  std::uint64_t seen = 0;
  for (std::size_t bucket = 0; bucket < counts_.size(); ++bucket) {
    seen += counts_[bucket];
    if (static_cast<double>(seen) >= rank) return std::chrono::nanoseconds(bucket_ends[bucket]);
  }
  return {};
}

Histogram& Histogram::operator+=(const Histogram& other) {
  counts_.resize(std::max(counts_.size(), other.counts_.size()));
  for (std::size_t bucket = 0; bucket < other.counts_.size(); ++bucket) counts_[bucket] += other.counts_[bucket];
  sum_ += other.sum_;
  return *this;
}

Histogram& Histogram::operator-=(const Histogram& earlier) noexcept {
  for (std::size_t bucket = 0; bucket < std::min(counts_.size(), earlier.counts_.size()); ++bucket) {
    counts_[bucket] -= std::min(counts_[bucket], earlier.counts_[bucket]);
  }
  sum_ -= std::min(sum_, earlier.sum_);
  return *this;
}

}  // namespace anear
