# The library and the tests that do not look at the host, for a cross build. `check` runs it.
cmake_minimum_required(VERSION 3.22)
project(aarch64_tests CXX)
set(ANEAR_WARNINGS_AS_ERRORS ON)
add_subdirectory(../.. anear)
find_package(GTest REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)

file(GLOB sources ../deque/*.cpp ../sched/*.cpp)
add_executable(tests ${sources} ../runtime/fork_join_test.cpp ../runtime/future_test.cpp)
set_target_properties(tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(tests PRIVATE ..)
target_link_libraries(tests PRIVATE anear::anear GTest::gmock GTest::gtest_main ${RAPIDCHECK_LIBRARY})
