// The way in: a task is placed, judged, given a credit and a slot, and queued.
#include "core/core.hpp"
#include "tasks/ending.hpp"
#include "workers/spin.hpp"

#include <algorithm>

namespace anear::detail {

/// A `Place`, with an address turned into its node.
struct PlaceAccess {
  PlaceAccess(const Place& place, const Core& core) noexcept {
    if (place.kind_ == Place::Kind::submitter) return;
    const std::optional<unsigned> named =
        place.kind_ == Place::Kind::near ? node_near(place.address_, core) : place.node_;
    if (!named) return;
    placement = place.kind_ == Place::Kind::only ? Placement::bound : Placement::preferred;
    node = *named;
  }

  [[gnu::noinline]] static std::optional<unsigned> node_near(const void* address, const Core& core) noexcept {
    if (core.layout.topology().nodes().size() == 1) return std::nullopt;
    const std::optional<unsigned> holder = core.memory.space()->node_of(address);
    return holder && core.layout.find_queue(*holder) ? holder : std::nullopt;
  }

  Placement placement = Placement::anywhere;
  unsigned node = 0;
};

namespace {

constexpr std::size_t longest_name = slot_size - 1;
constexpr Nanos longest_pause = std::chrono::microseconds(200);
/// Of tasks this short, one in `tiny_sample` stands for all in the backlog, which spares the rest two atomic writes.
constexpr float tiny_cost_ns = 1000;
constexpr std::uint64_t tiny_sample = 16;

/// The answers to admission's questions, for one task.
class Prospects {
 public:
  Prospects(Core& core, Node& home, Key key, bool bound, std::uint64_t own_credits)
      : core_(core), home_(home), key_(key), bound_(bound), own_credits_(own_credits) {}

  bool level_clears_within(float budget) {
    const std::size_t level = level_of(key_);
    const float work = budget * workers_of(home_);
    if (home_.backlog.upper_bound(level) <= work || home_.backlog.up_to(level) <= work) return true;
    if (bound_ || home_.neighbours.empty()) return false;
    // Other nodes relieve this one when they run out of work of their own.
    float everywhere = 0;
    for (const auto& node : core_.nodes) everywhere += node->backlog.up_to(level);
    return everywhere <= budget * static_cast<float>(core_.workers.size());
  }

  [[nodiscard]] bool has_idle_worker() const {
    if (core_.paused()) return false;
    if (core_.caller_driven()) return core_.credits.in_use() == own_credits_ && !core_.caller.busy();
    const auto has_idle = [this](const Node* node) { return core_.sleepers.has_idle(node->index); };
    return has_idle(&home_) || (!bound_ && std::ranges::any_of(home_.neighbours, has_idle));
  }

  Nanos standing_for(TimePoint now) { return home_.backlog.standing_for(level_of(key_), now); }

  bool more_urgent_clears_within(float budget) {
    return home_.queue.work_ahead_is_within(key_, budget * workers_of(home_));
  }

 private:
  static float workers_of(const Node& node) { return static_cast<float>(node.workers.size()); }

  Core& core_;
  Node& home_;
  Key key_;
  bool bound_;
  std::uint64_t own_credits_;
};

CostTable::Kind kind_of(const TaskType& type, std::string_view name) noexcept {
  if (name.empty() && !type.predicts_cost) return 0;
  const std::uint64_t identity =
      name.empty() ? std::bit_cast<std::uintptr_t>(&type) : std::hash<std::string_view>{}(name);
  constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
  return std::max(static_cast<CostTable::Kind>(identity * golden_ratio >> 32), CostTable::Kind{1});
}

void validate(const TaskOptions& options) {
  if (options.priority > Priority::low) fail(Errc::invalid_option, "priority is out of range: use one of its names");
  if (options.cost && options.cost->nanoseconds().count() < 0) {
    fail(Errc::invalid_option, "cost is negative: give zero or more, or leave it out to have it learned");
  }
  if (options.name.size() > longest_name) {
    fail(Errc::invalid_option,
         "name has " + std::to_string(options.name.size()) + " bytes: shorten it to " + std::to_string(longest_name));
  }
}

void refund(Core& core, Node& home) noexcept {
  core.credits.give_back(home.index);
  home.withdrawn.fetch_add(1, seq_cst);  // precedes the notification, and pairs with `Core::idle`
  core.progress.notify();
}

/// One call of `submit`, up to the moment when its callable is stored.
class Submission {
 public:
  Submission(Core& core, const TaskType& type, const TaskOptions& options)
      : core_(core),
        type_(type),
        options_(options),
        worker_(core.current_worker()),
        place_(options.place, core),
        home_(choose_home()) {}

  Admitted admit() {
    if (closed()) return refuse(Errc::shutting_down);
    if (needs_terms()) {
      draw_up_terms();
      if (const Errc hopeless = judge(submitted_); hopeless != no_reason) return refuse(hopeless);
    }
    if (!take_credit()) [[unlikely]] {
      if (const Errc refusal = wait_for_credit(); refusal != no_reason) return refuse(refusal);
    }
    // Shutdown sees the credit, or this sees the shutdown.
    if (closed()) [[unlikely]] {
      refund(core_, home_);
      return refuse(Errc::shutting_down);
    }
    return {&make_record(), {}};
  }

 private:
  [[nodiscard]] Node& choose_home() const {
    if (placed()) {
      return *core_.nodes[core_.layout.queue_for_node(place_.node, bound())];
    }
    return worker_ != nullptr ? worker_->node : *core_.nodes[core_.layout.queue_for_this_thread()];
  }

  [[nodiscard]] bool placed() const { return place_.placement != Placement::anywhere; }
  [[nodiscard]] bool bound() const { return place_.placement == Placement::bound; }
  [[nodiscard]] bool sheddable() const { return options_.priority == Priority::low; }
  [[nodiscard]] bool closed() const { return core_.phase() > (worker_ != nullptr ? Phase::draining : Phase::open); }
  [[nodiscard]] bool is_costed(Key key) const { return level_of(key) < core_.costed_levels.load(relaxed); }

  [[nodiscard]] bool needs_terms() const {
    return options_.deadline || options_.priority != Priority::normal || options_.cost || !options_.name.empty() ||
           placed() || is_costed(plain_key);
  }

  void draw_up_terms() {
    validate(options_);
    has_terms_ = true;
    const Key untimed_key = make_key(core_.options.order, options_.priority, {}, never);
    const bool learns = !options_.cost && (options_.deadline || !options_.name.empty() || is_costed(untimed_key));
    if (options_.deadline || learns) submitted_ = core_.now();
    demand_.deadline = options_.deadline.resolve(submitted_);
    key_ = make_key(core_.options.order, options_.priority, submitted_, demand_.deadline);
    if (learns) kind_ = kind_of(type_, options_.name);
    if (kind_ != 0) demand_.cost = home_.costs.estimate(kind_, submitted_);
    if (options_.cost) {
      demand_.cost.mean = demand_.cost.tail = static_cast<float>(options_.cost->nanoseconds().count());
      demand_.declared = true;
    }
  }

  [[nodiscard]] bool drops_on_miss() const { return demand_.deadline != never && options_.on_miss == OnMiss::drop; }

  Errc judge(TimePoint now) {
    if (!drops_on_miss()) return no_reason;
    // From now on, count the cost of whatever can stand ahead of a task like this one.
    const std::size_t levels = level_of(key_) + 1;
    for (std::size_t seen = core_.costed_levels.load(relaxed); seen < levels;) {
      core_.costed_levels.compare_exchange_weak(seen, levels, relaxed);
    }
    return reason_to_refuse(demand_, now,
                            Prospects(core_, home_, key_, bound(), ticket_ != Credits::no_ticket ? 1 : 0));
  }

  bool take_credit() {
    ticket_ = core_.credits.take(home_.index, sheddable());
    return ticket_ != Credits::no_ticket;
  }

  /// Returns why there is none, or sets the ticket.
  [[gnu::noinline]] Errc wait_for_credit() {
    if (sheddable() && core_.options.shed_depth != core_.options.queue_depth) return Errc::shed;
    const Nanos patience = options_.wait_for_room.nanoseconds();
    if (worker_ != nullptr || patience.count() <= 0) return Errc::queue_full;
    const Nanos to_deadline = drops_on_miss() ? between(core_.now(), demand_.deadline) : Nanos::max();
    const WaitLimit limit = limit_after(std::min(patience, to_deadline));
    while (!take_credit()) {
      const Waited waited = wait_for_room(limit);
      if (closed()) return Errc::shutting_down;
      if (waited == Waited::would_deadlock) return Errc::would_deadlock;
      if (waited == Waited::timed_out) return to_deadline < patience ? Errc::deadline_expired : Errc::timed_out;
    }
    const Errc hopeless = judge(core_.now());
    if (hopeless != no_reason) refund(core_, home_);
    return hopeless;
  }

  Waited wait_for_room(WaitLimit limit) {
    const auto over = [this] { return core_.credits.has_room() || closed(); };
    if (has_passed(limit)) return Waited::timed_out;
    if (core_.caller_driven()) return core_.caller.drive_until(over, limit);
    // Trading single credits with the workers would slow them down, so let a small part of the queue drain first.
    const Nanos pause = std::min(static_cast<std::int64_t>(core_.options.queue_depth) * Nanos(4), longest_pause);
    if (pause >= long_spin) {
      std::this_thread::sleep_until(std::min(limit, limit_after(pause)));
    } else {
      for (Spin spin(pause); spin.again();) {
      }
    }
    if (over()) return Waited::ended;
    return core_.credits.room().wait_until(over, limit) ? Waited::ended : Waited::timed_out;
  }

  Admitted refuse(Errc reason) {
    (reason == Errc::shed ? home_.shed : home_.rejected).fetch_add(1, relaxed);
    return {nullptr, reason};
  }

  void* allocate() {
    return worker_ != nullptr && &worker_->node == &home_ ? worker_->slots.allocate()
                                                          : home_.pool->allocate(has_terms_ || type_.has_future);
  }

  TaskRecord& make_record() {
    TaskRecord* task = nullptr;
    char* name = nullptr;
    try {
      task = ::new (allocate()) TaskRecord;
      if (!options_.name.empty()) {
        name = static_cast<char*>(allocate());
        name[0] = static_cast<char>(options_.name.size());
        std::ranges::copy(options_.name, name + 1);
      }
    } catch (...) {
      if (task != nullptr) free_slot(task);
      refund(core_, home_);
      throw;
    }
    task->type = &type_;
    task->placement = place_.placement;
    task->has_terms = has_terms_;
    if (has_terms_) {
      const bool tiny = !demand_.declared && demand_.cost.mean < tiny_cost_ns;
      const float sampled = ticket_ % tiny_sample == 0 ? float{tiny_sample} : 0.0F;
      const float weight = tiny ? sampled : 1.0F;
      task->terms = {.key = key_,
                     .submitted = submitted_.time_since_epoch().count(),
                     .deadline = demand_.deadline.time_since_epoch().count(),
                     .name = name,
                     .mean_cost = weight * demand_.cost.mean,
                     .tail_cost = demand_.cost.tail,
                     .kind = kind_,
                     .node = static_cast<std::uint16_t>(place_.node),
                     .drops_on_miss = drops_on_miss(),
                     .cost_declared = demand_.declared};
    }
    if (type_.has_future) {
      task->id = ticket_ * core_.nodes.size() + home_.index;
      task->observers = nullptr;
    }
    return *task;
  }

  Core& core_;
  const TaskType& type_;
  const TaskOptions& options_;
  Worker* const worker_;
  const PlaceAccess place_;
  Node& home_;
  bool has_terms_ = false;
  TimePoint submitted_;
  Demand demand_;
  Key key_ = plain_key;
  CostTable::Kind kind_ = 0;
  Credits::Ticket ticket_ = Credits::no_ticket;
};

}  // namespace

[[gnu::flatten]] Admitted admit(Core& core, const TaskType& type, const TaskOptions& options) {
  return Submission(core, type, options).admit();
}

void withdraw(Core& core, TaskRecord& task) noexcept {
  Node& home = core.home_of(task);
  free_task(task);
  refund(core, home);
}

[[gnu::flatten]] void enqueue(Core& core, TaskRecord& task) noexcept {
  Node& home = core.home_of(task);
  if (task.has_terms) home.backlog.add(level_of(task.terms.key), task.terms.mean_cost);
  Worker* worker = core.current_worker();
  if (worker != nullptr && &worker->node == &home) {
    if (task.key() == plain_key && worker->keep(task)) return;
    worker->flood.reset();
  }
  core.push(home, task);
}

}  // namespace anear::detail
