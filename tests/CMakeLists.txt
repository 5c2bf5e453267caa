attend_require(GTest)
include(GoogleTest)

set(on_the_cpu PROPERTIES ENVIRONMENT CUDA_VISIBLE_DEVICES=)  # or Device::automatic would take a GPU

# One program for each folder of include/attend, and one for what every back end must do. Its files compile as one
# unit, so the headers are parsed once. The kernels are linked in, so the rest needs little optimization.
foreach(folder core runtime simd cpu ops io text nn models train tasks backend)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  add_executable(test_${folder} ${sources})
  set_target_properties(test_${folder} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(test_${folder} PRIVATE .)
  target_compile_definitions(test_${folder} PRIVATE ATTEND_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures"
    $<$<BOOL:${CMAKE_CROSSCOMPILING}>:ATTEND_EMULATED>)
  target_compile_options(test_${folder} PRIVATE $<$<CONFIG:Release>:-O1>)
  target_link_libraries(test_${folder} PRIVATE attend_internal GTest::gmock GTest::gtest_main)
  gtest_discover_tests(test_${folder} DISCOVERY_MODE PRE_TEST ${on_the_cpu})
endforeach()

# simd/ lies behind the table, so its tests are compiled for each instruction set. scripts/check-portable runs them.
attend_list_instruction_sets()
add_custom_target(test_simd_sets)
foreach(name IN LISTS sets)
  add_executable(test_simd_${name} EXCLUDE_FROM_ALL simd/simd_test.cpp)
  set_target_properties(test_simd_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_compile_options(test_simd_${name} PRIVATE ${${name}_flags} -O1)
  target_link_libraries(test_simd_${name} PRIVATE attend GTest::gtest GTest::gtest_main)
  add_dependencies(test_simd_sets test_simd_${name})
endforeach()

# A header inherits its user's flags. -ffast-math alone is refused, and this is what the error tells them to write.
add_executable(test_fast_math backend/attention_edges_test.cpp)
target_include_directories(test_fast_math PRIVATE .)
target_compile_definitions(test_fast_math PRIVATE ATTEND_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
target_compile_options(test_fast_math PRIVATE -ffast-math -fno-finite-math-only)
target_link_options(test_fast_math PRIVATE -ffast-math)
target_link_libraries(test_fast_math PRIVATE attend attend_flags GTest::gmock GTest::gtest_main)
set_target_properties(test_fast_math PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_test(NAME FastMath.MaskedRows COMMAND test_fast_math)

# scripts/fuzz builds these. They are listed so that clang-tidy finds how to compile them.
file(GLOB sources CONFIGURE_DEPENDS fuzz/*.cpp)
add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${sources})
target_include_directories(fuzz_sources PRIVATE .)
target_compile_definitions(fuzz_sources PRIVATE ATTEND_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
target_link_libraries(fuzz_sources PRIVATE attend_internal)

if(ATTEND_CUDA)
  add_subdirectory(cuda)
endif()

add_subdirectory(consumer)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|amd64" AND NOT ATTEND_SANITIZE)
  add_subdirectory(mixed)
endif()

if(ATTEND_BUILD_EXAMPLES)
  add_subdirectory(cli)
  add_test(NAME Example.RopeAttention COMMAND rope_attention)  # it fails if its two runs differ
  add_test(NAME Example.AttentionWalkthrough COMMAND attention_walkthrough heat_map.svg)
  add_test(NAME Example.Attention COMMAND attention)
  set(models ${CMAKE_CURRENT_SOURCE_DIR}/fixtures/models)
  add_test(NAME Example.FromMemory COMMAND from_memory ${models}/bert good)
  add_test(NAME Example.HostThreads COMMAND host_threads ${models}/bert good)
  add_test(NAME Example.SemanticSearch COMMAND sh -c "echo good | \"$@\"" sh
    $<TARGET_FILE:semantic_search> ${models}/bert ${models}/bert-linear-head film)
  set_tests_properties(Example.FromMemory Example.HostThreads PROPERTIES PASS_REGULAR_EXPRESSION "^good 0.522")
  set_tests_properties(Example.SemanticSearch PROPERTIES PASS_REGULAR_EXPRESSION "^0[.][0-9]+ good")
endif()
