find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(tomlplusplus REQUIRED)
find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS command/*.cpp)
add_executable(anear_command ${command_sources})
set_target_properties(anear_command PROPERTIES OUTPUT_NAME anear UNITY_BUILD_BATCH_SIZE 0
                                               RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_definitions(anear_command PRIVATE ANEAR_VERSION="${PROJECT_VERSION}")
target_include_directories(anear_command PRIVATE command)
target_include_directories(anear_command SYSTEM PRIVATE ${CSV_INCLUDE_DIR})
target_link_libraries(anear_command PRIVATE ${program_library} CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json
                                            SQLite::SQLite3 tomlplusplus::tomlplusplus ${CSV_LIBRARY})
link_metrics_server(anear_command)
target_compile_options(anear_command PRIVATE $<$<BOOL:${ANEAR_BUILD_TESTS}>:$<IF:$<CONFIG:Release>,-O1,-O0>>)  # quicker to compile
