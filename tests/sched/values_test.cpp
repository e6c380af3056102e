// Errors, results and times.
#include "support/support.hpp"

#include <limits>

namespace anear::test {
namespace {

using std::chrono::nanoseconds;

TEST(Errc, KeepsItsNumbersAndSaysThem) {
  int number = 7100;
  for (const Errc code :
       {Errc::queue_full, Errc::deadline_expired, Errc::spawn_failed, Errc::steal_timeout, Errc::shutting_down,
        Errc::shed, Errc::deadline_unreachable, Errc::cancelled, Errc::timed_out, Errc::task_failed,
        Errc::invalid_option, Errc::not_in_task, Errc::would_deadlock, Errc::dependency_failed, Errc::circuit_open,
        Errc::over_budget, Errc::group_closed, Errc::too_many_groups, Errc::too_many_deferred}) {
    const std::error_code error = code;
    EXPECT_EQ(error.value(), number);
    EXPECT_THAT(error.message(), testing::MatchesRegex(std::string("E").append(std::to_string(number++)) + " [a-z].*"));
    EXPECT_THAT(error.message(), testing::Not(HasSubstr("unknown")));
  }
  EXPECT_STREQ(error_category().name(), "anear");
}

TEST(Errc, ATimeoutAndACancellationEqualTheStandardConditions) {
  EXPECT_EQ(std::error_code(Errc::timed_out), std::errc::timed_out);
  EXPECT_EQ(std::error_code(Errc::cancelled), std::errc::operation_canceled);
  EXPECT_NE(std::error_code(Errc::deadline_expired), std::errc::timed_out);
}

TEST(Result, ReadingAnAbsentValueThrowsItsCode) {
  Result<std::string> absent = Errc::shed;
  EXPECT_FALSE(absent);
  EXPECT_EQ(absent.error(), Errc::shed);
  EXPECT_THAT([&] { absent.value(); }, throws(Errc::shed));
  EXPECT_THAT([&] { return *absent; }, throws(Errc::shed));
  EXPECT_THAT([&] { return absent->size(); }, throws(Errc::shed));
  EXPECT_THAT([] { Result<void>(Errc::queue_full).value(); }, throws(Errc::queue_full));
}

TEST(Result, HoldsAnyValueEvenAnErrorCode) {
  EXPECT_EQ(*Result<std::unique_ptr<int>>(std::make_unique<int>(3)).value(), 3);
  const Result<Errc> code = Errc::shed;
  EXPECT_EQ(code.value(), Errc::shed);
  EXPECT_FALSE(code.error());
  EXPECT_TRUE(Result<void>());
}

/// It has no move of its own, so a move copies it too.
struct Brittle {
  explicit Brittle(bool should_break) : breaks(should_break) {}
  Brittle(const Brittle& other) : breaks(other.checked()) {}
  Brittle& operator=(const Brittle& other) {
    if (this != &other) breaks = other.checked();
    return *this;
  }
  ~Brittle() = default;

  [[nodiscard]] bool checked() const { return breaks ? throw std::bad_alloc() : false; }

  bool breaks;
};

static_assert(std::is_trivially_copy_constructible_v<Result<int>>);
static_assert(std::is_nothrow_move_constructible_v<Result<std::string>>);
static_assert(!std::is_copy_constructible_v<Result<std::unique_ptr<int>>>);

TEST(Result, AValueThatThrowsInACopyOrAMoveReachesTheCaller) {
  const auto broken = [] {
    auto result = std::make_unique<Result<Brittle>>(Brittle(false));
    result->value().breaks = true;
    return result;
  };
  EXPECT_THROW(static_cast<void>(Result<Brittle>(*broken())), std::bad_alloc);
  EXPECT_THROW(static_cast<void>(Result<Brittle>(std::move(*broken()))), std::bad_alloc);
  for (Result<Brittle> target : {Result<Brittle>(Errc::shed), Result<Brittle>(Brittle(false))}) {
    const std::error_code before = target.error();
    EXPECT_THROW(target = *broken(), std::bad_alloc);
    EXPECT_THROW(target = std::move(*broken()), std::bad_alloc);
    EXPECT_EQ(target.error(), before);
  }
}

TEST(Result, AssignmentTakesOverAValueOrAnError) {
  const std::array<Result<std::string>, 4> all{std::string(40, 'a'), std::string("b"), Errc::shed, Errc::queue_full};
  for (const Result<std::string>& before : all) {
    for (const Result<std::string>& after : all) {
      Result<std::string> target = before;
      target = after;
      EXPECT_EQ(target.error(), after.error());
      EXPECT_EQ(target ? *target : "", after ? *after : "");
    }
  }
}

TEST(Duration, TakesAnyChronoDurationAndSaturates) {
  using Seconds = std::chrono::duration<double>;
  EXPECT_EQ(Duration(1.5ms).nanoseconds(), 1500us);
  EXPECT_EQ(Duration(std::chrono::duration<int, std::pico>(2500)).nanoseconds(), 2ns);
  EXPECT_EQ(Duration(std::chrono::hours::max()).nanoseconds(), nanoseconds::max());
  EXPECT_EQ(Duration(std::chrono::hours::min()).nanoseconds(), nanoseconds::min());
  EXPECT_EQ(Duration(std::chrono::duration<std::uint64_t, std::nano>::max()).nanoseconds(), nanoseconds::max());
  EXPECT_EQ(Duration(Seconds(std::numeric_limits<double>::infinity())).nanoseconds(), nanoseconds::max());
  EXPECT_THAT([] { return Duration(Seconds(std::numeric_limits<double>::quiet_NaN())); }, throws(Errc::invalid_option));
}

TEST(Deadline, IsRelativeOrAbsoluteOrNone) {
  constexpr TimePoint submitted(1h);
  EXPECT_EQ(Deadline(5ms).resolve(submitted), submitted + 5ms);
  EXPECT_EQ(Deadline(TimePoint(7s) + 0.5s).resolve(submitted), TimePoint(7500ms));
  EXPECT_EQ(Deadline().resolve(submitted), TimePoint::max());
  EXPECT_EQ(Deadline(nanoseconds::max() - 1ns).resolve(submitted), TimePoint::max());
  EXPECT_FALSE(Deadline(std::chrono::years::max()));
}

}  // namespace
}  // namespace anear::test
