// The jobs of one producer whose futures have not ended.
#pragma once

#include "remote/redis/link.hpp"

#include <condition_variable>
#include <set>

namespace anear::detail::redis {

/// Where a job is stored.
struct Receipt {
  std::uint64_t job;
  int rank;
  std::string entry;
};

/// Thread-safe. It ends futures under no lock.
class AwaitedJobs : public std::enable_shared_from_this<AwaitedJobs> {
 public:
  struct Terms {
    int rank;
    TimePoint deadline;
    TimePoint timeout_at;
  };

  /// Before the job is sent, since its result may overtake the answer. Gives its number.
  std::pair<std::uint64_t, Future<std::string>> add(Runtime& runtime, const Terms& terms);
  void note_stored(Receipt receipt);
  /// For one that was refused. Its future must then be dropped.
  void forget(std::uint64_t job) noexcept;

  /// False if it had ended already.
  bool end(std::uint64_t job, Errc code, std::string_view body = {}) noexcept;
  void end_all(Errc code) noexcept;

  /// Those that have been cancelled, or have passed a timeout or a deadline. They are offered until `note_offered`.
  /// One that a server holds past its deadline comes again, in case that server dies.
  std::vector<Receipt> to_withdraw();
  void note_offered(std::size_t count) noexcept;
  /// Up to `most` that were stored before `time`, in turn.
  std::vector<Receipt> next_to_audit(std::size_t most, TimePoint time);

  /// Ends each job at its timeout, until `close`.
  void keep_time() noexcept;
  void close() noexcept;

 private:
  struct Job {
    std::shared_ptr<TaskRecord> promise;
    Terms terms;
    std::string entry{};
    TimePoint stored_at = never;
    TimePoint withdraw_at = terms.deadline;
  };
  using Times = std::set<std::pair<TimePoint, std::uint64_t>>;
  enum class Withdraw : std::uint8_t { no, yes };

  std::optional<Job> take(std::uint64_t job, Withdraw withdraw) noexcept;

  std::mutex mutex_;
  std::condition_variable timeouts_changed_;
  std::map<std::uint64_t, Job> jobs_;
  Times timeouts_;
  Times deadlines_;
  std::vector<Receipt> unwanted_;
  std::uint64_t last_job_ = 0;
  std::uint64_t last_audited_ = 0;
  bool is_closed_ = false;
};

}  // namespace anear::detail::redis
