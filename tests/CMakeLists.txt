find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(SQLite3 REQUIRED)
pkg_check_modules(prometheus REQUIRED prometheus-cpp-core prometheus-cpp-pull)
find_path(RELACY_INCLUDE_DIR relacy/relacy.hpp REQUIRED)
pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)
include(GoogleTest)
add_compile_options($<IF:$<CONFIG:Release>,-O1,-O0>)  # quicker to compile; the library keeps its own level
configure_file(.clang-tidy . COPYONLY)  # for the unity sources

function(add_test_program name)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE anear::anear GTest::gmock GTest::gtest_main)
endfunction()

# Tests that go into two programs, one with jemalloc and one without.
function(add_shared_tests name)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/runtime/src)
  target_link_libraries(${name} PUBLIC anear::anear GTest::gmock PkgConfig::seccomp ${CMAKE_DL_LIBS})
endfunction()

file(GLOB unit_sources CONFIGURE_DEPENDS deque/*.cpp sched/*.cpp topology/*.cpp runtime/*.cpp io/*.cpp telemetry/*.cpp)
list(FILTER unit_sources EXCLUDE REGEX "allocation_test|memory_test")
add_shared_tests(memory_objects runtime/memory_test.cpp)
add_test_program(unit_tests ${unit_sources})
target_include_directories(unit_tests PRIVATE ${PROJECT_SOURCE_DIR}/runtime/src)
target_link_libraries(unit_tests PRIVATE memory_objects anear::prometheus nlohmann_json::nlohmann_json rapidcheck)
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)

file(GLOB embedding_sources CONFIGURE_DEPENDS embedding/*.cpp)
if(sanitized)
  list(FILTER embedding_sources EXCLUDE REGEX fork_test)  # their runtimes do not survive the fork of a busy process
endif()
add_test_program(embedding_tests ${embedding_sources})
target_compile_options(embedding_tests PRIVATE -Wno-missing-field-initializers)  # C's structs have no defaults
target_link_libraries(embedding_tests PRIVATE anear::themis)
gtest_discover_tests(embedding_tests DISCOVERY_MODE PRE_TEST)

file(GLOB remote_sources CONFIGURE_DEPENDS remote/*.cpp)
add_test_program(remote_tests ${remote_sources})
target_link_libraries(remote_tests PRIVATE anear::redis PkgConfig::anear_hiredis PkgConfig::seccomp)
target_compile_definitions(remote_tests PRIVATE ANEAR_WARDEN="$<TARGET_FILE:anear_warden>")
use_remote_helper(remote_tests)
gtest_discover_tests(remote_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)

if(ANEAR_BUILD_TOOLS)
  file(GLOB tool_sources CONFIGURE_DEPENDS tools/*.cpp docs/*.cpp)
  add_test_program(command_tests ${tool_sources})
  target_link_libraries(command_tests PRIVATE nlohmann_json::nlohmann_json PkgConfig::seccomp SQLite::SQLite3)
  target_compile_definitions(command_tests PRIVATE ANEAR_COMMAND="$<TARGET_FILE:anear_command>"
                                                   ANEAR_SQL_SERVER="$<TARGET_FILE:sql_server>"
                                                   ANEAR_EXAMPLES="${PROJECT_SOURCE_DIR}/docs/examples")
  add_dependencies(command_tests anear_command sql_server)
  gtest_discover_tests(command_tests DISCOVERY_MODE PRE_TEST PROPERTIES RUN_SERIAL TRUE)
endif()

file(GLOB soak_sources CONFIGURE_DEPENDS soak/*.cpp)
add_executable(soak ${soak_sources})
target_link_libraries(soak PRIVATE anear::anear)
add_test(NAME Soak.EveryFeatureAtRandom COMMAND soak --seconds 15)
set_tests_properties(Soak.EveryFeatureAtRandom PROPERTIES RUN_SERIAL TRUE)

if(ANEAR_BUILD_TOOLS)
  add_subdirectory(fuzz)
endif()

# The rest replace malloc, switch stacks, or run where a sanitizer's runtime is not.
if(sanitized)
  return()
endif()

add_test_program(jemalloc_tests)
target_link_libraries(jemalloc_tests PRIVATE memory_objects anear::jemalloc)
gtest_discover_tests(jemalloc_tests DISCOVERY_MODE PRE_TEST TEST_PREFIX Jemalloc. NO_PRETTY_VALUES)

add_test_program(allocation_tests runtime/allocation_test.cpp)
gtest_discover_tests(allocation_tests DISCOVERY_MODE PRE_TEST)

file(GLOB fault_sources CONFIGURE_DEPENDS faults/*.cpp)
add_test_program(fault_tests ${fault_sources})
target_link_libraries(fault_tests PRIVATE anear::themis anear::redis PkgConfig::anear_uring ${CMAKE_DL_LIBS})
use_remote_helper(fault_tests)
gtest_discover_tests(fault_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(modes O0 O1 O2 O3 Os Og O0+address O2+address)
else()
  set(modes O0)
endif()
foreach(mode IN LISTS modes)
  string(REPLACE "+" ";-fsanitize=" flags -${mode})
  add_executable(awaits_${mode} modes/million_awaits.cpp)
  target_compile_options(awaits_${mode} PRIVATE ${flags})
  target_link_libraries(awaits_${mode} PRIVATE anear::anear ${flags})
  add_test(NAME Modes.AMillionAwaitsKeepTheStackFlat.${mode} COMMAND awaits_${mode})
endforeach()
list(TRANSFORM library_folders REPLACE ".+" "-I${PROJECT_SOURCE_DIR}/\\0/include" OUTPUT_VARIABLE includes)
function(add_refusal_test name macro message)
  add_test(NAME Modes.${name} COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -D${macro} ${includes}
                                      ${CMAKE_CURRENT_SOURCE_DIR}/modes/million_awaits.cpp)
  set_tests_properties(Modes.${name} PROPERTIES PASS_REGULAR_EXPRESSION "static assertion failed.*${message}")
endfunction()
add_refusal_test(AnOverAlignedValueIsRefused WITH_OVER_ALIGNED_VALUE "cannot hold an over-aligned value")
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_refusal_test(ATemporaryLambdaInAnAwaitIsRefused WITH_TEMPORARY_LAMBDA "g.. 12 destroys a temporary lambda")
endif()

file(GLOB model_sources CONFIGURE_DEPENDS model/*.cpp)
add_executable(model_tests ${model_sources})
target_include_directories(model_tests PRIVATE model ${PROJECT_SOURCE_DIR}/deque/include)
target_include_directories(model_tests SYSTEM PRIVATE ${RELACY_INCLUDE_DIR})
target_compile_definitions(model_tests PRIVATE ANEAR_SYNC_MODEL="sync_model.hpp")
# Relacy jumps between stacks, which a fortified longjmp takes for corruption, and replaces only the unsized
# operator delete.
target_compile_options(model_tests PRIVATE -U_FORTIFY_SOURCE -fno-sized-deallocation)
target_link_libraries(model_tests PRIVATE GTest::gtest_main)
gtest_discover_tests(model_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS model)

add_shared_tests(guest_objects guest/placement_test.cpp guest/memory_test.cpp)
foreach(allocator pool jemalloc)
  add_test_program(guest_${allocator}_tests)
  target_link_libraries(guest_${allocator}_tests PRIVATE guest_objects)
  foreach(shape 2x2 4x2 odd)
    add_test(NAME Guest.${shape}.${allocator} COMMAND ${PROJECT_SOURCE_DIR}/tools/numa-guest --shape ${shape} --
                                                      $<TARGET_FILE:guest_${allocator}_tests> ${shape} ${allocator})
    set_tests_properties(Guest.${shape}.${allocator} PROPERTIES LABELS guest RUN_SERIAL TRUE
                                                                ENVIRONMENT NUMA_GUEST_TIMEOUT=400)
  endforeach()
endforeach()
target_link_libraries(guest_jemalloc_tests PRIVATE anear::jemalloc)
add_test(NAME Guest.4x2.soak COMMAND ${PROJECT_SOURCE_DIR}/tools/numa-guest --shape 4x2 -- $<TARGET_FILE:soak> --real-machine --seconds 15)
set_tests_properties(Guest.4x2.soak PROPERTIES LABELS guest RUN_SERIAL TRUE ENVIRONMENT NUMA_GUEST_TIMEOUT=400)

if(ANEAR_BUILD_TOOLS)
  add_test(NAME Guest.odd.command COMMAND ${PROJECT_SOURCE_DIR}/tools/numa-guest --shape odd --file $<TARGET_FILE:anear_command>
                                          --file ${CMAKE_CURRENT_SOURCE_DIR}/guest/command -- busybox sh
                                          ${CMAKE_CURRENT_SOURCE_DIR}/guest/command $<TARGET_FILE:anear_command>)
  set_tests_properties(Guest.odd.command PROPERTIES LABELS guest RUN_SERIAL TRUE ENVIRONMENT NUMA_GUEST_TIMEOUT=400)
  add_test(NAME Monitoring.PrometheusAcceptsTheRulesAndScrapes
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/monitoring/check ${PROJECT_BINARY_DIR})
  set_tests_properties(Monitoring.PrometheusAcceptsTheRulesAndScrapes PROPERTIES LABELS monitoring RUN_SERIAL TRUE)
endif()

if(ANEAR_BUILD_TOOLS)
  foreach(route shared static add_subdirectory FetchContent)
    add_test(NAME Package.${route} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/check ${route} ${PROJECT_BINARY_DIR})
    set_tests_properties(Package.${route} PROPERTIES LABELS package)
  endforeach()
endif()

# Those checks compile these outside the checkout. Here the linters see them.
file(GLOB consumer_sources CONFIGURE_DEPENDS package/*.c package/consumer/cpp/*.cpp)
add_library(consumer_objects OBJECT EXCLUDE_FROM_ALL ${consumer_sources})
set_target_properties(consumer_objects PROPERTIES UNITY_BUILD OFF)
target_compile_options(consumer_objects PRIVATE -Wno-pedantic)  # of casting what dlsym gives
target_link_libraries(consumer_objects PRIVATE anear::prometheus)
