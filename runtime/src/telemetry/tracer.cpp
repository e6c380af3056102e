#include "telemetry/tracer.hpp"

#include "core/core.hpp"

#include <cstring>

namespace anear::detail {
namespace {

/// The last word of an entry. A stay is followed by the slot with its name, in as many entries as that needs.
struct TraceTag {
  enum class Kind : std::uint8_t { submission, stay, name };
  static constexpr std::uint16_t outside = UINT16_MAX;

  Kind kind = Kind::name;
  std::uint16_t node = 0;
  std::uint16_t worker = 0;
  Stay stay{};
  Priority priority{};
  bool has_name = false;
  bool has_ended = false;
  Ending ending{};

  // By shifts, since a word that is stored in pieces is slow to load.
  [[nodiscard]] std::uint64_t pack() const noexcept {
    const auto at = [](auto field, int bit) { return static_cast<std::uint64_t>(field) << bit; };
    return at(kind, 0) | at(node, 16) | at(worker, 32) | at(stay, 2) | at(priority, 4) | at(has_name, 6) |
           at(has_ended, 7) | at(std::bit_cast<std::uint8_t>(ending), 8);
  }
  static TraceTag unpack(std::uint64_t word) noexcept {
    return {static_cast<Kind>(word & 3),
            static_cast<std::uint16_t>(word >> 16),
            static_cast<std::uint16_t>(word >> 32),
            static_cast<Stay>(word >> 2 & 3),
            static_cast<Priority>(word >> 4 & 3),
            (word >> 6 & 1) != 0,
            (word >> 7 & 1) != 0,
            std::bit_cast<Ending>(static_cast<std::uint8_t>(word >> 8))};
  }
};

constexpr std::size_t name_bytes_per_entry = 4 * sizeof(std::uint64_t);
static_assert(slot_size % name_bytes_per_entry == 0);

TraceTag tag_for(TraceTag::Kind kind, const Node& node, const Worker* worker) noexcept {
  return {kind, static_cast<std::uint16_t>(node.index),
          worker != nullptr ? static_cast<std::uint16_t>(worker->index) : TraceTag::outside};
}

/// Empty if a part of it has been overwritten.
std::string read_name(const TraceRing<5>& ring, std::uint64_t position) {
  std::string slot;
  while (slot.empty() || slot.size() <= text_of(slot.data()).size()) {
    const std::optional entry = ring.read(++position);
    if (!entry) return {};
    slot.append(reinterpret_cast<const char*>(entry->data()), name_bytes_per_entry);
  }
  return std::string(text_of(slot.data()));
}

}  // namespace

void Tracer::make_tracks() {
  const std::size_t cells = std::bit_ceil(core_.options.trace_depth);
  std::vector<std::unique_ptr<Track>> tracks;
  const auto add = [&](const Node& node) {
    Region memory = core_.memory.space()->place(cells * sizeof(Ring::Cell), node.number, PageSize::small);
    auto* const first = reinterpret_cast<Ring::Cell*>(memory.bytes().data());
    std::uninitialized_default_construct_n(first, cells);  // which spares the workers the page faults
    tracks.push_back(std::make_unique<Track>(std::move(memory), std::span(first, cells)));
  };
  for (const auto& worker : core_.workers) add(worker->node);
  for (const auto& node : core_.nodes) add(*node);
  tracks_ = std::move(tracks);
}

void Tracer::start() {
  const std::lock_guard lock(mutex_);
  if (tracks_.empty()) make_tracks();
  for (const auto& track : tracks_) track->from = track->ring.end();
  started_ = moment();
  is_on_.store(true, release);  // pairs with `is_on`
}

Ticks Tracer::ticks() const noexcept {
  return core_.reads_counter ? read_counter() : static_cast<Ticks>(core_.now().time_since_epoch().count());
}

/// The closest of a few pairs, in case this thread is preempted between the two readings.
Tracer::Moment Tracer::moment() const noexcept {
  Moment best;
  Ticks best_gap = ~Ticks{0};
  for (int pair = 0; pair < 3; ++pair) {
    const Ticks before = ticks();
    const TimePoint time = core_.now();
    if (const Ticks gap = ticks() - before; gap <= best_gap) {
      best_gap = gap;
      best = {before, time};
    }
  }
  return best;
}

std::pair<Tracer::Ring*, std::uint64_t> Tracer::claim(const Node& node, const Worker* worker,
                                                      std::uint64_t count) noexcept {
  const bool has_own = worker != nullptr && !node.blocking;
  Ring& ring = tracks_[has_own ? worker->index : core_.workers.size() + node.index]->ring;
  return {&ring, has_own ? ring.claim_alone(count) : ring.claim(count)};
}

[[gnu::noinline, gnu::flatten]] void Tracer::note_submission(const TaskRecord& task, const Node& home,
                                                             const Worker* from) noexcept {
  const Node& node = from != nullptr ? from->node : home;
  const auto tag = tag_for(TraceTag::Kind::submission, node, from).pack();
  const auto [ring, position] = claim(node, from, 1);
  ring->write(position, {ticks(), 0, reinterpret_cast<std::uintptr_t>(&task), 0, tag});
}

[[gnu::noinline, gnu::flatten]] Ticks Tracer::note_stay(const Worker& worker, const TaskRecord& task, Stay stay,
                                                        Ticks begin, const std::optional<Ending>& ending) noexcept {
  const Ticks end = ticks();
  const char* const name = name_slot(task);
  const std::size_t name_entries = name != nullptr ? text_of(name).size() / name_bytes_per_entry + 1 : 0;
  TraceTag tag = tag_for(TraceTag::Kind::stay, worker.node, &worker);
  tag.stay = stay;
  tag.priority = task.priority();
  tag.has_name = name != nullptr;
  tag.has_ended = ending.has_value();
  tag.ending = ending.value_or(Ending());
  const auto [ring, position] = claim(worker.node, &worker, 1 + name_entries);
  ring->write(position, {begin, end - begin, reinterpret_cast<std::uintptr_t>(&task), id_of(task), tag.pack()});
  for (std::size_t part = 0; part < name_entries; ++part) {
    Ring::Entry entry{0, 0, 0, 0, TraceTag().pack()};
    std::memcpy(entry.data(), name + part * name_bytes_per_entry, name_bytes_per_entry);
    ring->write(position + 1 + part, entry);
  }
  return end;
}

Trace Tracer::read() const {
  const std::lock_guard lock(mutex_);
  const Moment now = moment();
  const double nanoseconds_per_tick = core_.reads_counter ? static_cast<double>((now.time - started_.time).count()) /
                                                                static_cast<double>(now.ticks - started_.ticks)
                                                          : 1;
  const auto to_time = [&](Ticks span) {
    return Nanos(
        static_cast<std::int64_t>(static_cast<double>(static_cast<std::int64_t>(span)) * nanoseconds_per_tick));
  };
  const Nanos seam(core_.options.clock ? 0 : 2);  // a viewer that rounds would see two stays in a row overlap
  Trace trace;
  for (const auto& track : tracks_) {
    const std::uint64_t end = track->ring.end();
    const std::uint64_t first = end - std::min<std::uint64_t>(end - track->from, core_.options.trace_depth);
    trace.overwritten += first - track->from;
    for (std::uint64_t position = first; position < end; ++position) {
      const std::optional entry = track->ring.read(position);
      if (!entry) continue;
      const auto [begin, length, address, id, last] = *entry;
      const auto tag = TraceTag::unpack(last);
      const Nanos from = to_time(begin - started_.ticks);
      if (tag.kind == TraceTag::Kind::name || from.count() < 0) continue;
      trace.events.push_back(
          {.stay = tag.kind == TraceTag::Kind::stay ? std::optional(tag.stay) : std::nullopt,
           .begin = from,
           .length = std::max(to_time(begin + length - started_.ticks) - from - seam, Nanos(0)),
           .address = address,
           .node = tag.node,
           .worker = tag.worker != TraceTag::outside ? std::optional<std::size_t>(tag.worker) : std::nullopt,
           .id = id,
           .priority = tag.priority,
           .ending = tag.has_ended ? std::optional(tag.ending) : std::nullopt,
           .name = tag.has_name ? read_name(track->ring, position) : ""});
    }
  }
  return trace;
}

}  // namespace anear::detail
