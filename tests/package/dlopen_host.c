// A host in plain C that loads the shared library, uses it, forks, and unloads it, again and again.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): for RTLD_NOLOAD
#include <anear/anear.h>

#include <dirent.h>
#include <dlfcn.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

// NOLINTBEGIN(concurrency-mt-unsafe): only the main thread runs this
#define REQUIRE(condition) require(condition, #condition)
#define CALL(name) ((__typeof__(name)*)dlsym(library, #name))

static void require(int holds, const char* condition) {
  if (holds) return;
  fprintf(stderr, "dlopen_host: this does not hold: %s\n", condition);
  exit(1);
}

static int count_entries(const char* path) {
  DIR* folder = opendir(path);
  if (folder == NULL) return -1;
  int count = 0;
  while (readdir(folder) != NULL) ++count;
  closedir(folder);
  return count;
}

static int answer(void* argument) { return argument == NULL ? 42 : 0; }

static void use(void* library, anear_runtime* runtime) {
  anear_future* future = NULL;
  int result = 0;
  const anear_task_options blocking = {.size = sizeof blocking, .flags = ANEAR_TASK_BLOCKING};
  REQUIRE(CALL(anear_submit)(runtime, answer, library, &blocking, NULL) == ANEAR_OK);
  REQUIRE(CALL(anear_after)(runtime, 1000, answer, NULL, NULL, &future) == ANEAR_OK);
  REQUIRE(CALL(anear_wait)(future, ANEAR_FOREVER, &result) == ANEAR_OK && result == 42);
  REQUIRE(CALL(anear_release)(future) == ANEAR_OK);
}

static void use_in_a_child(void* library, anear_runtime* runtime) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    REQUIRE(CALL(anear_submit)(runtime, answer, NULL, NULL, NULL) == ANEAR_FORKED);
    REQUIRE(CALL(anear_destroy)(runtime) == ANEAR_OK);
    REQUIRE(CALL(anear_create)(NULL, &runtime, NULL, 0) == ANEAR_OK);
    use(library, runtime);
    exit(CALL(anear_destroy)(runtime) == ANEAR_OK ? 0 : 1);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void load_use_and_unload(const char* path) {
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  require(library != NULL, path);
  anear_runtime* runtime = NULL;
  REQUIRE(CALL(anear_create)(NULL, &runtime, NULL, 0) == ANEAR_OK);
  use(library, runtime);
  use_in_a_child(library, runtime);
  REQUIRE(CALL(anear_destroy)(runtime) == ANEAR_OK);

  const anear_options no_threads = {.size = sizeof no_threads, .flags = ANEAR_RUNTIME_NO_THREADS};
  int descriptor = -1;
  REQUIRE(CALL(anear_create)(&no_threads, &runtime, NULL, 0) == ANEAR_OK);
  REQUIRE(CALL(anear_descriptor)(runtime, &descriptor) == ANEAR_OK);
  REQUIRE(CALL(anear_destroy)(runtime) == ANEAR_OK);

  REQUIRE(dlclose(library) == 0);
  REQUIRE(dlopen(path, RTLD_NOW | RTLD_NOLOAD) == NULL);
}

int main(int argc, char** argv) {
  require(argc == 2, "the one argument is the library");
  const int threads = count_entries("/proc/self/task");
  const int descriptors = count_entries("/proc/self/fd");
  for (int round = 0; round < 100; ++round) load_use_and_unload(argv[1]);
  REQUIRE(threads > 0 && count_entries("/proc/self/fd") == descriptors);
  alarm(60);
  while (count_entries("/proc/self/task") != threads)
    sched_yield();  // a thread that was joined is listed a moment longer
  return 0;
}
// NOLINTEND(concurrency-mt-unsafe)
