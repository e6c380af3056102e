# It is built only with AddressSanitizer. Elsewhere the linters see it.
add_library(fuzz_subjects OBJECT EXCLUDE_FROM_ALL subjects.cpp)
target_include_directories(fuzz_subjects PUBLIC ${PROJECT_SOURCE_DIR}/runtime/src ${PROJECT_SOURCE_DIR}/tools/command
                                                ${PROJECT_SOURCE_DIR}/docs/examples ..)
target_link_libraries(fuzz_subjects PUBLIC anear::anear)
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang OR NOT CMAKE_CXX_FLAGS_DEBUG MATCHES address)
  return()
endif()

# The parsers are compiled again, so that the fuzzer sees their branches. These copies come first in the link.
set(parsers topology/src/cpu_list topology/src/cpu_quota runtime/src/core/environment docs/examples/sql_server/protocol)
foreach(parser text_file toml_table workload_file arrivals_file csv/header csv/number csv/rows csv/table
               baseline/baseline baseline/baseline_file)
  list(APPEND parsers tools/command/${parser})
endforeach()
list(TRANSFORM parsers REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0.cpp")
find_package(fmt REQUIRED)
find_package(tomlplusplus REQUIRED)
add_executable(fuzz ${parsers})
set_target_properties(fuzz PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(fuzz PRIVATE -fsanitize=fuzzer)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer LINKER:--allow-multiple-definition)
target_link_libraries(fuzz PRIVATE fuzz_subjects fmt::fmt nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus
                                   ${CSV_LIBRARY} PkgConfig::anear_hiredis)

# A fixed seed and count, so that a check is the same each time. What is learnt is not kept.
file(GLOB subjects CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/seeds seeds/*)
foreach(subject IN LISTS subjects)
  add_test(NAME Fuzz.${subject} COMMAND fuzz --subject=${subject} -seed=1 -runs=5000 -close_fd_mask=2 -verbosity=0
                                        -seed_inputs=${CMAKE_CURRENT_SOURCE_DIR}/seeds/${subject})
endforeach()
