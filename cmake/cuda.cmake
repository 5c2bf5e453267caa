# attend::cuda, the CUDA kernels. With it, attend::attend links it and the task classes may choose a GPU.

# Ampere, and its PTX for every later GPU; and Hopper with its own matrix instructions.
set(ATTEND_CUDA_ARCHITECTURES "80;90a-real" CACHE STRING "The GPUs to compile for, as in CUDA_ARCHITECTURES")
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 80)  # only for CMake's test of the compiler
endif()

# CUDA 13 takes no GCC after 15, so an older one compiles the host's half of the one file that nvcc sees.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND NOT CMAKE_CUDA_HOST_COMPILER AND NOT DEFINED ENV{CUDAHOSTCXX})
  find_program(ATTEND_CUDA_HOST_COMPILER NAMES g++-15 g++-14 g++-13 g++-12)
  if(ATTEND_CUDA_HOST_COMPILER)
    set(CMAKE_CUDA_HOST_COMPILER ${ATTEND_CUDA_HOST_COMPILER})
  endif()
endif()
enable_language(CUDA)
find_package(CUDAToolkit 13 REQUIRED)

function(attend_cuda_library name architectures)
  add_library(${name} STATIC ${ARGN} ${PROJECT_SOURCE_DIR}/include/attend/cuda/device/attend.cu)
  set_target_properties(${name} PROPERTIES
    CUDA_ARCHITECTURES "${architectures}" CUDA_RUNTIME_LIBRARY None POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(${name} PRIVATE --expt-relaxed-constexpr --threads=0)
  target_compile_features(${name} PRIVATE cuda_std_20)  # the newest that CUDA 13 has
  target_link_libraries(${name} PRIVATE CUDA::cudart_static CUDA::cublasLt)
endfunction()

attend_cuda_library(attend_cuda "${ATTEND_CUDA_ARCHITECTURES}")
add_library(attend::cuda ALIAS attend_cuda)
set_target_properties(attend_cuda PROPERTIES EXPORT_NAME cuda)
target_compile_definitions(attend_cuda INTERFACE ATTEND_CUDA)
target_link_libraries(attend INTERFACE attend_cuda)
