// A trace in the Trace Event format, which Perfetto and Chrome open.
#include "telemetry/reports.hpp"
#include "telemetry/text.hpp"

#include <ostream>
#include <set>

namespace anear::detail {
namespace {

/// Exactly, and in any locale.
std::string as_microseconds(Nanos time) {
  const std::int64_t count = std::max<std::int64_t>(time.count(), 0);
  return std::to_string(count / 1000) + "." + std::to_string(1000 + count % 1000).substr(1);
}

class TraceWriter {
 public:
  TraceWriter(const Core& core, std::ostream& out) : core_(core), out_(out) {}

  void write(Trace trace) {
    put(R"({"displayTimeUnit":"ns","otherData":{"version":1,"overwritten":)" + std::to_string(trace.overwritten) +
        R"(},"traceEvents":[)");
    for (const auto& worker : core_.workers) name_track(worker->node.index, worker->index);
    // The events of one record are then side by side, and a start follows its submission.
    std::ranges::sort(trace.events, {}, [](const TraceEvent& event) {
      return std::tuple(event.address, event.begin + event.length, event.stay.has_value(), event.begin);
    });
    const TraceEvent* submission = nullptr;  // the last, until it has its arrow
    for (TraceEvent& event : trace.events) {
      if (event.stay == Stay::first && submission != nullptr && submission->address == event.address) {
        write_with_arrow(*std::exchange(submission, nullptr), event);
      } else {
        write_slice(event);
      }
      if (!event.stay) submission = &event;
    }
    put("\n]}\n");
  }

 private:
  // Viewers keep zero for the kernel, and take each track's number to be unique.
  static std::string track_of(std::size_t node, std::optional<std::size_t> worker) {
    constexpr std::size_t first_worker = 10'000;
    return R"("pid":)" + std::to_string(node + 1) + R"(,"tid":)" +
           std::to_string(worker ? first_worker + *worker : node + 1);
  }

  void put(const std::string& text) { out_.write(text.data(), std::ssize(text)); }

  void add(char phase, const std::string& track, const std::string& members) {
    put((std::exchange(is_first_, false) ? "\n" : ",\n") + std::string(R"({"ph":")") + phase + "\"," + track + "," +
        members + "}");
  }

  void add(char phase, const TraceEvent& event, const std::string& members) {
    add(phase, track_of(event.node, event.worker), R"("ts":)" + as_microseconds(event.begin) + "," + members);
  }

  void name_track(std::size_t index, std::optional<std::size_t> worker) {
    if (!tracks_.emplace(index, worker).second) return;
    const Node& node = *core_.nodes[index];
    const auto name = [&](const char* what, const std::string& text) {
      add('M', track_of(index, worker), R"("name":)" + in_quotes(what) + R"(,"args":{"name":)" + in_quotes(text) + "}");
    };
    if (nodes_.insert(index).second)
      name("process_name", node.blocking ? "blocking threads" : "node " + std::to_string(node.number));
    name("thread_name", worker ? "worker " + std::to_string(*worker) : "submitters outside");
  }

  void write_slice(const TraceEvent& event) {
    name_track(event.node, event.worker);
    if (!event.stay) {
      add('X', event, R"("dur":0.001,"name":"submit","cat":"submit")");
      return;
    }
    constexpr std::array categories{"task", "resumed", "child"};
    std::string arguments = R"("priority":)" + in_quotes(name_of(event.priority));
    if (event.id != 0) arguments += R"(,"id":)" + std::to_string(event.id);
    if (event.ending)
      arguments += R"(,"ending":)" + in_quotes(event.ending->good() ? "completed" : name_of(event.ending->errc()));
    add('X', event,
        R"("dur":)" + as_microseconds(event.length) + R"(,"name":)" +
            in_quotes(event.name.empty() ? "task" : event.name) + R"(,"cat":)" +
            in_quotes(categories[static_cast<std::size_t>(*event.stay)]) + R"(,"args":{)" + arguments + "}");
  }

  void write_with_arrow(const TraceEvent& submission, TraceEvent& stay) {
    if (stay.begin < submission.begin) {  // as `Worker::begin_of_stay` may have it
      stay.length -= submission.begin - stay.begin;
      stay.begin = submission.begin;
    }
    write_slice(stay);
    const std::string arrow = R"("name":"queued","cat":"task","id":)" + std::to_string(++arrows_);
    add('s', submission, arrow);
    add('f', stay, arrow + R"(,"bp":"e")");
  }

  const Core& core_;
  std::ostream& out_;
  bool is_first_ = true;
  std::uint64_t arrows_ = 0;
  std::set<std::size_t> nodes_;
  std::set<std::pair<std::size_t, std::optional<std::size_t>>> tracks_;
};

}  // namespace

void write_trace_json(const Core& core, Trace trace, std::ostream& out) {
  TraceWriter(core, out).write(std::move(trace));
}

}  // namespace anear::detail
