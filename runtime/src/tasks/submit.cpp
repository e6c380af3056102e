// The way in: a task is placed, judged, and given a credit and a slot.
#include "core/core.hpp"
#include "core/validate.hpp"
#include "deferred/deferred.hpp"
#include "tasks/destination.hpp"
#include "tasks/ending.hpp"
#include "tasks/firing.hpp"
#include "tasks/prospects.hpp"
#include "tasks/stopping.hpp"
#include "telemetry/notes.hpp"
#include "workers/spin.hpp"

#include <algorithm>

namespace anear::detail {
namespace {

constexpr Nanos longest_pause = std::chrono::microseconds(200);
/// Of tasks this short, one in `tiny_sample` stands for all in the backlog, which spares the rest two atomic writes.
constexpr float tiny_cost_ns = 1000;
constexpr std::uint64_t tiny_sample = 16;

CostTable::Kind kind_of(const TaskType& type, std::string_view name) noexcept {
  if (name.empty() && !type.predicts_cost) return 0;
  const std::uint64_t identity =
      name.empty() ? reinterpret_cast<std::uintptr_t>(&type) : std::hash<std::string_view>{}(name);
  constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
  return std::max(static_cast<CostTable::Kind>(identity * golden_ratio >> 32), CostTable::Kind{1});
}

void refund(Core& core, Node& home, bool from_reserve) noexcept {
  core.room.give_back(home.account, from_reserve);
  home.withdrawn.fetch_add(1, seq_cst);  // precedes the notification, and pairs with `Core::unsettled`
  core.progress.notify();
}

/// Frees what `make_record` made, or as much of it as there is.
void unmake(TaskRecord& task) noexcept {
  if (const Member* member = member_of(task); member != nullptr && member->turn != nullptr) free_slot(member->turn);
  free_task(task);
}

/// One call of `submit`, up to the moment when its callable is stored.
class Submission {
 public:
  Submission(Core& core, const TaskType& type, const TaskOptions& options, const Firing* firing = nullptr)
      : Submission(core, type, options, firing, core.current_worker(), {core, options, core.current_worker()}) {}

  /// What is rare goes on in a copy, so that this object can stay in registers.
  Admitted admit() {
    if (closed()) return refuse(Errc::shutting_down);
    if (needs_extras()) return Submission(*this).admit_with_extras();
    if (needs_terms()) return admit_on_terms(core_, type_, options_, worker_, place_);
    return admit_with_credit();
  }

 private:
  Submission(Core& core, const TaskType& type, const TaskOptions& options, const Firing* firing, Worker* worker,
             Destination place)
      : core_(core),
        type_(type),
        options_(options),
        firing_(firing),
        worker_(worker),
        place_(place),
        home_(firing != nullptr && !place_.home->blocking ? firing->home : *place_.home),
        priority_(options.priority) {}

  [[gnu::noinline, gnu::flatten]] static Admitted admit_on_terms(Core& core, const TaskType& type,
                                                                 const TaskOptions& options, Worker* worker,
                                                                 Destination place) {
    validate(options);
    Submission self(core, type, options, nullptr, worker, place);
    if (self.is_plainly_unreachable()) return self.refuse(Errc::deadline_unreachable);
    self.draw_up_terms();
    const Errc hopeless = self.judge(self.submitted_);
    return hopeless != no_reason ? self.refuse(hopeless) : self.admit_with_credit();
  }

  Admitted admit_with_credit() {
    if (take_credit() != no_reason || closed() || needs_stamp()) [[unlikely]] {
      return Submission(*this).finish_admission();
    }
    return {&make_unstamped_record(), {}};
  }

  /// After `take_credit`.
  [[gnu::noinline, gnu::flatten]] Admitted finish_admission() {
    if (const Errc refusal = confirm_credit(); refusal != no_reason) return refuse(refusal);
    return {&make_record(), {}};
  }

  [[nodiscard]] bool closed() const { return core_.refuses(worker_); }
  [[nodiscard]] Standing standing() const { return firing_ != nullptr ? firing_->standing : Standing::newcomer; }
  [[nodiscard]] bool group_closed() const { return group_ != nullptr && group_->is_closed(); }
  [[nodiscard]] bool is_costed(Key key) const { return level_of(key) < core_.costed_levels.load(relaxed); }
  [[nodiscard]] bool has_timeout() const { return options_.timeout.nanoseconds() != Nanos::max(); }
  [[nodiscard]] TimePoint timeout_at() const {
    return firing_ != nullptr ? firing_->timeout_at : later(submitted_, options_.timeout.nanoseconds());
  }
  [[nodiscard]] bool may_be_promoted() const {
    return core_.layout.promotes() && (priority_ != Priority::critical || core_.options.order == Order::deadline);
  }
  [[nodiscard]] bool drops_on_miss() const { return demand_.deadline != never && options_.on_miss == OnMiss::drop; }

  [[nodiscard]] bool needs_terms() const {
    return options_.deadline || priority_ != Priority::normal || options_.cost || !options_.name.empty() ||
           place_.placed() || is_costed(plain_key);
  }

  [[nodiscard]] bool needs_extras() const {
    return has_timeout() || options_.group || type_.listens() || may_be_promoted() || firing_ != nullptr ||
           wants_retry(options_);
  }

  [[gnu::noinline]] Admitted admit_with_extras() {
    if (firing_ == nullptr && wants_retry(options_)) return detail::admit(core_, type_, options_, Schedule());
    validate(options_);
    if (options_.timeout.nanoseconds().count() <= 0) return refuse(Errc::timed_out);
    if (type_.is_coroutine && !take_coroutine_credit()) return refuse(Errc::too_many_suspended);
    const auto give_back = [this](Credits* room) { room->give_back(home_.account); };
    std::unique_ptr<Credits, decltype(give_back)> credit(type_.is_coroutine ? &core_.coroutine_room : nullptr,
                                                         give_back);
    submitted_ = core_.now();
    if (const Errc refusal = options_.group ? enter_group() : no_reason; refusal != no_reason) return refuse(refusal);
    const auto leave = [this](GroupState* group) { group->withdraw(pass_); };
    std::unique_ptr<GroupState, decltype(leave)> unless_queued(group_, leave);

    if (group_ != nullptr) priority_ = std::max(priority_, group_->options().max_priority);
    draw_up_terms();
    if (firing_ != nullptr && firing_->period.count() > 0 && core_.options.order == Order::rate_monotonic) {
      key_ = make_key(Order::rate_monotonic, priority_, {}, TimePoint(firing_->period));
    }
    if (group_ != nullptr) open_lanes();
    if (const Errc refusal = win_credit(); refusal != no_reason) return refuse(refusal);
    TaskRecord& task = make_record();
    undo_on_throw(&task, [&] { add_extras(task); });
    std::ignore = unless_queued.release();
    std::ignore = credit.release();
    return {&task, {}};
  }

  bool take_coroutine_credit() {
    if (options_.blocking) reject_blocking_coroutine();
    core_.expect_coroutines();
    return core_.coroutine_room.take(home_.account, false) != Credits::no_ticket;
  }

  /// Returns why it cannot, or sets the group.
  Errc enter_group() {
    const Groups::Named named = core_.groups.find(options_.group);
    if (named.state == nullptr) return Errc::group_closed;
    const auto try_enter = [&] { return named.state->admit(named.generation, standing(), pass_); };
    const auto wait = [&](WaitLimit limit) {
      return wait_until([&] { return named.state->has_answer(named.generation); }, named.state->changed, limit);
    };
    const Errc refusal = retry_while_full(try_enter, wait);
    if (refusal == no_reason) group_ = named.state;
    return refusal;
  }

  /// Also the one that a promotion leads to, so that the supervisor need not allocate it.
  void open_lanes() {
    const GroupOptions& rules = group_->options();
    lane_ = &group_->lane(home_, rank_of(key_), rules.shares.has_value());
    if (may_be_promoted()) group_->lane(home_, rank_of(promoted_key(rules.max_priority)), rules.shares.has_value());
  }

  /// Under lasting overload most tasks are refused, and reading the precise clock would be a third of what that costs.
  /// A deadline that counts from the submission can be judged without it, and a coarse time errs towards acceptance.
  bool is_plainly_unreachable() {
    const TimePoint relative = options_.deadline.resolve({});
    if (!options_.deadline || !home_.backlog.any_standing() || core_.options.clock || options_.cost ||
        options_.on_miss != OnMiss::drop || relative <= TimePoint()) {
      return false;
    }
    const TimePoint now = core_.rough_now();
    Demand demand{.deadline = options_.deadline.resolve(now), .cost = {}};
    if (demand.deadline == relative) return false;
    if (const CostTable::Kind kind = kind_of(type_, options_.name); kind != 0)
      demand.cost = home_.costs.estimate(kind, now);
    const Key key = make_key(core_.options.order, priority_, now, demand.deadline);
    const std::size_t level = level_of(key);
    Prospects prospects(core_, home_, nullptr, key, place_.bound(), 0);
    return home_.backlog.has_stood(level, standing_limit, now) &&
           !prospects.level_clears_within(wait_budget(demand, now)) && !prospects.has_idle_worker();
  }

  void draw_up_terms() {
    has_terms_ = true;
    const Key best_key =
        may_be_promoted() ? first_key_of(promoted_rank) : make_key(core_.options.order, priority_, {}, never);
    const bool learns = !options_.cost && (options_.deadline || !options_.name.empty() || is_costed(best_key));
    const bool needs_time = options_.deadline || learns;
    if (submitted_ == never) submitted_ = needs_time ? core_.quick_now(options_.deadline.resolve({})) : TimePoint();
    demand_.deadline = options_.deadline.resolve(submitted_);
    key_ = make_key(core_.options.order, priority_, submitted_, demand_.deadline);
    if (learns) kind_ = kind_of(firing_ != nullptr ? firing_->type : type_, options_.name);
    if (kind_ != 0) demand_.cost = home_.costs.estimate(kind_, submitted_);
    if (options_.cost) {
      demand_.cost.mean = demand_.cost.tail = static_cast<float>(options_.cost->nanoseconds().count());
      demand_.declared = true;
    }
  }

  Errc judge(TimePoint now) {
    if (!drops_on_miss()) return no_reason;
    // From now on, count the cost of whatever can stand ahead of a task like this one.
    const std::size_t levels = level_of(key_) + 1;
    for (std::size_t seen = core_.costed_levels.load(relaxed); seen < levels;) {
      core_.costed_levels.compare_exchange_weak(seen, levels, relaxed);
    }
    return reason_to_refuse(demand_, now, Prospects(core_, home_, lane_, key_, place_.bound(), credit_ ? 1 : 0));
  }

  /// Returns why there is none, or sets the credit.
  Errc win_credit() {
    if (const Errc hopeless = judge(submitted_); hopeless != no_reason) return hopeless;
    take_credit();
    return confirm_credit();
  }

  /// After `take_credit`: waits for one if that found none, and gives it back to a shutdown.
  Errc confirm_credit() {
    if (!credit_) [[unlikely]] {
      if (const Errc refusal = wait_for_credit(); refusal != no_reason) return refusal;
    }
    // Shutdown sees the credit, or this sees the shutdown.
    if (closed()) [[unlikely]] {
      refund(core_, home_, credit_.from_reserve);
      return Errc::shutting_down;
    }
    return no_reason;
  }

  Errc take_credit() {
    credit_ = core_.room.take(home_.account, priority_);
    if (credit_.from_reserve && credit_) [[unlikely]] {
      home_.outside.reserve_credits.fetch_add(1, relaxed);
    }
    return credit_ ? no_reason : Errc::queue_full;
  }

  [[gnu::noinline]] Errc wait_for_credit() {
    if (priority_ == Priority::low && core_.options.shed_depth != core_.options.queue_depth) return Errc::shed;
    if (!may_wait()) return Errc::queue_full;
    const Errc refusal =
        retry_while_full([this] { return take_credit(); }, [this](auto limit) { return wait_for_room(limit); });
    if (refusal != no_reason) return refusal;
    const Errc hopeless = judge(core_.now());
    if (hopeless != no_reason) refund(core_, home_, credit_.from_reserve);
    return hopeless;
  }

  [[nodiscard]] bool may_wait() const { return worker_ == nullptr && options_.wait_for_room.nanoseconds().count() > 0; }

  /// Repeats `attempt` while it gives `queue_full`, for as long as the task's options allow.
  Errc retry_while_full(auto attempt, auto wait) {
    Errc refusal = attempt();
    if (refusal != Errc::queue_full || !may_wait()) return refusal;
    const TimePoint now = core_.now();
    const TimePoint deadline =
        options_.on_miss == OnMiss::drop ? options_.deadline.resolve(std::min(submitted_, now)) : never;
    const auto until = [now](TimePoint time) { return time != never ? limit_after(between(now, time)) : no_limit; };
    if (!patience_ends_) patience_ends_ = std::min(limit_after(options_.wait_for_room), until(timeout_at()));
    const WaitLimit limit = std::min(*patience_ends_, until(deadline));
    for (; refusal == Errc::queue_full; refusal = attempt()) {
      const Waited waited = has_passed(limit) ? Waited::timed_out : wait(limit);
      if (closed()) return Errc::shutting_down;
      if (group_closed()) return Errc::group_closed;
      if (waited == Waited::would_deadlock) return Errc::would_deadlock;
      if (waited == Waited::timed_out) return limit < *patience_ends_ ? Errc::deadline_expired : Errc::timed_out;
    }
    return refusal;
  }

  Waited wait_until(auto has_room, Signal& signal, WaitLimit limit) {
    const auto over = [&] { return has_room() || closed() || group_closed(); };
    if (core_.caller_driven()) return core_.caller.drive_until(over, limit);
    return over() || signal.wait_until(over, limit) ? Waited::ended : Waited::timed_out;
  }

  Waited wait_for_room(WaitLimit limit) {
    // Trading single credits with the workers would slow them down, so let a small part of the queue drain first.
    const Nanos pause = std::min(static_cast<std::int64_t>(core_.options.queue_depth) * Nanos(4), longest_pause);
    if (!core_.caller_driven() && pause >= long_spin) {
      std::this_thread::sleep_until(std::min(limit, limit_after(pause)));
    } else if (!core_.caller_driven()) {
      for (Spin spin(pause); spin.again();) {
      }
    }
    return wait_until([this] { return core_.room.has_credit_for(priority_); }, core_.room.changed(), limit);
  }

  Admitted refuse(Errc reason) {
    if (standing() != Standing::newcomer) return {nullptr, reason};
    const bool lacked_room = reason == Errc::queue_full || reason == Errc::shed || reason == Errc::deadline_unreachable;
    note_refusal(core_, home_,
                 {.reason = reason,
                  .priority = std::min(options_.priority, Priority::low),  // it may not have been validated
                  .name = options_.name,
                  .label = core_.groups.label_of(options_.group),
                  .is_overload = lacked_room && (group_ != nullptr || !options_.group)});
    return {nullptr, reason};
  }

  [[nodiscard]] Sampler& sampler() const { return home_.outside.times[options_.priority].sampler; }

  /// A sample needs the time of its submission, and so does each task if there is a logger.
  [[nodiscard]] bool needs_stamp() const { return sampler().pick(credit_.ticket) != 0 || core_.reporter.logs(); }

  [[gnu::noinline]] void stamp() {
    has_terms_ = true;
    sample_ = sampler().pick(credit_.ticket);
    if (submitted_ == never || submitted_ == TimePoint()) submitted_ = core_.now();
    if (sample_ != 0) sampler().note(submitted_);
  }

  void* allocate() { return allocate_slot(home_, worker_, has_terms_ || type_.has_future); }

  void undo_on_throw(TaskRecord* task, auto step) {
    try {
      step();
    } catch (...) {
      if (task != nullptr) unmake(*task);
      refund(core_, home_, credit_.from_reserve);
      throw;
    }
  }

  TaskRecord& make_record() {
    if (needs_stamp()) [[unlikely]] {
      stamp();
    }
    return make_unstamped_record();
  }

  TaskRecord& make_unstamped_record() {
    TaskRecord* task = nullptr;
    undo_on_throw(nullptr, [&] { task = ::new (allocate()) TaskRecord; });
    task->type = &type_;
    task->placement = place_.placement;
    if (type_.has_future) {
      task->id = core_.id_for(credit_.ticket, home_, credit_.from_reserve);
      task->observers = nullptr;
    }
    if (has_terms_) write_terms(*task);
    return *task;
  }

  void write_terms(TaskRecord& task) {
    const bool tiny = !demand_.declared && demand_.cost.mean < tiny_cost_ns;
    const float sampled = credit_.ticket % tiny_sample == 0 ? float{tiny_sample} : 0.0F;
    const float weight = tiny ? sampled : 1.0F;
    task.form = Form::terms;
    task.terms = TaskRecord::Terms{.key = key_,
                                   .submitted = submitted_.time_since_epoch().count(),
                                   .deadline = demand_.deadline.time_since_epoch().count(),
                                   .name = nullptr,
                                   .mean_cost = weight * demand_.cost.mean,
                                   .tail_cost = demand_.cost.tail,
                                   .kind = kind_,
                                   .node = static_cast<std::uint16_t>(place_.node),
                                   .drops_on_miss = drops_on_miss(),
                                   .cost_declared = demand_.declared,
                                   .from_reserve = credit_.from_reserve,
                                   .priority = options_.priority,
                                   .sample = sample_};
    if (options_.name.empty()) return;
    undo_on_throw(&task, [&] { task.terms.name = static_cast<char*>(allocate()); });
    task.terms.name[0] = static_cast<char>(options_.name.size());
    std::ranges::copy(options_.name, task.terms.name + 1);
  }

  void add_extras(TaskRecord& task) {
    Extras& extras = *::new (allocate()) Extras(task);
    extras.name = task.terms.name;
    task.terms.extras = &extras;
    task.form = Form::extras;
    if (!type_.has_future) task.completion.leave_early();
    extras.timeout_at = timeout_at();
    if (may_be_promoted()) extras.promote_at = later(submitted_, core_.options.promote_after.nanoseconds());
    if (type_.takes_token) extras.stop = std::stop_source();
    if (type_.is_coroutine) extras.coroutine = ::new (allocate()) CoroutineState(task, drops_on_miss());
    if (type_.listens() && drops_on_miss()) extras.stop_at = demand_.deadline;
    extras.watched = type_.listens() || extras.first_alarm() != never;
    if (group_ == nullptr) return;

    Member& member = *(extras.member = ::new (allocate()) Member(task, *group_, *lane_));
    member.turn = &make_stand_in(allocate(), Form::turn);
    member.cost = task.terms.mean_cost;
    member.pass = pass_;
    member.label = group_->label();
    member.ceiling = group_->options().max_priority;
    member.max_running =
        static_cast<std::uint32_t>(std::min<std::size_t>(group_->options().max_running.value_or(0), UINT32_MAX));
    if (member.max_running != 0) task.terms.mean_cost = 0;  // what is held back is in nobody else's way
  }

  Core& core_;
  const TaskType& type_;
  const TaskOptions& options_;
  const Firing* const firing_;
  Worker* const worker_;
  const Destination place_;
  Node& home_;
  Priority priority_;
  bool has_terms_ = false;
  TimePoint submitted_ = never;
  Demand demand_;
  Key key_ = plain_key;
  CostTable::Kind kind_ = 0;
  Sample sample_ = 0;
  Room::Credit credit_;
  GroupState* group_ = nullptr;
  Lane* lane_ = nullptr;
  Breaker::Pass pass_ = Breaker::no_pass;
  std::optional<WaitLimit> patience_ends_;
};

}  // namespace

[[gnu::flatten]] Admitted admit(Core& core, const TaskType& type, const TaskOptions& options) {
  if (core.fork.in_child()) [[unlikely]] {
    return {nullptr, Errc::forked};
  }
  return Submission(core, type, options).admit();
}

Admitted admit_attempt(Core& core, const TaskType& type, const TaskOptions& options, const Firing& firing) {
  return Submission(core, type, options, &firing).admit();
}

void withdraw(Core& core, TaskRecord& task) noexcept {
  if (task.form == Form::deferred) {
    withdraw_deferred(core, task);
    return;
  }
  Node& home = core.home_of(task);
  const bool from_reserve = task.from_reserve();
  if (const Member* member = member_of(task)) member->group.withdraw(member->pass);
  if (task.type->is_coroutine) core.coroutine_room.give_back(home.account);
  unmake(task);
  refund(core, home, from_reserve);
}

}  // namespace anear::detail
