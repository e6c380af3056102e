// What both kinds of remote work share.
#pragma once

#include <anear/remote/job.hpp>

#include <thread>

namespace anear::detail {

// These throw `invalid_option`.
ANEAR_API void validate_job(std::string_view handler, const remote::JobOptions& options);
ANEAR_API void validate_handlers(const remote::Handlers& handlers);

struct Answer {
  bool has_failed = false;
  std::string bytes;  ///< the result, or the cause
};

/// Only a `Stopped` and a lack of memory leave it.
ANEAR_API Answer answer_job(const remote::Handlers& handlers, std::string_view handler, std::string_view payload);

/// For a socket that blocks. If false, errno says why. It raises no SIGPIPE.
ANEAR_API bool send_fully(int socket, std::string_view bytes) noexcept;

/// A thread that takes none of the host's signals. Throws `spawn_failed`.
ANEAR_API std::thread start_helper(const char* name, std::function<void()> body);

}  // namespace anear::detail
