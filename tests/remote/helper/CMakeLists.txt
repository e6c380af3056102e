add_executable(remote_helper main.cpp)
target_link_libraries(remote_helper PRIVATE anear::redis)
configure_file(../../.clang-tidy . COPYONLY)  # for the unity sources

function(use_remote_helper program)
  target_compile_definitions(${program} PRIVATE ANEAR_REMOTE_HELPER="$<TARGET_FILE:remote_helper>")
  add_dependencies(${program} remote_helper)
endfunction()
