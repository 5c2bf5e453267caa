set(ATTEND_ARCH native CACHE STRING "The -march of this project's own programs; empty for the compiler's default")
set(ATTEND_SANITIZE "" CACHE STRING "The -fsanitize of this project's own programs, such as address,undefined")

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
