set(CMAKE_UNITY_BUILD OFF)

# Each example is a test: it exits with 0 if it did what it says.
file(GLOB examples CONFIGURE_DEPENDS *.c *.cpp)
foreach(source IN LISTS examples)
  cmake_path(GET source STEM example)
  add_executable(example_${example} ${source})
  target_link_libraries(example_${example} PRIVATE anear::anear)
  set_target_properties(example_${example} PROPERTIES LINKER_LANGUAGE CXX)  # for the sanitizers' flags
  add_test(NAME Example.${example} COMMAND example_${example})
endforeach()
target_link_libraries(example_themis PRIVATE anear::themis)
