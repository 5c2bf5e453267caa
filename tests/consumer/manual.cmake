# Compiles each C++ block of the manual with the compiler CXX and the folders EIGEN and JSON. MANUAL names another
# checkout's manual, such as a release's.
#
# A block with `main` is a program. Any other is the body of a function, which has the names of manual_given.hpp. It
# gets only the headers that it includes, or else all of attend.
include(${CMAKE_CURRENT_LIST_DIR}/support.cmake)
if(NOT MANUAL)
  set(MANUAL ${root})
endif()

set(blocks 0)
file(GLOB pages ${MANUAL}/README.md ${MANUAL}/docs/*.md)
foreach(page IN LISTS pages)
  file(READ ${page} text)
  string(REGEX MATCHALL "<attend/[a-z_/]+\\.hpp>" named "${text}")
  list(APPEND paths ${named})
  get_filename_component(space ${page} NAME)
  string(MAKE_C_IDENTIFIER ${space} space)
  while(text MATCHES "```cpp\n((#include [^\n]*\n)*)([^`]*(`[^`]+)*)```(.*)")
    set(headers "${CMAKE_MATCH_1}")
    set(code "#line 1 \"a block of ${page}\"\n${CMAKE_MATCH_3}")
    set(text "${CMAKE_MATCH_5}")
    if(NOT headers)
      set(headers "#include \"${here}/manual_objects.hpp\"\n")
    endif()
    string(MD5 unit "${headers}")  # blocks with the same headers share a file
    if(code MATCHES "int main\\(")
      file(WRITE ${work}/program_${blocks}.cpp "${headers}${code}")
    else()
      file(APPEND ${work}/${unit}.cpp "${headers}#include \"${here}/manual_given.hpp\"\n"
        "namespace ${space} {\nvoid block_${blocks}() {\n${code}}\n}\n")
    endif()
    math(EXPR blocks "${blocks} + 1")
  endwhile()
endforeach()
if(blocks LESS 10)
  message(FATAL_ERROR "found only ${blocks} blocks in ${MANUAL}")
endif()

# These paths have been in the manual, so users' programs may include them.
foreach(path attend io ops text train nn/rope_attention nn/rotary_embedder ops/random tasks/classifier_trainer)
  list(APPEND paths <attend/${path}.hpp>)
endforeach()
list(TRANSFORM paths PREPEND "#include ")
list(JOIN paths "\n" lines)
file(WRITE ${work}/paths.cpp "${lines}\n")
run(${compiler} -M ${work}/paths.cpp)
file(REMOVE ${work}/paths.cpp)

file(GLOB units ${work}/*.cpp)
run(${compiler} -DATTEND_COMPILED_KERNELS -fsyntax-only ${units})
message("${blocks} blocks compile")
file(REMOVE_RECURSE ${work})
