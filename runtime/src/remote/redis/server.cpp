// One thread pulls jobs and submits them as tasks. Another sends their results, and renews their leases meanwhile.
#include "core/validate.hpp"
#include "remote/jobs.hpp"
#include "remote/redis/link.hpp"
#include "remote/redis/scripts.hpp"
#include "telemetry/lookout.hpp"

#include <anear/this_task.hpp>

#include <condition_variable>
#include <list>

namespace anear::detail::redis {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

constexpr std::size_t most_at_once = 256;
/// After the runtime has had no room.
constexpr Nanos breather = 10ms;

remote::RedisServerOptions validated(remote::RedisServerOptions options, const Runtime& runtime) {
  const std::size_t max_jobs = options.max_jobs.value_or(2 * std::max<std::size_t>(runtime.stats().workers, 1));
  if (max_jobs < 1 || max_jobs > 65'536)
    fail(Errc::invalid_option, "max_jobs is " + std::to_string(max_jobs) + ": use 1 to 65536");
  options.max_jobs = max_jobs;
  require_span("lease", options.lease, 100ms, 24h, "100 ms to 1 day");
  if (options.max_deliveries == 0) fail(Errc::invalid_option, "max_deliveries is 0: give more");
  require_span("result_ttl", options.result_ttl, 1ms, 366 * 24h, "1 ms to 1 year");
  return options;
}

struct HeldJob {
  explicit HeldJob(const Value& fields)
      : rank(fields[0].number()),
        entry(fields[1].text()),
        producer(fields[2].text()),
        number(fields[3].text()),
        handler(fields[4].text()),
        payload(fields[5].text()),
        delivery(fields[6].number()),
        deadline(fields[7].is_number()
                     ? later(now(), Duration(std::chrono::microseconds(fields[7].number())).nanoseconds())
                     : never) {}

  /// As `scripts::finish` takes it. Whatever kept it from running here, but for its deadline, gives it back.
  void add_outcome_to(Command& arguments) const {
    arguments.add(rank).add(entry).add(producer).add(number);
    if (!ending) {
      arguments.add(answer.has_failed ? static_cast<int>(Errc::task_failed) : 0).add(answer.bytes);
    } else if (is_returned()) {
      arguments.add("return").add(delivery - 1);
    } else {
      arguments.add(ending.value()).add(ending.message());
    }
  }

  [[nodiscard]] bool is_returned() const noexcept {
    return ending && ending != Errc::deadline_expired && ending != Errc::deadline_unreachable &&
           ending != Errc::task_failed;
  }

  std::int64_t rank;
  std::string entry;
  std::string producer;
  std::string number;
  std::string handler;
  std::string payload;
  std::int64_t delivery;
  TimePoint deadline;
  Answer answer{};
  std::error_code ending{};
};

class Server {
 public:
  Server(Runtime& runtime, remote::RedisQueue queue, remote::Handlers handlers,
         const remote::RedisServerOptions& options)
      : link(std::move(queue), std::min<Nanos>(options.lease.nanoseconds() / 4, 1s)),
        runtime_(runtime),
        handlers_(std::move(handlers)),
        options_(options) {
    sender_ = start_helper("anear-replies", [this] { send_until_done(); });
    try {
      puller_ = start_helper("anear-jobs", [this] { pull_until_stopped(); });
    } catch (...) {
      stop();
      throw;
    }
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() { stop(); }

  Link link;

 private:
  using Jobs = std::list<HeldJob>;

  void stop() noexcept {
    const auto set = [this](bool& flag) {
      const std::lock_guard lock(mutex_);
      flag = true;
      has_room_.notify_one();
      has_outcomes_.notify_one();
    };
    set(is_stopping_);
    if (puller_.joinable()) puller_.join();
    set(has_stopped_pulling_);
    sender_.join();
  }

  void pull_until_stopped() noexcept {
    while (const std::size_t room = await_room()) {
      if (!link.use([&](Connection& redis) { pull(redis, room); })) std::this_thread::sleep_until(link.retry_at());
    }
  }

  /// Zero when it is to stop.
  std::size_t await_room() noexcept {
    std::unique_lock lock(mutex_);
    while (!is_stopping_ && !draining_.stop_requested()) {
      const std::size_t unsent = ended_.size() + sending_count_;
      const std::size_t own = unsent <= max_jobs_ + most_at_once ? max_jobs_ - running_.size() : 0;
      const std::size_t room = now() >= rest_until_ ? std::min({own, count_room(runtime_), most_at_once}) : 0;
      if (room > 0) return room;
      has_room_.wait_until(lock, own > 0 ? now() + breather : never);
    }
    return 0;
  }

  /// As `scripts::pull` has it.
  int choose_review() {
    if (now() < next_review_) return 0;
    next_review_ = now() + std::min<Nanos>(lease_ / 4, 250ms);
    const std::lock_guard lock(mutex_);
    const std::int64_t most =
        running_.empty() ? 1 : std::ranges::max_element(running_, {}, &HeldJob::delivery)->delivery;
    if (most == 1) return 3;
    return std::cmp_less(most, options_.max_deliveries) ? 2 : 1;
  }

  void pull(Connection& redis, std::size_t room) {
    Command arguments;
    arguments.add(name_).add(room).add(choose_review());
    const Reply pulled = redis.run(
        scripts::pull, arguments.add(options_.max_deliveries).add(count_in<milliseconds>(options_.result_ttl)));
    for (std::size_t at = 0; at < pulled[0].size(); ++at) start(pulled[0][at]);
    if (pulled[1].size() == 0) return;
    // This only looks, where a read of the group could take a job from each stream, and so more than there is room for.
    Command wait{"XREAD", "COUNT", "1", "BLOCK", std::to_string(block_for.count()), "STREAMS"};
    for (std::size_t rank = 0; rank < pulled[1].size(); ++rank) wait.add(link.prefix + "jobs:" + std::to_string(rank));
    for (std::size_t rank = 0; rank < pulled[1].size(); ++rank) wait.add(pulled[1][rank].text());
    redis.call(wait);
  }

  void start(const Value& fields) {
    Jobs fresh;
    const auto job = fresh.emplace(fresh.end(), fields);
    if (job->delivery > 1) next_review_ = {};  // there may be more
    const TaskOptions options{.priority = static_cast<Priority>(job->rank & 3),
                              .deadline = job->deadline,
                              .name = std::string_view(job->handler).substr(0, slot_size - 1),
                              .blocking = options_.blocking};
    {
      const std::lock_guard lock(mutex_);
      running_.splice(running_.end(), fresh);
    }
    std::optional<Result<Future<void>>> task;
    try {
      task = runtime_.submit([this, job] { answer(*job); }, options);
      if (*task) (*task)->on_done([this, job](std::error_code code) { end(job, code); });
      if (!*task) end(job, task->error());
    } catch (const std::bad_alloc&) {
      end(job, task && *task ? (*task)->result().error() : Errc::queue_full);
    }
  }

  /// A `Stopped` that the runtime did not ask for is the handler's own failure, and would be so on any server.
  void answer(HeldJob& job) const try {
    job.answer = answer_job(handlers_, job.handler, job.payload);
  } catch (const Stopped& stopped) {
    if (this_task::stop_requested()) throw;
    job.answer = {true, stopped.what()};
  }

  void end(Jobs::iterator job, std::error_code code) noexcept {
    job->ending = code;
    job->payload = std::string();
    const std::lock_guard lock(mutex_);
    if (job->is_returned()) rest_until_ = now() + breather;
    ended_.splice(ended_.end(), running_, job);
    has_room_.notify_one();
    has_outcomes_.notify_one();
  }

  void send_until_done() noexcept {
    Jobs sending;
    TimePoint renew_at = now();
    for (std::unique_lock lock(mutex_);; lock.lock()) {
      const auto is_over = [this] { return has_stopped_pulling_ && running_.empty(); };
      sending_count_ = sending.size();
      has_room_.notify_one();
      has_outcomes_.wait_until(lock, renew_at, [&] { return !ended_.empty() || !sending.empty() || is_over(); });
      sending.splice(sending.end(), ended_);
      sending_count_ = sending.size();
      const bool is_last = is_over();
      lock.unlock();
      const bool has_sent = link.use([&](Connection& redis) {
        if (now() >= renew_at) {
          renew(redis);
          renew_at = now() + lease_ / 4;
        }
        while (!sending.empty()) finish(redis, sending);
      });
      // What it cannot send, another server will run again.
      if (is_last && (sending.empty() || link.downtime() >= link.queue.io_timeout.nanoseconds())) return;
      if (!has_sent) std::this_thread::sleep_until(link.retry_at());
    }
  }

  void renew(Connection& redis) {
    Command arguments{name_};
    {
      const std::lock_guard lock(mutex_);
      for (const HeldJob& job : running_) arguments.add(job.rank).add(job.entry);
    }
    redis.run(scripts::renew, arguments);
  }

  /// Sends some, and drops those.
  void finish(Connection& redis, Jobs& sending) {
    Command arguments{name_};
    arguments.add(count_in<milliseconds>(options_.result_ttl));
    auto next = sending.begin();
    for (std::size_t count = 0, bytes = 0; next != sending.end() && count < most_at_once && bytes < remote::max_payload;
         ++count, ++next) {
      next->add_outcome_to(arguments);
      bytes += next->answer.bytes.size();
    }
    redis.run(scripts::finish, arguments);
    sending.erase(sending.begin(), next);
  }

  Runtime& runtime_;
  const remote::Handlers handlers_;
  const remote::RedisServerOptions options_;
  const std::size_t max_jobs_ = options_.max_jobs.value_or(1);
  const Nanos lease_ = options_.lease.nanoseconds();
  const std::string name_ = link.identity + ":" + std::to_string(count_in<milliseconds>(lease_));
  const std::stop_token draining_ = runtime_.draining();
  TimePoint next_review_;

  std::mutex mutex_;
  std::condition_variable has_room_;
  std::condition_variable has_outcomes_;
  Jobs running_;
  Jobs ended_;
  std::size_t sending_count_ = 0;
  TimePoint rest_until_;
  bool is_stopping_ = false;
  bool has_stopped_pulling_ = false;

  std::thread sender_;
  std::thread puller_;
};

}  // namespace
}  // namespace anear::detail::redis

namespace anear::remote {

class RedisServer::State : public detail::redis::Server {
  using Server::Server;
};

RedisServer::RedisServer(Runtime& runtime, RedisQueue queue, Handlers handlers, const RedisServerOptions& options) {
  detail::validate_handlers(handlers);
  state_ = std::make_unique<State>(runtime, std::move(queue), std::move(handlers),
                                   detail::redis::validated(options, runtime));
}

RedisServer::~RedisServer() {
  if (state_->link.is_of_parent_process()) std::ignore = state_.release();  // its threads are not here
}

std::string RedisServer::last_error() const { return state_->link.last_error(); }

}  // namespace anear::remote
