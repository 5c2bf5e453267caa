cmake_minimum_required(VERSION 3.24)
project(attend VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Header-only tensors, attention and transformer models on Eigen")

option(ATTEND_BUILD_EXAMPLES "Build the examples and the attend command" ${PROJECT_IS_TOP_LEVEL})
option(ATTEND_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(ATTEND_BUILD_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(ATTEND_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(ATTEND_CUDA "Add the back end for NVIDIA GPUs" OFF)
set(ATTEND_ARCH native CACHE STRING "The -march of this project's own programs; empty for the compiler's default")
set(ATTEND_SANITIZE "" CACHE STRING "The -fsanitize of this project's own programs, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

include(GNUInstallDirs)
include(scripts/cmake/dependencies.cmake)

# The library. It forces no flag on its users; attend::native adds the one that makes it fast.
find_package(Threads REQUIRED)
attend_require(Eigen3)
attend_require(nlohmann_json)
add_library(attend INTERFACE)
add_library(attend::attend ALIAS attend)
target_compile_features(attend INTERFACE cxx_std_20)
target_include_directories(attend INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(attend INTERFACE
  Threads::Threads $<BUILD_INTERFACE:Eigen3::Eigen> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

if(ATTEND_CUDA)
  include(scripts/cmake/cuda.cmake)
endif()

add_library(attend_native INTERFACE)
add_library(attend::native ALIAS attend_native)
set_target_properties(attend_native PROPERTIES EXPORT_NAME native)
target_link_libraries(attend_native INTERFACE attend)
target_compile_options(attend_native INTERFACE $<$<COMPILE_LANG_AND_ID:CXX,GNU,Clang,AppleClang>:-march=native>)

# What the tests, benchmarks and examples link: the library with this project's own flags.
add_library(attend_internal INTERFACE)
target_link_libraries(attend_internal INTERFACE attend)
target_compile_options(attend_internal INTERFACE -Wall -Wextra $<$<BOOL:${ATTEND_ARCH}>:-march=${ATTEND_ARCH}>)
if(ATTEND_SANITIZE)
  target_compile_options(attend_internal INTERFACE -fsanitize=${ATTEND_SANITIZE} -fno-sanitize-recover=all)
  target_link_options(attend_internal INTERFACE -fsanitize=${ATTEND_SANITIZE})
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(ATTEND_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(ATTEND_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(ATTEND_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(ATTEND_INSTALL)
  include(scripts/cmake/install.cmake)
endif()
