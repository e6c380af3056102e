// A task with a deadline, which fills an array on all workers.
#include <anear/anear.h>

#include <stdio.h>

enum { count = 100000 };

struct Query {
  anear_runtime* runtime;
  double values[count];
};

static int square(void* argument, uint64_t begin, uint64_t end) {
  struct Query* query = argument;
  for (uint64_t index = begin; index < end; ++index) query->values[index] = (double)(index * index);
  return 0;
}

static int answer(void* argument) {
  struct Query* query = argument;
  return anear_parallel_for(query->runtime, 0, count, 0, square, query, NULL);
}

int main(void) {
  static struct Query query;
  char message[256];
  if (anear_create(NULL, &query.runtime, message, sizeof message) != ANEAR_OK) {
    fprintf(stderr, "%s\n", message);
    return 1;
  }

  const anear_task_options options = {
      .size = sizeof options, .priority = ANEAR_PRIORITY_HIGH, .deadline_ns = 5000000000};
  anear_future* future = NULL;
  int result = anear_submit(query.runtime, answer, &query, &options, &future);
  if (result == ANEAR_OK) {
    anear_wait(future, ANEAR_FOREVER, &result);
    anear_release(future);
  }
  printf("%s\n", anear_describe(result));

  anear_destroy(query.runtime);
  return result == ANEAR_OK && query.values[12] == 144 ? 0 : 1;
}
