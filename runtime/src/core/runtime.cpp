#include <anear/runtime.hpp>

#include "core/core.hpp"
#include "telemetry/reports.hpp"

#include <cstdio>

namespace anear {
namespace {

detail::Core& in_this_process(const std::shared_ptr<detail::Core>& core) {
  if (core->fork.in_child()) detail::throw_forked();
  return *core;
}

}  // namespace

Runtime::Runtime() : Runtime(Options{}) {}

Runtime::Runtime(Options options) : core_(detail::Core::start(std::move(options))) {}

Runtime::~Runtime() {
  if (core_->fork.in_child()) {
    detail::Core::abandon(std::move(core_));
    return;
  }
  if (!core_->shutdown(Duration::forever(), detail::Suspended::cancel)) {
    std::fputs("anear: a Runtime was destroyed by one of its own tasks: keep an owner outside them\n", stderr);
    std::terminate();
  }
  core_->lookout->close();
}

Result<Group> Runtime::group(GroupOptions options) {
  if (core_->fork.in_child()) return Errc::forked;
  const Result<GroupId> opened = core_->groups.open(std::move(options));
  return opened ? Result<Group>(Group(core_, *opened)) : Result<Group>::failure(opened.error());
}

Result<void> Runtime::wait_idle(Duration timeout) {
  return core_->fork.in_child() ? Errc::forked : core_->wait_idle(timeout);
}
Result<void> Runtime::shutdown(Duration timeout) {
  return core_->fork.in_child() ? Errc::forked : core_->shutdown(timeout);
}
std::stop_token Runtime::draining() const { return core_->draining(); }

void Runtime::pause() { in_this_process(core_).set_paused(true); }
void Runtime::resume() { in_this_process(core_).set_paused(false); }

Result<void> Runtime::run_one(Duration timeout) {
  if (core_->fork.in_child()) return Errc::forked;
  return core_->caller.run_one(timeout) ? Result<void>() : Errc::steal_timeout;
}
void Runtime::run_until_idle() { in_this_process(core_).caller.run_until_idle(); }
void Runtime::run_for(Duration span) { in_this_process(core_).caller.run_for(span); }
Result<int> Runtime::descriptor() { return core_->fork.in_child() ? Errc::forked : core_->caller.descriptor(); }

Stats Runtime::stats() const { return detail::read_stats(in_this_process(core_)); }
Status Runtime::status() const { return in_this_process(core_).status(); }

std::string Runtime::explain(TaskId id) const { return detail::explain_task(in_this_process(core_), id); }
std::string Runtime::dump() const { return detail::dump_runtime(in_this_process(core_)); }

void Runtime::start_trace() { in_this_process(core_).tracer.start(); }
void Runtime::stop_trace() { in_this_process(core_).tracer.stop(); }
void Runtime::write_trace(std::ostream& out) const {
  detail::write_trace_json(*core_, in_this_process(core_).tracer.read(), out);
}

std::vector<unsigned> Runtime::nodes() const { return core_->layout.worker_nodes(); }
NodeMemory* Runtime::memory(unsigned node, Pages pages) const { return &core_->memory.heap(node, pages); }

}  // namespace anear
