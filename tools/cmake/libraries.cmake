# The library, and the optional targets beside it.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(tl-expected REQUIRED)
pkg_check_modules(anear_hwloc REQUIRED IMPORTED_TARGET hwloc>=2.4)
pkg_check_modules(anear_uring REQUIRED IMPORTED_TARGET liburing>=2.3)

# The soname stays for as long as the ABI of the C interface does. exports.map ties C++ programs to one release.
set(abi_version 1)
configure_file(${CMAKE_CURRENT_LIST_DIR}/exports.map.in exports.map @ONLY)

function(add_anear_library target name)
  add_library(${target} ${ARGN})
  add_library(anear::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON
                                             CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
                                             SOVERSION ${abi_version} VERSION ${abi_version}.${PROJECT_VERSION}
                                             INSTALL_RPATH $ORIGIN)
  target_include_directories(${target} PRIVATE runtime/src)
  # Under clang that flag would give a function two addresses.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
  if(BUILD_SHARED_LIBS)
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)  # or dlclose would keep it
    target_link_options(${target} PRIVATE LINKER:--version-script=${PROJECT_BINARY_DIR}/exports.map)
  else()
    target_compile_definitions(${target} PRIVATE ANEAR_BUILDING_STATIC)
  endif()
endfunction()

# A project that embeds anear builds one only if it links it.
function(add_anear_component folder)
  cmake_path(GET folder FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS runtime/src/${folder}/*.cpp)
  add_anear_library(anear_${name} ${name} ${sources})
  target_link_libraries(anear_${name} PUBLIC anear)
  if(NOT ANEAR_INSTALL)
    set_target_properties(anear_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

add_anear_library(anear anear)
set(library_folders deque sched topology runtime)
foreach(folder IN LISTS library_folders)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/src/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/src/(prometheus|remote/redis|remote/warden|themis)/[a-z_]+\\.cpp$")
  target_sources(anear PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP rest)
  target_include_directories(anear PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${folder}/include>)
endforeach()
# The path of a task is compiled as one unit, so that it is inlined without link-time optimization.
file(GLOB task_path CONFIGURE_DEPENDS runtime/src/queues/*.cpp runtime/src/tasks/*.cpp runtime/src/workers/*.cpp
     runtime/src/coroutines/suspension.cpp runtime/src/io/uring.cpp runtime/src/io/perform.cpp runtime/src/io/request.cpp
     runtime/src/io/file.cpp runtime/src/io/descriptor.cpp runtime/src/io/page_cache.cpp
     runtime/src/core/core.cpp runtime/src/core/layout.cpp runtime/src/core/steady_time.cpp
     runtime/src/telemetry/notes.cpp runtime/src/telemetry/tracer.cpp)
set_source_files_properties(${task_path} PROPERTIES UNITY_GROUP task_path)
# A program that links the static library gets these only if it uses them.
foreach(front c remote)
  file(GLOB sources CONFIGURE_DEPENDS runtime/src/${front}/*.cpp)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${front})
endforeach()
set_target_properties(anear PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
target_include_directories(anear INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_definitions(anear PRIVATE ANEAR_VERSION="${PROJECT_VERSION}")
target_compile_features(anear PUBLIC cxx_std_20)
target_link_libraries(anear PUBLIC tl::expected Threads::Threads PRIVATE PkgConfig::anear_hwloc PkgConfig::anear_uring)

# The library carries the process pool's warden, so that a program that links it needs no other file.
add_executable(anear_warden runtime/src/remote/warden/main.cpp)
set_target_properties(anear_warden PROPERTIES OUTPUT_NAME anear-warden UNITY_BUILD OFF SKIP_BUILD_RPATH ON)
target_include_directories(anear_warden PRIVATE runtime/src)
target_compile_options(anear_warden PRIVATE -fno-exceptions -fno-sanitize=all)
target_link_options(anear_warden PRIVATE -fno-sanitize=all -s LINKER:--as-needed)
set(warden_image ${PROJECT_BINARY_DIR}/generated/$<CONFIG>/warden_image.cpp)
add_custom_command(OUTPUT ${warden_image} DEPENDS anear_warden ${CMAKE_CURRENT_LIST_DIR}/embed-warden.cmake VERBATIM
                   COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:anear_warden> -DSOURCE=${warden_image}
                           -P ${CMAKE_CURRENT_LIST_DIR}/embed-warden.cmake)
target_sources(anear PRIVATE ${warden_image})

# The same library, for a program that needs no C++ compiler.
add_library(anear_c INTERFACE)
add_library(anear::c ALIAS anear_c)
set_target_properties(anear_c PROPERTIES EXPORT_NAME c)
target_include_directories(anear_c INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>
                                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(anear_c INTERFACE $<LINK_ONLY:anear>)
if(NOT BUILD_SHARED_LIBS)
  target_link_libraries(anear_c INTERFACE stdc++ m)
endif()

add_anear_component(themis)
target_include_directories(anear_themis PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include/anear/themis>
                                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/anear/themis>)

pkg_check_modules(anear_prometheus_core QUIET IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(anear_prometheus_pull QUIET IMPORTED_TARGET prometheus-cpp-pull)
if(anear_prometheus_core_FOUND)
  add_anear_component(prometheus)
  target_link_libraries(anear_prometheus PUBLIC PkgConfig::anear_prometheus_core)
endif()

pkg_check_modules(anear_hiredis QUIET IMPORTED_TARGET hiredis>=0.14)
if(anear_hiredis_FOUND)
  add_anear_component(remote/redis)
  target_link_libraries(anear_redis PRIVATE PkgConfig::anear_hiredis)
endif()
