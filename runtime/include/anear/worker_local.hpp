// Scratch state and handles, of which each worker has its own.
#pragma once

#include <anear/node_memory.hpp>

#include <algorithm>
#include <concepts>
#include <functional>
#include <iterator>
#include <memory>
#include <utility>
#include <vector>

namespace anear {

class Runtime;

namespace detail {

class Space;

/// The header of one value, which follows it in the same block.
struct LocalEntry {
  LocalEntry* next;
  NodeMemory* memory;
  std::size_t level;  ///< how many tasks lie beneath those that use it, on the worker's stack
};

/// A list of entries for each worker that the runtime can ever have. Only that worker touches it.
class ANEAR_API LocalLists {
 public:
  struct Found {
    LocalEntry** list;
    LocalEntry* entry;  ///< null if the calling task has none yet
    std::size_t level;
  };

  explicit LocalLists(Runtime& runtime);

  /// Throws `not_in_task`.
  [[nodiscard]] Found find();
  /// The memory of the calling worker's node.
  [[nodiscard]] static NodeMemory* memory();

  std::vector<LocalEntry*> lists;

 private:
  std::shared_ptr<const Space> space_;  // names the runtime, even once it is gone
};

}  // namespace detail

/// `local()` is for the runtime's tasks, on any number of workers at once. The other members need all such tasks to
/// have ended. It may outlive the runtime.
template <std::destructible T>
  requires std::is_object_v<T>
class WorkerLocal {
  template <typename Value>
  class Iterator;

 public:
  using value_type = T;
  using iterator = Iterator<T>;
  using const_iterator = Iterator<const T>;

  /// Each value is value-initialized.
  explicit WorkerLocal(Runtime& runtime)
    requires std::default_initializable<T>
      : WorkerLocal(runtime, [] { return T(); }) {}

  /// Each value is what `make()` returns, which several workers may call at once. `T` need not be movable.
  template <std::copy_constructible Make>
    requires std::same_as<std::invoke_result_t<Make&>, T> || std::convertible_to<std::invoke_result_t<Make&>, T>
  WorkerLocal(Runtime& runtime, Make make)
      : lists_(runtime), make_([make = std::move(make)](void* block, const detail::LocalEntry& header) mutable {
          return ::new (block) Entry{header, static_cast<T>(make())};
        }) {}

  WorkerLocal(const WorkerLocal&) = delete;
  WorkerLocal& operator=(const WorkerLocal&) = delete;
  ~WorkerLocal() { clear(); }

  /// The calling worker's value, which is built on its node at first use, and never moves. A task that runs on top of
  /// another, in a yield or a wait, gets a value of its own. Throws `not_in_task` outside the runtime's tasks.
  [[nodiscard]] T& local() {
    const detail::LocalLists::Found found = lists_.find();
    return (found.entry != nullptr ? static_cast<Entry&>(*found.entry) : build(found)).value;
  }

  /// Over the values that have been built, in the order of the workers. Valid until the next `local` or `clear`.
  [[nodiscard]] iterator begin() noexcept { return iterator(lists_.lists); }
  [[nodiscard]] const_iterator begin() const noexcept { return const_iterator(lists_.lists); }
  [[nodiscard]] iterator end() noexcept { return {}; }
  [[nodiscard]] const_iterator end() const noexcept { return {}; }
  [[nodiscard]] std::size_t size() const noexcept { return static_cast<std::size_t>(std::distance(begin(), end())); }

  /// Destroys the values, on the calling thread.
  void clear() noexcept {
    for (detail::LocalEntry*& list : lists_.lists) {
      while (auto* entry = static_cast<Entry*>(list)) {
        list = entry->next;
        NodeMemory* memory = entry->memory;
        std::destroy_at(entry);
        memory->deallocate(entry, block_bytes, block_alignment);
      }
    }
  }

 private:
  struct Entry : detail::LocalEntry {
    T value;
  };
  /// No two workers' values share a cache line.
  static constexpr std::size_t block_alignment = std::max<std::size_t>(alignof(Entry), 128);
  static constexpr std::size_t block_bytes = (sizeof(Entry) + block_alignment - 1) / block_alignment * block_alignment;

  template <typename Value>
  class Iterator {
   public:
    using value_type = T;
    using difference_type = std::ptrdiff_t;
    using reference = Value&;
    using pointer = Value*;
    using iterator_category = std::forward_iterator_tag;

    Iterator() = default;
    explicit Iterator(const std::vector<detail::LocalEntry*>& lists) : lists_(&lists) { skip_empty_lists(); }

    Value& operator*() const noexcept { return static_cast<Entry*>(entry_)->value; }
    Value* operator->() const noexcept { return std::addressof(**this); }
    Iterator& operator++() noexcept {
      entry_ = entry_->next;
      skip_empty_lists();
      return *this;
    }
    Iterator operator++(int) noexcept {
      const Iterator before = *this;
      ++*this;
      return before;
    }
    bool operator==(const Iterator& other) const noexcept { return entry_ == other.entry_; }

   private:
    void skip_empty_lists() noexcept {
      while (entry_ == nullptr && next_list_ < lists_->size()) entry_ = (*lists_)[next_list_++];
    }

    const std::vector<detail::LocalEntry*>* lists_ = nullptr;
    std::size_t next_list_ = 0;
    detail::LocalEntry* entry_ = nullptr;
  };

  [[gnu::noinline]] Entry& build(const detail::LocalLists::Found& found) {
    NodeMemory* memory = detail::LocalLists::memory();
    void* block = memory->allocate(block_bytes, block_alignment);
    try {
      Entry* entry = make_(block, {nullptr, memory, found.level});
      entry->next = std::exchange(*found.list, entry);  // only now: `make` may yield to a task that builds its own
      return *entry;
    } catch (...) {
      memory->deallocate(block, block_bytes, block_alignment);
      throw;
    }
  }

  detail::LocalLists lists_;
  std::function<Entry*(void*, const detail::LocalEntry&)> make_;
};

}  // namespace anear
