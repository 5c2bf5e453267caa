# A user's project. tests/consumer/ways.cmake copies it elsewhere, and adds app.cpp and use-attend.cmake.
cmake_minimum_required(VERSION 4.4)
project(app CXX)
enable_testing()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

set(build_type_before "${CMAKE_BUILD_TYPE}")
find_package(Threads)  # so that what it caches is not counted as attend's
get_directory_property(cached_before CACHE_VARIABLES)

include(use-attend.cmake)

get_directory_property(clutter CACHE_VARIABLES)
list(REMOVE_ITEM clutter ${cached_before})
list(FILTER clutter EXCLUDE REGEX "^attend_|^ATTEND_(BUILD_.*|INSTALL|CUDA|OLDER_COMPILER|PORTABLE_SETS)$|^(Eigen3|nlohmann_json)_DIR$")
list(FILTER clutter EXCLUDE REGEX "^FIND_PACKAGE_MESSAGE_|${ALSO_CACHED}")
if(clutter)
  message(FATAL_ERROR "attend left in the cache: ${clutter}")
endif()
if(NOT "${CMAKE_BUILD_TYPE}" STREQUAL "${build_type_before}" OR CMAKE_PROJECT_VERSION)
  message(FATAL_ERROR "attend set the build type '${CMAKE_BUILD_TYPE}' or the version '${CMAKE_PROJECT_VERSION}'")
endif()
