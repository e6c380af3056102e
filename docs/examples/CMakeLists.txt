set(CMAKE_UNITY_BUILD OFF)

# Each example is a test: it exits with 0 if it did what it says.
foreach(example hello coroutines dependencies files fork_join groups observing overload retries scan
                simulated_time stopping)
  add_executable(example_${example} ${example}.cpp)
  target_link_libraries(example_${example} PRIVATE anear::anear)
  add_test(NAME Example.${example} COMMAND example_${example})
endforeach()
