// From the structs of the C interface, of any release, to the options of C++.
#pragma once

#include <anear/anear.h>
#include <anear/options.hpp>
#include <anear/task_options.hpp>

namespace anear::c {

// All throw `invalid_option`. Null stands for the defaults.

/// This release's struct. Members that the host's lacks are zero, and any that only the host's has must be.
anear_task_options read_sized(const anear_task_options* given);
/// Fills the host's struct.
void write_sized(anear_stats stats, anear_stats* out);

Options to_options(const anear_options* given);
TaskOptions to_options(const anear_task_options& given);

}  // namespace anear::c
