#include "support/support.hpp"

namespace anear::test {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs
class Environment : public testing::Test {
 protected:
  void TearDown() override { clear(); }

  static void set(const char* variable, const std::string& value) { setenv(variable, value.c_str(), 1); }
  static void clear() {
    for (const char* variable : {"ANEAR_WORKERS", "ANEAR_CPUS", "ANEAR_PINNING", "ANEAR_IO_BACKEND"})
      unsetenv(variable);
  }
};
// NOLINTEND(concurrency-mt-unsafe)

std::size_t rings_after_a_read(Runtime& runtime) {
  runtime.run([]() -> Task<> {
    std::array<char, 1> byte{};
    const io::File file = (co_await io::File::open("/dev/zero")).value();
    (co_await file.read_at(0, byte)).value();
  });
  return runtime.status().rings;
}

TEST_F(Environment, CountsOnlyWhereTheHostOptsIn) {
  set("ANEAR_WORKERS", "3");
  set("ANEAR_PINNING", "nonsense");
  const Runtime runtime({.workers = 1});
  EXPECT_EQ(runtime.stats().workers, 1U);
  EXPECT_THAT(runtime.status().overrides, testing::IsEmpty());
}

TEST_F(Environment, OverridesTheHostsOptions) {
  const unsigned cpu = my_cpus().back();
  set("ANEAR_WORKERS", " 3\r");
  set("ANEAR_CPUS", '"' + std::to_string(cpu) + '"');
  set("ANEAR_PINNING", "None");
  set("ANEAR_IO_BACKEND", "EPOLL");
  Runtime runtime({.workers = 1, .pinning = Pinning::core, .read_environment = true});
  EXPECT_EQ(runtime.stats().workers, 3U);
  EXPECT_THAT(runtime.run(my_cpus), ElementsAre(cpu));
  EXPECT_EQ(runtime.status().pinning, Pinning::none);
  EXPECT_EQ(rings_after_a_read(runtime), 0U);
  EXPECT_THAT(runtime.status().overrides, ElementsAre("ANEAR_WORKERS=3", "ANEAR_CPUS=" + std::to_string(cpu),
                                                      "ANEAR_PINNING=None", "ANEAR_IO_BACKEND=EPOLL"));
}

TEST_F(Environment, ThatIsEmptyIsUnset) {
  set("ANEAR_WORKERS", " ");
  EXPECT_EQ(Runtime({.workers = 5, .read_environment = true}).stats().workers, 5U);
}

TEST_F(Environment, ThatIsBadIsNamed) {
  for (const auto& [variable, value, message] :
       {std::tuple{"ANEAR_WORKERS", "4x", "ANEAR_WORKERS is \"4x\": use a whole number"},
        {"ANEAR_WORKERS", "-1", "ANEAR_WORKERS is \"-1\""},
        {"ANEAR_WORKERS", "0", "with ANEAR_WORKERS=0 in the environment, workers is 0"},
        {"ANEAR_WORKERS", "9", "with ANEAR_WORKERS=9 in the environment, max_workers is 8"},
        {"ANEAR_CPUS", "7-2", "with ANEAR_CPUS=7-2 in the environment, cpus"},
        {"ANEAR_PINNING", "yes", "use one of automatic, core, node, none"},
        {"ANEAR_IO_BACKEND", "aio", "use one of automatic, epoll"}}) {
    clear();
    set(variable, value);
    EXPECT_THAT([] { const Runtime runtime({.workers = 1, .max_workers = 8, .read_environment = true}); },
                throws(Errc::invalid_option, message));
  }
}

}  // namespace
}  // namespace anear::test
