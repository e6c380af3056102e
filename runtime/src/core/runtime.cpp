#include <anear/runtime.hpp>

#include "core/core.hpp"
#include "telemetry/reports.hpp"

#include <cstdio>

namespace anear {

Runtime::Runtime() : Runtime(Options{}) {}

Runtime::Runtime(Options options) : core_(detail::Core::start(std::move(options))) {}

Runtime::~Runtime() {
  if (!core_->shutdown(Duration::forever(), detail::Suspended::cancel)) {
    std::fputs("anear: a Runtime was destroyed by one of its own tasks: keep an owner outside them\n", stderr);
    std::terminate();
  }
}

Result<Group> Runtime::group(GroupOptions options) {
  const Result<GroupId> opened = core_->groups.open(std::move(options));
  return opened ? Result<Group>(Group(core_, *opened)) : Result<Group>::failure(opened.error());
}

Result<void> Runtime::wait_idle(Duration timeout) { return core_->wait_idle(timeout); }
Result<void> Runtime::shutdown(Duration timeout) { return core_->shutdown(timeout); }
std::stop_token Runtime::draining() const { return core_->draining(); }

void Runtime::pause() { core_->set_paused(true); }
void Runtime::resume() { core_->set_paused(false); }

Result<void> Runtime::run_one(Duration timeout) {
  return core_->caller.run_one(timeout) ? Result<void>() : Errc::steal_timeout;
}
void Runtime::run_until_idle() { core_->caller.run_until_idle(); }
void Runtime::run_for(Duration span) { core_->caller.run_for(span); }

Stats Runtime::stats() const { return detail::read_stats(*core_); }
Status Runtime::status() const { return core_->status(); }

std::string Runtime::explain(TaskId id) const { return detail::explain_task(*core_, id); }
std::string Runtime::dump() const { return detail::dump_runtime(*core_); }

void Runtime::start_trace() { core_->tracer.start(); }
void Runtime::stop_trace() { core_->tracer.stop(); }
void Runtime::write_trace(std::ostream& out) const { detail::write_trace_json(*core_, core_->tracer.read(), out); }

std::vector<unsigned> Runtime::nodes() const { return core_->layout.worker_nodes(); }
NodeMemory* Runtime::memory(unsigned node, Pages pages) const { return &core_->memory.heap(node, pages); }

}  // namespace anear
