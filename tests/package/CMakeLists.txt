# A project that uses an installed anear. `check` builds it outside the checkout.
cmake_minimum_required(VERSION 3.22)
project(consumer CXX)
find_package(anear 0.1 REQUIRED)
add_executable(consumer consumer.cpp)
target_compile_options(consumer PRIVATE -Wall -Wextra -Werror)
target_link_libraries(consumer PRIVATE anear::anear)
add_executable(with_jemalloc with_jemalloc.cpp)
target_link_libraries(with_jemalloc PRIVATE anear::jemalloc)
