cmake_minimum_required(VERSION 4.4)
project(attend LANGUAGES CXX DESCRIPTION "Header-only tensors, attention and transformer models on Eigen")
set(PROJECT_VERSION 0.1.0)  # given to project(), it would become the version of a parent project that has none

option(ATTEND_BUILD_EXAMPLES "Build the examples and the attend command" ${PROJECT_IS_TOP_LEVEL})
option(ATTEND_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(ATTEND_BUILD_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(ATTEND_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(ATTEND_CUDA "Add the back end for NVIDIA GPUs" OFF)
option(ATTEND_OLDER_COMPILER "Try a compiler that is older than attend supports, such as a cross compiler" OFF)

set(oldest_GNU 16)
set(oldest_Clang 22)
if(CMAKE_CXX_COMPILER_VERSION VERSION_LESS "${oldest_${CMAKE_CXX_COMPILER_ID}}" AND NOT ATTEND_OLDER_COMPILER)
  message(FATAL_ERROR "attend needs GCC ${oldest_GNU} or Clang ${oldest_Clang}, and ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_VERSION}. To try it all the same, pass -DATTEND_OLDER_COMPILER=ON.")
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

include(cmake/dependencies.cmake)

# The library. It forces no flag on its users, but for two that MinGW needs; attend::native makes it fast.
find_package(Threads REQUIRED)
attend_require(Eigen3)
attend_require(nlohmann_json)
add_library(attend INTERFACE)
add_library(attend::attend ALIAS attend)
target_compile_features(attend INTERFACE cxx_std_23)
target_include_directories(attend INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(attend INTERFACE
  Threads::Threads $<BUILD_INTERFACE:Eigen3::Eigen> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
set(mingw $<AND:$<PLATFORM_ID:Windows>,$<COMPILE_LANG_AND_ID:CXX,GNU>>)
target_compile_options(attend INTERFACE
  $<${mingw}:-Wa$<COMMA>-mbig-obj>                      # an unoptimized model has too many sections
  $<${mingw}:-Wa$<COMMA>-muse-unaligned-vector-move>)   # g++ spills wide vectors to an unaligned stack

if(ATTEND_CUDA)
  include(cmake/cuda.cmake)
endif()

add_library(attend_native INTERFACE)
add_library(attend::native ALIAS attend_native)
set_target_properties(attend_native PROPERTIES EXPORT_NAME native)
target_link_libraries(attend_native INTERFACE attend)
target_compile_options(attend_native INTERFACE $<$<COMPILE_LANG_AND_ID:CXX,GNU,Clang,AppleClang>:-march=native>)

include(cmake/portable.cmake)
if(ATTEND_BUILD_EXAMPLES OR ATTEND_BUILD_TESTS OR ATTEND_BUILD_BENCHMARKS)
  include(cmake/own-programs.cmake)
endif()
attend_add_portable(${PROJECT_SOURCE_DIR}/src ${attend_own_flags})  # it is compiled only if something links it
if(TARGET attend_portable)
  add_library(attend::portable ALIAS attend_portable)
elseif(ATTEND_ARCH STREQUAL portable)
  message(FATAL_ERROR "ATTEND_ARCH=portable needs x86-64 or aarch64, ELF objects as on Linux, and objcopy")
endif()

if(ATTEND_BUILD_EXAMPLES)
  add_subdirectory(cli)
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
  include(cmake/install.cmake)
endif()
