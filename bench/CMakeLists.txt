find_package(benchmark REQUIRED)
find_package(TBB REQUIRED)
find_package(fmt REQUIRED)
find_package(SQLite3 REQUIRED)
find_path(ASIO_INCLUDE_DIR boost/asio.hpp REQUIRED)
find_path(MOODYCAMEL_INCLUDE_DIR blockingconcurrentqueue.h
          PATH_SUFFIXES concurrentqueue concurrentqueue/moodycamel REQUIRED)
configure_file(.clang-tidy . COPYONLY)  # for the unity sources

file(GLOB bench_sources CONFIGURE_DEPENDS *.cpp)
add_executable(anear_bench ${bench_sources})
target_include_directories(anear_bench SYSTEM PRIVATE ${ASIO_INCLUDE_DIR} ${MOODYCAMEL_INCLUDE_DIR})
target_link_libraries(anear_bench PRIVATE ${program_library} benchmark::benchmark TBB::tbb fmt::fmt
                                          anear::redis anear::themis PkgConfig::anear_uring SQLite::SQLite3)
target_compile_definitions(anear_bench PRIVATE ANEAR_SQL_SERVER="$<TARGET_FILE:sql_server>")
find_package(Taskflow 4 QUIET PATHS ${PROJECT_SOURCE_DIR}/build/taskflow)
if(Taskflow_FOUND)
  target_link_libraries(anear_bench PRIVATE Taskflow::Taskflow)
  target_compile_definitions(anear_bench PRIVATE ANEAR_WITH_TASKFLOW)
endif()
add_dependencies(anear_bench sql_server)
use_remote_helper(anear_bench)
