// Submitters talk to Redis on their own threads. One more thread listens for results, and one keeps the timeouts.
#include "core/validate.hpp"
#include "remote/jobs.hpp"
#include "remote/redis/awaited_jobs.hpp"
#include "remote/redis/scripts.hpp"

#include <anear/detail/admission.hpp>

namespace anear::detail::redis {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t results_at_once = 512;
constexpr std::size_t audited_at_once = 256;
constexpr Nanos between_audits = 1s;

remote::RedisProducerOptions validated(const remote::RedisProducerOptions& options) {
  if (options.max_unfinished == 0 || options.max_unfinished > std::size_t{1} << 30) {
    fail(Errc::invalid_option, "max_unfinished is " + std::to_string(options.max_unfinished) + ": use 1 to 1073741824");
  }
  require_span("give_up_after", options.give_up_after, 1ms, Nanos::max(), "1 ms or more");
  return options;
}

/// A code that a later release has added is a failure.
Errc ending_for(std::int64_t code) noexcept {
  if (code == 0) return no_reason;
  for (const Errc known : {Errc::deadline_expired, Errc::deadline_unreachable}) {
    if (code == static_cast<int>(known)) return known;
  }
  return Errc::task_failed;
}

/// Of an entry in a stream, which is a time, a dash and a count.
std::string id_after(std::string_view id) {
  const std::size_t count_at = id.find('-') + 1;
  return std::string(id.substr(0, count_at)) + std::to_string(std::stoull(std::string(id.substr(count_at))) + 1);
}

/// Those for which the script gives 1.
std::vector<std::uint64_t> select_by(std::string_view script, Connection& redis, const std::vector<Receipt>& receipts) {
  std::vector<std::uint64_t> selected;
  if (receipts.empty()) return selected;
  Command arguments;
  for (const Receipt& receipt : receipts) arguments.add(receipt.rank).add(receipt.entry);
  const Reply answers = redis.run(script, arguments);
  for (std::size_t at = 0; at < receipts.size(); ++at) {
    if (answers[at].number() == 1) selected.push_back(receipts[at].job);
  }
  return selected;
}

class Producer {
 public:
  Producer(Runtime& runtime, remote::RedisQueue queue, const remote::RedisProducerOptions& options)
      : link(std::move(queue), 1s), options_(options), runtime_(runtime) {
    timekeeper_ = start_helper("anear-timeouts", [this] { awaited_->keep_time(); });
    try {
      listener_ = start_helper("anear-results", [this] { listen(); });
    } catch (...) {
      stop();
      throw;
    }
  }
  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;
  ~Producer() { stop(); }

  Result<Future<std::string>> submit(std::string_view handler, std::string_view payload,
                                     const remote::JobOptions& options) {
    const TimePoint start = now();
    const AwaitedJobs::Terms terms{static_cast<int>(options.priority), options.deadline.resolve(start),
                                   later(start, options.timeout.nanoseconds())};
    if (terms.deadline <= start) return Errc::deadline_expired;
    if (terms.timeout_at <= start) return Errc::timed_out;
    if (link.is_of_parent_process()) return Errc::forked;
    const TimePoint due = std::min(terms.deadline, terms.timeout_at);
    const std::size_t bound =
        options.priority == Priority::low ? default_shed_depth(options_.max_unfinished) : options_.max_unfinished;

    auto added = awaited_->add(runtime_, terms);
    const std::uint64_t job = added.first;
    Errc refusal = Errc::unavailable;
    link.use([&](Connection& redis) {
      Command arguments;
      arguments.add(terms.rank).add(bound).add(link.identity).add(job);
      arguments.add(due != never ? std::to_string(count_in<std::chrono::microseconds>(between(now(), due))) : "");
      const Reply stored = redis.run(scripts::submit, arguments.add(handler).add(payload));
      if (!stored.is_number()) awaited_->note_stored({job, terms.rank, std::string(stored.text())});
      const Errc if_full = bound < options_.max_unfinished ? Errc::shed : Errc::queue_full;
      refusal = stored.is_number() ? if_full : no_reason;
    });
    if (refusal != no_reason) {
      awaited_->forget(job);
      return refusal;
    }
    FutureAccess::task_of(added.second).observed = false;  // our own observer tells nobody of a bad ending
    return std::move(added.second);
  }

  Link link;

 private:
  void stop() noexcept {
    is_stopping_ = true;
    awaited_->close();
    timekeeper_.join();
    if (listener_.joinable()) listener_.join();
    link.use([this](Connection& redis) { withdraw(redis); });
    awaited_->end_all(Errc::cancelled);
  }

  void listen() noexcept {
    while (!is_stopping_) {
      const auto round = [this](Connection& redis) {
        const bool has_more = withdraw(redis);
        // A job leaves the queue as its result comes, so one that was gone before all results were read is lost.
        const std::vector<std::uint64_t> gone = audit(redis);
        const bool may_block = !has_more && gone.empty();
        while (read_results(redis, may_block) == results_at_once && !gone.empty()) {
        }
        for (const std::uint64_t job : gone) lost_any_ = awaited_->end(job, Errc::unavailable) || lost_any_;
      };
      if (link.use(round)) continue;
      if (link.downtime() >= options_.give_up_after.nanoseconds()) awaited_->end_all(Errc::unavailable);
      std::this_thread::sleep_until(link.retry_at());
    }
  }

  /// True if there was any.
  bool withdraw(Connection& redis) {
    const std::vector<Receipt> receipts = awaited_->to_withdraw();
    for (const std::uint64_t job : select_by(scripts::withdraw, redis, receipts))
      awaited_->end(job, Errc::deadline_expired);
    awaited_->note_offered(receipts.size());
    return !receipts.empty();
  }

  /// Where one is lost, more will be, so the next audit then follows at once.
  std::vector<std::uint64_t> audit(Connection& redis) {
    if (!std::exchange(lost_any_, false) && now() < next_audit_) return {};
    next_audit_ = now() + between_audits;
    return select_by(scripts::audit, redis, awaited_->next_to_audit(audited_at_once, now() - between_audits));
  }

  /// Gives how many there were.
  std::size_t read_results(Connection& redis, bool may_block) {
    const std::string key = link.prefix + "results:" + link.identity;
    Command read{"XREAD", "COUNT", std::to_string(results_at_once)};
    if (may_block) read.add("BLOCK").add(block_for.count());
    const Reply streams = redis.call(read.add("STREAMS").add(key).add("0"));
    if (streams.size() == 0) return 0;
    const Value entries = streams[0][1];
    for (std::size_t at = 0; at < entries.size(); ++at) {
      const Value fields = entries[at][1];
      awaited_->end(static_cast<std::uint64_t>(fields[1].number()), ending_for(fields[3].number()), fields[5].text());
    }
    // XDEL would search the stream for each.
    if (entries.size() > 0) redis.call({"XTRIM", key, "MINID", id_after(entries[entries.size() - 1][0].text())});
    return entries.size();
  }

  const remote::RedisProducerOptions options_;
  Runtime& runtime_;
  const std::shared_ptr<AwaitedJobs> awaited_ = std::make_shared<AwaitedJobs>();
  std::atomic<bool> is_stopping_{false};
  TimePoint next_audit_;
  bool lost_any_ = false;
  std::thread timekeeper_;
  std::thread listener_;
};

}  // namespace
}  // namespace anear::detail::redis

namespace anear::remote {

class RedisProducer::State : public detail::redis::Producer {
  using Producer::Producer;
};

RedisProducer::RedisProducer(Runtime& runtime, RedisQueue queue, const RedisProducerOptions& options)
    : state_(std::make_unique<State>(runtime, std::move(queue), detail::redis::validated(options))) {}

RedisProducer::~RedisProducer() {
  if (state_->link.is_of_parent_process()) std::ignore = state_.release();  // its threads are not here
}

Result<Future<std::string>> RedisProducer::submit(std::string_view handler, std::string_view payload,
                                                  const JobOptions& options) {
  detail::validate_job(handler, options);
  if (payload.size() > max_payload) return Errc::too_large;
  return state_->submit(handler, payload, options);
}

std::string RedisProducer::last_error() const { return state_->link.last_error(); }

}  // namespace anear::remote
