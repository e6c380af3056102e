// How a time is distributed.
#pragma once

#include <anear/time.hpp>

#include <cstdint>
#include <vector>

namespace anear {

namespace detail {
class TimeBuckets;
}

/// Its buckets are about 12% wide, from 100 ns to 100 s. A sample counts for as many times as it stands for.
class ANEAR_API Histogram {
 public:
  [[nodiscard]] std::uint64_t count() const noexcept;
  [[nodiscard]] std::chrono::duration<double> sum() const noexcept { return sum_; }

  /// How many are in the buckets that end by `limit`. One ends at each of 1, 2, 2.5, 4, 5 and 8 times a power of ten.
  [[nodiscard]] std::uint64_t count_up_to(Duration limit) const noexcept;
  /// The end of the bucket that holds this fraction, or zero if it is empty. The last bucket gives the largest value of
  /// the type. Throws `invalid_option` outside 0 to 1.
  [[nodiscard]] std::chrono::nanoseconds quantile(double fraction) const;

  Histogram& operator+=(const Histogram& other);
  /// Leaves what has been added since an earlier reading.
  Histogram& operator-=(const Histogram& earlier) noexcept;

 private:
  friend detail::TimeBuckets;

  std::vector<std::uint64_t> counts_;  // as far as the last that is not zero, or further
  std::chrono::duration<double> sum_{};
};

}  // namespace anear
