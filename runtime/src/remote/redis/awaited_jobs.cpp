#include "remote/redis/awaited_jobs.hpp"

#include "telemetry/lookout.hpp"

namespace anear::detail::redis {
namespace {

/// During an outage, further ones are left to run.
constexpr std::size_t most_unwanted = 65'536;

void settle(TaskRecord& promise, Errc code, std::string_view body) noexcept {
  if (!promise.completion.claim()) return;
  std::exception_ptr failure;
  try {
    if (code == no_reason) promise.storage.emplace<std::string>(body);
    if (code == Errc::task_failed) failure = std::make_exception_ptr(remote::JobFailed(std::string(body)));
  } catch (const std::bad_alloc&) {
    code = Errc::task_failed;
    failure = std::current_exception();
  }
  const Ending ending = code == no_reason ? Ending() : Ending(code, failure != nullptr);
  keep_promise(promise, ending, std::move(failure));
}

}  // namespace

std::pair<std::uint64_t, Future<std::string>> AwaitedJobs::add(Runtime& runtime, const Terms& terms) {
  const std::shared_ptr<TaskRecord> promise = make_promise(core_of(runtime), promise_type<std::string>);
  Future<std::string> future = FutureAccess::adopt<std::string>(*promise);
  std::unique_lock lock(mutex_);
  const std::uint64_t job = ++last_job_;
  lock.unlock();
  future.on_done([job, weak = weak_from_this()](std::error_code code) {
    if (const auto self = code == Errc::cancelled ? weak.lock() : nullptr) self->take(job, Withdraw::yes);
  });
  lock.lock();
  if (terms.timeout_at != never) {
    timeouts_.emplace(terms.timeout_at, job);
    if (timeouts_.begin()->second == job) timeouts_changed_.notify_one();
  }
  jobs_.emplace(job, Job{promise, terms});
  return {job, std::move(future)};
}

void AwaitedJobs::note_stored(Receipt receipt) {
  const std::lock_guard lock(mutex_);
  const auto found = jobs_.find(receipt.job);
  if (found == jobs_.end()) {
    unwanted_.push_back(std::move(receipt));  // it has finished already, or timed out
    return;
  }
  Job& job = found->second;
  job.entry = std::move(receipt.entry);
  job.stored_at = now();
  if (job.terms.deadline != never) deadlines_.emplace(job.terms.deadline, receipt.job);
}

std::optional<AwaitedJobs::Job> AwaitedJobs::take(std::uint64_t job, Withdraw withdraw) noexcept {
  const std::lock_guard lock(mutex_);
  auto node = jobs_.extract(job);
  if (!node) return std::nullopt;
  Job& taken = node.mapped();
  timeouts_.erase({taken.terms.timeout_at, job});
  deadlines_.erase({taken.withdraw_at, job});
  try {
    const bool is_stored = !taken.entry.empty();
    if (withdraw == Withdraw::yes && is_stored && unwanted_.size() < most_unwanted) {
      unwanted_.push_back({job, taken.terms.rank, std::move(taken.entry)});
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it is left to run
  }
  return std::move(taken);
}

void AwaitedJobs::forget(std::uint64_t job) noexcept { take(job, Withdraw::no); }

bool AwaitedJobs::end(std::uint64_t job, Errc code, std::string_view body) noexcept {
  const std::optional<Job> taken =
      take(job, code == Errc::timed_out || code == Errc::unavailable ? Withdraw::yes : Withdraw::no);
  if (!taken) return false;
  // A server takes the timeout for a deadline.
  const bool has_timed_out = code != no_reason && Ending(code).state() == TaskState::expired &&
                             taken->terms.timeout_at < taken->terms.deadline;
  settle(*taken->promise, has_timed_out ? Errc::timed_out : code, body);
  return true;
}

void AwaitedJobs::end_all(Errc code) noexcept {
  std::unique_lock lock(mutex_);
  for (const std::uint64_t last = last_job_; !jobs_.empty() && jobs_.begin()->first <= last; lock.lock()) {
    const std::uint64_t job = jobs_.begin()->first;
    lock.unlock();
    end(job, code);
  }
}

std::vector<Receipt> AwaitedJobs::to_withdraw() {
  constexpr std::size_t most = 1024;
  const std::lock_guard lock(mutex_);
  for (const TimePoint time = now();
       unwanted_.size() < most && !deadlines_.empty() && deadlines_.begin()->first <= time;) {
    auto& [number, job] = *jobs_.find(deadlines_.begin()->second);
    unwanted_.push_back({number, job.terms.rank, job.entry});
    auto again = deadlines_.extract(deadlines_.begin());
    job.withdraw_at = again.value().first = time + std::chrono::seconds(1);
    deadlines_.insert(std::move(again));
  }
  return {unwanted_.begin(), unwanted_.begin() + static_cast<std::ptrdiff_t>(std::min(most, unwanted_.size()))};
}

void AwaitedJobs::note_offered(std::size_t count) noexcept {
  const std::lock_guard lock(mutex_);
  unwanted_.erase(unwanted_.begin(), unwanted_.begin() + static_cast<std::ptrdiff_t>(count));
}

std::vector<Receipt> AwaitedJobs::next_to_audit(std::size_t most, TimePoint time) {
  std::vector<Receipt> receipts;
  const std::lock_guard lock(mutex_);
  for (auto next = jobs_.upper_bound(last_audited_); next != jobs_.end() && receipts.size() < most; ++next) {
    if (next->second.stored_at < time) receipts.push_back({next->first, next->second.terms.rank, next->second.entry});
  }
  last_audited_ = receipts.size() == most ? receipts.back().job : 0;
  return receipts;
}

void AwaitedJobs::keep_time() noexcept {
  for (std::unique_lock lock(mutex_); !is_closed_;) {
    const auto [due, job] = timeouts_.empty() ? std::pair{never, std::uint64_t{0}} : *timeouts_.begin();
    if (due > now()) {
      timeouts_changed_.wait_until(lock, due);
      continue;
    }
    timeouts_.erase(timeouts_.begin());
    lock.unlock();
    end(job, Errc::timed_out);
    lock.lock();
  }
}

void AwaitedJobs::close() noexcept {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  timeouts_changed_.notify_one();
}

}  // namespace anear::detail::redis
