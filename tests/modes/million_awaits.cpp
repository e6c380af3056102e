// Built in each mode of the compiler. On a stack this small, an await that left a frame there would overflow it.
#include <anear/anear.hpp>

namespace {

constexpr long awaits = 1'000'000;

anear::Task<long> one() { co_return 1; }

anear::Task<long> depth_of(long levels) {
  if (levels == 0) co_return 0;
  co_return 1 + co_await depth_of(levels - 1);
}

anear::Task<long> depth_of_comb(long levels) {
  if (levels == 0) co_return 0;
  const auto [tooth, deeper] = co_await when_all(one(), depth_of_comb(levels - 1));
  co_return tooth + deeper;
}

/// Two of these do not fit on the stack.
[[gnu::always_inline]] inline long use_much_stack() {
  std::array<volatile char, 160 << 10> buffer;
  for (std::size_t end = buffer.size(); end > 0; end -= 1024) buffer[end - 1] = 1;
  return buffer.back();
}

anear::Task<long> large_child() { co_return use_much_stack(); }

/// It is given its child, since g++ may take a coroutine's whole stack frame just to create it.
anear::Task<long> large_parent(anear::Task<long>& child) {
  const long own = use_much_stack();
  co_return own + co_await child;
}

anear::Task<bool> count_awaits() {
  anear::AsyncMutex mutex;
  long plain = 0;
  long joined = 0;
  long locked = 0;
  for (long round = 0; round < awaits; ++round) {
    plain += co_await one();
    joined += std::get<1>(co_await when_all(one(), one()));
    const anear::AsyncLock lock = co_await mutex.lock();
    locked += lock ? 1 : 0;
  }
#ifdef WITH_OVER_ALIGNED_VALUE
  struct alignas(64) Line {};
  co_await []() -> anear::Task<Line> { co_return Line(); }();
#endif
#ifdef WITH_TEMPORARY_LAMBDA
  std::ignore = co_await anear::offload([text = std::string(99, 'x')] { return text.size(); });
#endif
  const long depth = co_await depth_of(awaits / 10);
  const long teeth = co_await depth_of_comb(awaits / 10);
  const bool adds_up =
      plain == awaits && joined == awaits && locked == awaits && depth == awaits / 10 && teeth == depth;
  anear::Task<long> child = large_child();
  const long large = co_await large_parent(child);
  co_return large == 2 && adds_up;
}

}  // namespace

int main() try {
  anear::Runtime runtime(
      {.workers = 1, .stall_after = anear::Duration::forever(), .threads = {.stack_size = 256 << 10}});
  return runtime.run(count_awaits) ? 0 : 1;
} catch (...) {
  return 2;
}
