# attend::cuda, the one compiled part. With it, attend::attend links it and the task classes may choose a GPU.

# Ampere, and its PTX for every later GPU; and Hopper with its own matrix instructions.
set(ATTEND_CUDA_ARCHITECTURES "80;90a-real" CACHE STRING "The GPUs to compile for, as in CUDA_ARCHITECTURES")
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 80)  # only for CMake's test of the compiler
endif()
enable_language(CUDA)
find_package(CUDAToolkit 13 REQUIRED)

function(attend_cuda_library name architectures)
  add_library(${name} STATIC ${ARGN} ${PROJECT_SOURCE_DIR}/include/attend/cuda/device/attend.cu)
  set_target_properties(${name} PROPERTIES
    CUDA_ARCHITECTURES "${architectures}" CUDA_RUNTIME_LIBRARY None POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(${name} PRIVATE --expt-relaxed-constexpr --threads=0)
  if(CMAKE_VERSION VERSION_LESS 3.25.2)  # which does not know this flag of nvcc's
    target_compile_options(${name} PRIVATE -std=c++20)
  else()
    target_compile_features(${name} PRIVATE cuda_std_20)
  endif()
  target_link_libraries(${name} PRIVATE CUDA::cudart_static CUDA::cublasLt)
endfunction()

attend_cuda_library(attend_cuda "${ATTEND_CUDA_ARCHITECTURES}")
add_library(attend::cuda ALIAS attend_cuda)
set_target_properties(attend_cuda PROPERTIES EXPORT_NAME cuda)
target_compile_definitions(attend_cuda INTERFACE ATTEND_CUDA)
target_link_libraries(attend INTERFACE attend_cuda)
