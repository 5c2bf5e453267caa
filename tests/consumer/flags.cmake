# What a user's own flags and includes do: runs one CHECK with the compiler CXX and the folders EIGEN and JSON.
include(${CMAKE_CURRENT_LIST_DIR}/support.cmake)

file(WRITE ${work}/attention.cpp "#include <attend/nn/rope_attention.hpp>\n#include <attend/ops.hpp>\n")
set(compile ${compiler} ${work}/attention.cpp)

if(CHECK STREQUAL "FastMathIsRefused")
  execute_process(COMMAND ${compile} -ffast-math -E OUTPUT_QUIET ERROR_VARIABLE errors)
  expect_match("${errors}" "error.*add -fno-finite-math-only")
  run(${compile} -ffast-math -fno-finite-math-only -E)
elseif(CHECK STREQUAL "AttentionNeedsNoText")
  run(${compile} -M)
  expect_match("${output}" "attend/nn/rope_attention.hpp")
  if(output MATCHES "(nlohmann|attend/text)/[a-z_]+\\.hpp")
    message(FATAL_ERROR "attention pulls in ${CMAKE_MATCH_0}")
  endif()
elseif(CHECK STREQUAL "QtAndWindowsMacros")
  file(WRITE ${work}/macros.cpp [[
#define emit
#define signals public
#define slots
#define foreach(variable, container) for (variable : container)
#define forever for (;;)
#define near
#define far
#define pascal
#define small char
#define hyper long long
#define interface struct
#define ERROR 0
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#include <attend/attend.hpp>
]])
  run(${compiler} -fsyntax-only ${work}/macros.cpp)
elseif(CHECK STREQUAL "IntelSyntax")
  # The operands are reversed in silence if the order is written for one dialect, so the machine code is compared.
  file(WRITE ${work}/dot.cpp [[
#include <attend/simd/dot.hpp>
using namespace attend::simd;
template <class Dot> Vec<float> step(Vec<float> s, Vec<float> a, Vec<float> b) {
  return Dot::accumulate(s, Dot::add(a, b), b);
}
auto int8 = step<Int8Dot>, int16 = step<Int16Dot>, fp32 = step<Winograd<FloatDot<float>>>;
]])
  foreach(arch "x86-64-v4;-mavx512vnni" "x86-64-v3;-mavxvnni")
    foreach(dialect att intel)
      run(${compiler} -O1 -march=${arch} -masm=${dialect} -c ${work}/dot.cpp -o ${work}/dot.o)
      run(objdump -d ${work}/dot.o)
      set(${dialect} "${output}")
    endforeach()
    expect_match("${att}" vpdpbusd)
    if(NOT att STREQUAL intel)
      message(FATAL_ERROR "-masm=intel gives other code:\n${att}\n${intel}")
    endif()
  endforeach()
else()
  message(FATAL_ERROR "there is no check ${CHECK}")
endif()
file(REMOVE_RECURSE ${work})
