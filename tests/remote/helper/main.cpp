// The other end of the remote tests and benchmarks.
//
//     worker [FILE]         serves a pool, unless that file exists
//     laggard FILE          hangs with a child and never serves, deaf to every signal that it can block
//     host JOB FILE         has a pool whose worker leaves its group, and gives it that one job
//     end COMMAND           has a pool of that command, and tells its worker to exit
//     fork FILE COMMAND     the same, but it forks first
//     _Fork FILE COMMAND    the same, with no fork handlers run
//     nobody FILE COMMAND   the same, after it has given up its session and root
//     stuck FILE COMMAND    hangs as the spawn of that command's warden returns, and says who both are
//     reaper                ignores SIGCHLD, and fails if its pool then misses how a process died
//     daemon                closes 0 to 2, has a pool, and fails if a write to one of them succeeds or harms that
//     server PORT           serves the queue q
#include <anear/remote/process_pool.hpp>
#include <anear/remote/redis.hpp>

#include <dlfcn.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

namespace {

using namespace std::chrono_literals;

[[noreturn]] void hang() {
  for (;;) pause();
}

const char* note_of_stuck_spawn = nullptr;  // NOLINT(*-avoid-non-const-global-variables): for `posix_spawn` below

void say_who_both_are(std::string_view file, pid_t child) {
  const std::string draft = std::string(file) + ".draft";
  std::ofstream(draft) << getpid() << ' ' << child << '\n';
  std::filesystem::rename(draft, file);
}

void start_a_child(std::string_view file, pid_t (*split)() = fork) {
  const pid_t child = split();
  if (child == 0) hang();
  say_who_both_are(file, child);
}

pid_t fork_without_descriptors() {
  const pid_t child = fork();
  if (child == 0) closefrom(3);
  return child;
}

std::string raise_signal(std::string_view number) {
  const rlimit none{};
  setrlimit(RLIMIT_CORE, &none);
  std::signal(std::stoi(std::string(number)), SIG_DFL);  // a sanitizer has a handler
  std::raise(std::stoi(std::string(number)));
  return "survived";
}

std::string count_descriptors(std::string_view /*nothing*/) {
  int sockets = 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    sockets += std::stoi(entry.path().filename()) > 2 && entry.is_socket() ? 1 : 0;
  }
  return std::to_string(sockets);
}

int log_to_closed_streams(anear::Runtime& runtime, const std::string& program) {
  for (const int stream : {0, 1, 2}) close(stream);
  anear::remote::ProcessPool pool(runtime, {.command = {program, "worker"}});
  const std::string id = pool.submit("pid", "")->get();
  for (const int stream : {0, 1, 2}) {
    if (write(stream, "one line", 8) >= 0) return 1;
  }
  return pool.submit("pid", "")->get() == id ? 0 : 1;
}

int ignore_children(anear::Runtime& runtime, const std::string& program) {
  std::signal(SIGCHLD, SIG_IGN);
  anear::remote::ProcessPool pool(runtime, {.command = {program, "worker"}});
  try {
    pool.submit("raise", "11")->get();
  } catch (const anear::remote::JobFailed& failure) {
    return failure.signal() == SIGSEGV && pool.submit("echo", "x")->get() == "x" ? 0 : 1;
  }
  return 2;
}

void give_up_root() {
  if (setuid(65534) != 0) throw std::runtime_error("it is not root");
}

anear::remote::Handlers handlers() {
  using Bytes = std::string_view;
  const auto number = [](Bytes digits) { return std::stoul(std::string(digits)); };
  return {
      {"echo", [](Bytes payload) { return std::string(payload); }},
      {"pid", [](Bytes) { return std::to_string(getpid()); }},
      {"throw", [](Bytes message) -> std::string { throw std::runtime_error(std::string(message)); }},
      {"make", [=](Bytes size) { return std::string(number(size), 'x'); }},
      {"use", [=](Bytes size) { return std::string(number(size), 'x').substr(0, 1); }},
      {"sleep", [=](Bytes time) { return std::this_thread::sleep_for(number(time) * 1ms), std::to_string(getpid()); }},
      {"exit", [=](Bytes status) -> std::string { _exit(static_cast<int>(number(status))); }},
      {"scribble", [](Bytes junk) { return std::to_string(send(3, junk.data(), junk.size(), 0)); }},
      {"close", [](Bytes) -> std::string { close(3), hang(); }},
      {"touch", [](Bytes file) -> std::string { std::ofstream(std::string(file)).close(), hang(); }},
      {"raise", raise_signal},
      {"sockets", count_descriptors},
      {"give_up_root", [](Bytes) { return give_up_root(), std::string(); }},
      {"start", [](Bytes file) { return start_a_child(file), std::string(); }},
      {"start_bare", [](Bytes file) { return start_a_child(file, fork_without_descriptors), std::string(); }},
      {"hang", [](Bytes file) -> std::string { start_a_child(file), hang(); }}};
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
extern "C" int posix_spawn(pid_t* id, const char* program, const posix_spawn_file_actions_t* actions,
                           const posix_spawnattr_t* attributes, char* const* arguments, char* const* variables) {
  const auto real = reinterpret_cast<decltype(&posix_spawn)>(dlsym(RTLD_NEXT, "posix_spawn"));
  const int error = real(id, program, actions, attributes, arguments, variables);
  if (note_of_stuck_spawn != nullptr) {
    say_who_both_are(note_of_stuck_spawn, *id);
    hang();
  }
  return error;
}

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): that fails the test
  const std::vector<std::string> words(argv, argv + argc);
  if (words.at(1) == "worker")
    return argc > 2 && std::filesystem::exists(words[2]) ? 7 : anear::remote::serve(handlers());
  if (words[1] == "laggard") {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    start_a_child(words.at(2));
    hang();
  }

  anear::Runtime runtime({.workers = 1, .pinning = anear::Pinning::none});
  if (words[1] == "daemon") return log_to_closed_streams(runtime, words[0]);
  if (words[1] == "host") {
    anear::remote::ProcessPool pool(runtime, {.command = {"setsid", words[0], "worker"}});
    pool.submit(words.at(2), words.at(3))->wait();
    hang();
  }
  if (words[1] == "reaper") return ignore_children(runtime, words[0]);
  if (words[1] == "end" || words[1] == "fork" || words[1] == "_Fork" || words[1] == "nobody" || words[1] == "stuck") {
    if (words[1] == "stuck") note_of_stuck_spawn = argv[2];
    const std::vector command(words.begin() + (words[1] == "end" ? 2 : 3), words.end());
    anear::remote::ProcessPool pool(runtime, {.command = command, .start_timeout = 1h});
    if (words[1] == "fork") start_a_child(words[2]);
    if (words[1] == "nobody") setsid(), give_up_root();
    if (words[1] == "_Fork" || words[1] == "nobody") start_a_child(words[2], _Fork);
    pool.submit("exit", "0")->wait();
    hang();
  }
  const anear::remote::RedisServer server(runtime,
                                          {.name = "q", .port = static_cast<std::uint16_t>(std::stoi(words.at(2)))},
                                          handlers(), {.max_jobs = 16, .lease = 500ms});
  hang();
}
