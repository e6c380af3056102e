#include "workers/threads.hpp"

#include "core/core.hpp"
#include "telemetry/notes.hpp"
#include "workers/thread_setup.hpp"

namespace anear::detail {
namespace {

void note(Status& status, const Loss& loss) {
  if (loss.feature == "pinning") status.pinning = Pinning::none;
  if (std::ranges::count(status.losses, loss.feature, &Loss::feature) == 0) status.losses.push_back(loss);
}

void report_failed_start(Core& core, const Node& node) noexcept {
  const char* name = node.blocking ? "a new blocking thread" : "a new worker";
  core.reporter.report({.code = Errc::spawn_failed, .exception = std::current_exception(), .name = name});
}

void note_resize(const Worker& worker, LogEvent::Kind kind) noexcept {
  (kind == LogEvent::Kind::growth ? worker.node.outside.grown : worker.node.outside.retired).fetch_add(1, relaxed);
  if (worker.core.reporter.logs()) log_worker(worker, {.kind = kind});
}

}  // namespace

Threads::Threads(Core& core) : core_(core), blocking_workers_(core.layout.blocking_seats()) {
  while (seats_.size() < core.layout.most_threads()) seats_.push_back({*this});
}

Threads::~Threads() = default;

void Threads::start() {
  check_thread_names(core_);
  const Layout& layout = core_.layout;
  if (layout.topology().is_this_machine()) core_.start_status.pinning = layout.plan().pinning;
  {
    const AsynchronousSignalsBlocked inherited;
    for (std::size_t index = 0; index < layout.fixed_workers(); ++index) spawn(index);
    try {
      supervisor_ = std::thread([this] {
        const Insiders::Entry inside(core_.insiders);
        if (take_part_in_start([this] { return set_up_supervisor(core_); })) core_.supervisor.run();
      });
    } catch (const std::system_error& error) {
      fail(Errc::spawn_failed, "the supervisor (" + error.code().message() + "): raise the limit on threads");
    }
  }
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return set_up_ == layout.fixed_workers() + 1; });
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

/// False if the set-up threw, which `start` then does too.
template <typename SetUp>
bool Threads::take_part_in_start(SetUp set_up) noexcept {
  bool ready = false;
  try {
    const std::vector<Loss> losses = set_up();
    ready = true;
    const std::lock_guard lock(mutex_);
    for (const Loss& loss : losses) note(core_.start_status, loss);
  } catch (...) {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
  }
  const std::lock_guard lock(mutex_);
  ++set_up_;
  changed_.notify_one();
  return ready;
}

bool Threads::set_up_late(const Worker& worker) noexcept try {
  for (const Loss& loss : set_up_worker(worker)) core_.note_loss(loss);
  return true;
} catch (...) {
  report_failed_start(core_, worker.node);
  return false;
}

Worker& Threads::worker_in(std::size_t seat) {
  if (seat < core_.workers.size()) return *core_.workers[seat];
  std::unique_ptr<Worker>& worker = blocking_workers_[seat - core_.workers.size()];
  if (!worker) {
    worker = std::make_unique<Worker>(core_, *core_.nodes.back(), seat, true);  // no thief will ever need the fence
    blocking_built_.fetch_add(1,
                              seq_cst);  // pairs with `blocking_workers`. The lowest free seat is always filled first
  }
  return *worker;
}

void Threads::spawn(std::size_t index) {
  const auto entry = [](void* argument) -> void* {
    auto& self = *static_cast<Seat*>(argument);
    self.pool.run(self);
    return nullptr;
  };
  Seat& seat = seats_[index];
  seat.worker = &worker_in(index);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  int error = place_stack(*seat.worker, seat.stack, attributes);
  if (error == 0) error = pthread_create(&seat.handle, &attributes, entry, &seat);
  seat.joinable = error == 0;
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    seat.stack = {};
    fail(Errc::spawn_failed, "worker " + std::to_string(index) + " (" + std::generic_category().message(error) +
                                 "): lower workers or threads.stack_size, or raise the limit on threads");
  }
}

void Threads::run(Seat& seat) noexcept {
  Worker& worker = *seat.worker;
  const Insiders::Entry inside(core_.insiders);
  const bool fixed = worker.index < core_.layout.fixed_workers();
  const bool ready = fixed ? take_part_in_start([&] { return set_up_worker(worker); }) : set_up_late(worker);
  if (ready && !fixed) count_in(worker.node);
  if (ready && !fixed) worker.node.starting.fetch_sub(1, seq_cst);  // follows the searching, and pairs with `Growth`
  const bool is_extra = ready && !fixed && !worker.node.blocking;
  if (is_extra) note_resize(worker, LogEvent::Kind::growth);
  if (ready) worker.serve();
  if (ready && !fixed) count_out(worker);
  if (is_extra && core_.phase() != Phase::stopped) note_resize(worker, LogEvent::Kind::retirement);
  try {
    if (ready && core_.options.threads.on_stop) core_.options.threads.on_stop(worker.index);
  } catch (...) {
    core_.reporter.report_thrown("on_stop");
  }
  if (fixed) return;
  {
    const std::lock_guard lock(mutex_);
    seat.failed = !ready;
    seat.next_departed = std::exchange(departed_, &seat);
  }
  core_.supervisor.ring();
}

void Threads::count_in(Node& node) noexcept {
  node.threads.fetch_add(1, seq_cst);  // precedes the searching, and pairs with `Supervisor::all_idle`
  if (!node.blocking) core_.present_workers.fetch_add(1, relaxed);
  core_.sleepers.start_searching(node.index);
}

void Threads::count_out(const Worker& worker) noexcept {
  Node& node = worker.node;
  core_.sleepers.stop_searching(node.index, [&](std::size_t where) { return worker.survey_with_watch(where); });
  hand_watch_to_supervisor(core_, node);
  node.threads.fetch_sub(1, seq_cst);  // as above
  if (!node.blocking) core_.present_workers.fetch_sub(1, relaxed);
}

std::optional<std::size_t> Threads::free_seat(const Node& node) const noexcept {
  for (const Worker* worker : node.workers) {
    if (worker->index >= core_.layout.fixed_workers() && !seats_[worker->index].joinable) return worker->index;
  }
  for (std::size_t index = core_.workers.size(); node.blocking && index < seats_.size(); ++index) {
    if (!seats_[index].joinable) return index;
  }
  return std::nullopt;
}

bool Threads::add(Node& node) noexcept {
  const std::optional<std::size_t> seat = free_seat(node);
  if (!seat) return false;
  node.starting.fetch_add(1, relaxed);
  try {
    spawn(*seat);
    return true;
  } catch (...) {
    node.starting.fetch_sub(1, relaxed);
    report_failed_start(core_, node);
    return false;
  }
}

std::optional<Threads::Departure> Threads::reap() noexcept {
  const std::lock_guard lock(mutex_);
  Seat** link = &departed_;
  while (*link != nullptr && pthread_tryjoin_np((*link)->handle, nullptr) != 0) link = &(*link)->next_departed;
  if (*link == nullptr) return std::nullopt;
  Seat& seat = *std::exchange(*link, (*link)->next_departed);
  seat.joinable = false;
  seat.stack = {};
  if (seat.failed) seat.worker->node.starting.fetch_sub(1, relaxed);  // only now, so that the next attempt backs off
  return Departure{seat.worker->node, seat.failed};
}

bool Threads::any_lingers() noexcept {
  const std::lock_guard lock(mutex_);
  return departed_ != nullptr;
}

void Threads::join() noexcept {
  const std::lock_guard one_joiner(joining_);
  if (supervisor_.joinable()) supervisor_.join();  // first, since it starts others
  for (Seat& seat : seats_) {
    if (std::exchange(seat.joinable, false)) pthread_join(seat.handle, nullptr);
    seat.stack = {};
  }
}

}  // namespace anear::detail
