// What readers of the statistics and of a trace rely on.
#include "check.hpp"

#include <anear/detail/credits.hpp>
#include <anear/detail/trace_ring.hpp>

namespace model {
namespace {

using namespace anear::detail;

/// Two writers lap each other in a ring of one cell, while a reader looks on.
struct Laps {
  static constexpr int threads = 3;
  using Ring = TraceRing<2>;

  static Ring::Entry entry_for(std::uint64_t position) { return {position + 10, 3 * position}; }

  void run(unsigned thread) {
    for (std::uint64_t step = 0; step < 2; ++step) {
      if (thread < 2) {
        const std::uint64_t position = ring.claim(1);
        ring.write(position, entry_for(position));
      } else if (const std::uint64_t end = ring.end(); end > 0) {
        const auto entry = ring.read(end - 1);
        RL_ASSERT(!entry || *entry == entry_for(end - 1));
      }
    }
  }

  void finish() {
    const std::uint64_t position = ring.claim_alone(1);
    ring.write(position, entry_for(position));
    RL_ASSERT(position == 4 && ring.read(position) && !ring.read(position - 1));
  }

  std::array<Ring::Cell, 1> cells;
  Ring ring{cells};
};

/// Node 0 runs dry and borrows from node 1, which has spent nothing itself.
struct PeekDuringALoan {
  static constexpr int threads = 2;

  void run(unsigned thread) {
    for (int step = 0; step < 3; ++step) {
      if (thread == 0) {
        RL_ASSERT(credits.take(0, false) != Credits::no_ticket);
      } else {
        RL_ASSERT(credits.peek_spent(1).value_or(0) == 0);
      }
    }
  }

  void finish() const { RL_ASSERT(credits.peek_spent(0) == 3 && credits.peek_spent(1) == 0); }

  Credits credits{2, 3, 3};
};

TEST(TelemetryModel, AReaderGetsAWholeEntryOrNone) { EXPECT_TRUE(holds<Laps>()); }
TEST(TelemetryModel, ALoanNeverLooksSpent) { EXPECT_TRUE(holds<PeekDuringALoan>()); }
TEST(TelemetryModel, FailsWithARelaxedPeek) {
  EXPECT_FALSE(holds<PeekDuringALoan>({"::peek_spent(", Operation::load}));
}

}  // namespace
}  // namespace model
