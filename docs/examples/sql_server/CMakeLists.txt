find_package(CLI11 REQUIRED)
find_package(SQLite3 REQUIRED)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)

add_executable(sql_server commands.cpp database.cpp main.cpp metrics.cpp protocol.cpp server.cpp)
target_link_libraries(sql_server PRIVATE anear::anear CLI11::CLI11 SQLite::SQLite3 PkgConfig::hiredis)
link_metrics_server(sql_server)
target_compile_options(sql_server PRIVATE $<$<BOOL:${sanitized}>:-O0>)  # quicker to compile
set_target_properties(sql_server PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
configure_file(../.clang-tidy . COPYONLY)  # for the unity sources
