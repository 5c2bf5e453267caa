set(ATTEND_ARCH native CACHE STRING
  "The -march of this project's own programs; portable for every processor; empty for the compiler's default")
set(ATTEND_SANITIZE "" CACHE STRING "The -fsanitize of this project's own programs, such as address,undefined")
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

set(attend_own_flags -Wall -Wextra)
if(ATTEND_SANITIZE)
  list(APPEND attend_own_flags -fsanitize=${ATTEND_SANITIZE} -fno-sanitize-recover=all)
endif()

# This project's flags alone, for a program that compiles its kernels from the headers as a user's does.
add_library(attend_flags INTERFACE)
target_compile_options(attend_flags INTERFACE ${attend_own_flags})
target_link_options(attend_flags INTERFACE ${attend_own_flags})

# What the command, tests, benchmarks and examples link. They share one compilation of the kernels.
add_library(attend_internal INTERFACE)
target_link_libraries(attend_internal INTERFACE attend attend_flags)
if(ATTEND_ARCH STREQUAL portable)
  target_link_libraries(attend_internal INTERFACE attend::portable)
else()
  set(arch_flag $<$<BOOL:${ATTEND_ARCH}>:-march=${ATTEND_ARCH}>)
  target_compile_options(attend_flags INTERFACE ${arch_flag})
  attend_kernel_unit(own_kernels ${PROJECT_SOURCE_DIR}/src/kernels.cpp
    ${attend_own_flags} ${arch_flag} -DATTEND_ENTRY=attend_kernels_own)
  attend_kernel_unit(own_choice ${PROJECT_SOURCE_DIR}/src/choose.cpp
    ${attend_own_flags} ${arch_flag} -DATTEND_ENTRIES=attend_kernels_own)
  add_library(attend_own_kernels STATIC $<TARGET_OBJECTS:own_kernels> $<TARGET_OBJECTS:own_choice>)
  target_compile_definitions(attend_own_kernels INTERFACE ATTEND_COMPILED_KERNELS)
  target_link_libraries(attend_internal INTERFACE attend_own_kernels)
endif()
