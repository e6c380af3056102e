// Runs a parser that may crash in processes of its own. This one program is both the host and the worker.
#include <anear/remote/process_pool.hpp>

#include <csignal>
#include <iostream>

using namespace std::chrono_literals;

namespace {

std::string parse(std::string_view document) {
  if (document.empty()) std::raise(SIGKILL);  // stands for a bug
  return std::to_string(document.size()) + " bytes";
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1) return anear::remote::serve({{"parse", parse}});

  anear::Runtime runtime;
  anear::remote::ProcessPool pool(runtime, {.command = {argv[0], "worker"}, .processes = 2});
  try {
    pool.submit("parse", "", {.timeout = 10s})->get();
  } catch (const anear::remote::JobFailed& failure) {
    std::cout << failure.what() << '\n';
  }
  return pool.submit("parse", "<p/>", {.timeout = 10s})->get() == "4 bytes" ? 0 : 1;
}
