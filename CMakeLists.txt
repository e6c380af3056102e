cmake_minimum_required(VERSION 3.22)
project(anear VERSION 0.1.0 DESCRIPTION "A NUMA-aware C++20 task runtime for Linux" LANGUAGES CXX)

option(ANEAR_BUILD_TOOLS "Build the anear command" ${PROJECT_IS_TOP_LEVEL})
option(ANEAR_BUILD_TESTS "Build the tests and the examples" OFF)
option(ANEAR_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(ANEAR_WARNINGS_AS_ERRORS "Fail the build on a warning" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

# These stay in this directory and below, so a project that embeds anear gets none of them.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wold-style-cast
                    $<$<BOOL:${ANEAR_WARNINGS_AS_ERRORS}>:-Werror>)
# g++ takes each source of a unity build for a header, and would warn of coroutines that use its private types.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

include(GNUInstallDirs)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(tl-expected REQUIRED)
pkg_check_modules(anear_hwloc REQUIRED IMPORTED_TARGET hwloc>=2.4)
pkg_check_modules(anear_uring REQUIRED IMPORTED_TARGET liburing>=2.3)

set(library_folders deque sched topology runtime)
add_library(anear)
add_library(anear::anear ALIAS anear)
foreach(folder IN LISTS library_folders)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/src/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/src/prometheus/[a-z_]+\\.cpp$")
  target_sources(anear PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP rest)
  target_include_directories(anear PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${folder}/include>)
endforeach()
# The path of a task is compiled as one unit, so that it is inlined without link-time optimization.
file(GLOB task_path CONFIGURE_DEPENDS runtime/src/queues/*.cpp runtime/src/tasks/*.cpp runtime/src/workers/*.cpp
     runtime/src/coroutines/suspension.cpp runtime/src/io/uring.cpp runtime/src/io/perform.cpp runtime/src/io/request.cpp
     runtime/src/core/core.cpp runtime/src/core/layout.cpp runtime/src/telemetry/notes.cpp
     runtime/src/telemetry/tracer.cpp)
set_source_files_properties(${task_path} PROPERTIES UNITY_GROUP task_path)
set_target_properties(anear PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
target_include_directories(anear PRIVATE runtime/src INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(anear PUBLIC cxx_std_20)
target_compile_options(anear PRIVATE -fno-semantic-interposition)
target_link_libraries(anear PUBLIC tl::expected Threads::Threads PRIVATE PkgConfig::anear_hwloc PkgConfig::anear_uring)
set_target_properties(anear PROPERTIES POSITION_INDEPENDENT_CODE ON)

pkg_check_modules(anear_prometheus_core QUIET IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(anear_prometheus_pull QUIET IMPORTED_TARGET prometheus-cpp-pull)
if(anear_prometheus_core_FOUND)
  add_library(anear_prometheus runtime/src/prometheus/collector.cpp)
  add_library(anear::prometheus ALIAS anear_prometheus)
  set_target_properties(anear_prometheus PROPERTIES EXPORT_NAME prometheus POSITION_INDEPENDENT_CODE ON)
  target_include_directories(anear_prometheus PRIVATE runtime/src)
  target_link_libraries(anear_prometheus PUBLIC anear PkgConfig::anear_prometheus_core)
endif()

# Gives one of our own programs its --metrics-port, where prometheus-cpp is installed.
function(link_metrics_server program)
  if(TARGET anear::prometheus AND anear_prometheus_pull_FOUND)
    target_link_libraries(${program} PRIVATE anear::prometheus PkgConfig::anear_prometheus_pull)
    target_compile_definitions(${program} PRIVATE ANEAR_WITH_PROMETHEUS)
  endif()
endfunction()

include(tools/cmake/anear-jemalloc.cmake)
# What our own programs link. A sanitizer must be the process's malloc itself.
if("${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_DEBUG}" MATCHES "-fsanitize")
  set(sanitized ON)
  set(program_library anear::anear)
else()
  set(program_library anear::jemalloc)
endif()

if(ANEAR_BUILD_TOOLS)
  add_subdirectory(tools)
endif()
if(ANEAR_BUILD_TESTS OR ANEAR_BUILD_BENCHMARKS)
  add_subdirectory(docs/examples/sql_server)
endif()
if(ANEAR_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(docs/examples)
endif()
if(ANEAR_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
include(tools/cmake/install.cmake)
