# Defines anear::jemalloc where jemalloc is installed. A program that links it gets jemalloc as its malloc, and as the
# allocator behind NodeMemory. anear refers to jemalloc only weakly, so the linker must not drop it as unneeded.
find_library(ANEAR_JEMALLOC_LIBRARY jemalloc)
if(ANEAR_JEMALLOC_LIBRARY AND NOT TARGET anear::jemalloc)
  add_library(anear::jemalloc INTERFACE IMPORTED GLOBAL)
  target_link_libraries(anear::jemalloc INTERFACE anear::anear
                        "-Wl,--push-state,--no-as-needed,${ANEAR_JEMALLOC_LIBRARY},--pop-state")
endif()
