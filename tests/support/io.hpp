// Runs each test of I/O on both back ends.
#pragma once

#include "support/coroutines.hpp"
#include "support/denying.hpp"

#include <future>

namespace anear::test {

struct Host {
  const char* name;
  std::size_t workers;  ///< none means `Execution::caller`
  std::size_t depth = IoOptions().depth;
  bool denies_rings = false;  ///< by a seccomp filter
  bool cache_first = false;

  friend std::ostream& operator<<(std::ostream& out, const Host& host) { return out << host.name; }
};

inline auto hosts() {
  return testing::Values(Host{"OneRing", 1}, Host{"ThreeRings", 3}, Host{"RingsOfEight", 2, 8},
                         Host{"DeniedToOne", 1, 8, true}, Host{"DeniedToThree", 3, 8, true}, Host{"NoThreads", 0},
                         Host{.name = "CacheFirst", .workers = 2, .cache_first = true});
}

inline std::vector<std::string> lost_features(const Runtime& runtime) {
  std::vector<std::string> features;
  for (const Loss& loss : runtime.status().losses) features.push_back(loss.feature);
  return features;
}

inline std::size_t descriptor_count() {
  return static_cast<std::size_t>(std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}));
}

/// Text in which every stretch tells where it came from.
inline std::string pattern(std::size_t size) {
  std::string text;
  while (text.size() < size) text += std::to_string(text.size()) + ' ';
  text.resize(size);
  return text;
}

template <typename T>
T finish(Runtime& runtime, Task<T> task) {
  return runtime.run([&] { return std::move(task); });
}

template <typename T>
Future<T> start(Runtime& runtime, Task<T> task, const TaskOptions& options = {}) {
  return runtime.submit([owned = std::move(task)]() mutable { return std::move(owned); }, options).value();
}

class AnyHost : public testing::TestWithParam<Host> {
 protected:
  void TearDown() override {
    EXPECT_TRUE(runtime.shutdown(patience));
    expect_balanced(runtime);
    if (GetParam().denies_rings || GetParam().workers == 0) {
      EXPECT_EQ(runtime.status().rings, 0U);
    } else {
      EXPECT_THAT(lost_features(runtime), testing::Not(testing::Contains("io_uring")));
    }
  }

  template <typename T>
  T finish(Task<T> task) {
    return test::finish(runtime, std::move(task));
  }

 private:
  static std::unique_ptr<Runtime> make_runtime() {
    const Host& host = GetParam();
    const auto make = [&] {
      if (host.denies_rings) deny({SCMP_SYS(io_uring_setup), SCMP_SYS(io_uring_enter)}, EPERM);
      return std::make_unique<Runtime>(Options{.workers = std::max<std::size_t>(host.workers, 1),
                                               .execution = host.workers == 0 ? Execution::caller : Execution::threads,
                                               .io = {.depth = host.depth, .cache_first = host.cache_first}});
    };
    return std::async(std::launch::async, make).get();
  }

  std::unique_ptr<Runtime> owner_ = make_runtime();

 protected:
  Runtime& runtime = *owner_;
  TemporaryFolder folder;
};

}  // namespace anear::test
