include(CMakePackageConfigHelpers)

# The package finds each dependency that came from the system. The headers of a fetched one are installed with it.
set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/attend)
set(system_dependencies)
macro(attend_export_dependency name target headers)
  if(${name}_FOUND)
    list(APPEND system_dependencies ${name})
    target_link_libraries(attend INTERFACE $<INSTALL_INTERFACE:${target}>)
  else()
    install(DIRECTORY ${headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/attend/dependencies)
    target_include_directories(attend INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/attend/dependencies>)
  endif()
endmacro()
attend_export_dependency(Eigen3 Eigen3::Eigen ${eigen3_SOURCE_DIR}/Eigen)
attend_export_dependency(nlohmann_json nlohmann_json::nlohmann_json ${nlohmann_json_SOURCE_DIR}/include/nlohmann)

if(ATTEND_CUDA)
  list(APPEND system_dependencies CUDAToolkit)
  install(TARGETS attend_cuda EXPORT attend-targets)
  set(any_architecture)
else()
  set(any_architecture ARCH_INDEPENDENT)
endif()

configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/attend-config.cmake.in attend-config.cmake
  INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(attend-config-version.cmake COMPATIBILITY SameMinorVersion ${any_architecture})

install(DIRECTORY include/ TYPE INCLUDE)
install(TARGETS attend attend_native EXPORT attend-targets)
install(EXPORT attend-targets NAMESPACE attend:: DESTINATION ${package_dir})
install(FILES ${PROJECT_BINARY_DIR}/attend-config.cmake ${PROJECT_BINARY_DIR}/attend-config-version.cmake
  DESTINATION ${package_dir})
install(FILES LICENSE TYPE DOC)
if(TARGET attend_cli)
  install(TARGETS attend_cli)
endif()
