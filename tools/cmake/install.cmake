# Installs the library, its headers, and the files that find_package and pkg-config read.
include(CMakePackageConfigHelpers)

install(TARGETS anear EXPORT anear-targets)
foreach(folder IN LISTS library_folders)
  install(DIRECTORY ${folder}/include/ TYPE INCLUDE)
endforeach()
install(FILES LICENSE TYPE DOC)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/anear)
install(EXPORT anear-targets NAMESPACE anear:: DESTINATION ${package_directory})
if(TARGET anear_prometheus)
  install(TARGETS anear_prometheus EXPORT anear-prometheus-targets)
  install(EXPORT anear-prometheus-targets NAMESPACE anear:: DESTINATION ${package_directory})
  install(FILES tools/prometheus/alerts.yml DESTINATION ${CMAKE_INSTALL_DATADIR}/anear)
endif()
write_basic_package_version_file(anear-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/anear-config.cmake ${CMAKE_CURRENT_LIST_DIR}/anear-jemalloc.cmake
              ${PROJECT_BINARY_DIR}/anear-config-version.cmake DESTINATION ${package_directory})

# Paths count from the .pc file itself, so `cmake --install --prefix` needs no new configuration.
file(RELATIVE_PATH pc_to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/anear.pc.in anear.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/anear.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
