// The C interface to a `CompletionQueue`.
#include "c/boundary.hpp"

int anear_completions_create(size_t capacity, anear_completions** completions) {
  if (completions == nullptr) return ANEAR_INVALID_OPTION;
  *completions = nullptr;
  return anear::c::code_of([&] { *completions = new anear_completions(capacity); });
}

int anear_completions_destroy(anear_completions* completions) {
  if (completions == nullptr) return ANEAR_INVALID_OPTION;
  delete completions;
  return ANEAR_OK;
}

int anear_completions_descriptor(const anear_completions* completions, int* descriptor) {
  if (completions == nullptr || descriptor == nullptr) return ANEAR_INVALID_OPTION;
  *descriptor = completions->descriptor();
  return ANEAR_OK;
}

int anear_completions_take(anear_completions* completions, anear_completion* entries, size_t room, size_t* count) {
  if (completions == nullptr || entries == nullptr || count == nullptr) return ANEAR_INVALID_OPTION;
  std::array<anear::CompletionQueue::Entry, 32> batch;
  *count = 0;
  for (std::size_t taken = batch.size(); taken == batch.size(); *count += taken) {
    taken = 0;
    for (const auto& entry : completions->take(std::span(batch).first(std::min(batch.size(), room - *count)))) {
      entries[*count + taken++] = {entry.tag, entry.code.value(), 0};
    }
  }
  return ANEAR_OK;
}
