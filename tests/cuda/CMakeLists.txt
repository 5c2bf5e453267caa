# The tests of ../backend and of this folder are compiled once, and linked with the emulator and with the real kernels.

# attend_internal without attend_cuda.
add_library(cuda_test_base INTERFACE)
target_compile_features(cuda_test_base INTERFACE cxx_std_23)
target_include_directories(cuda_test_base INTERFACE ${PROJECT_SOURCE_DIR}/include ..)
target_compile_definitions(cuda_test_base INTERFACE
  ATTEND_CUDA ATTEND_TEST_GPU ATTEND_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
target_compile_options(cuda_test_base INTERFACE -O1)
target_link_libraries(cuda_test_base INTERFACE attend_flags $<TARGET_NAME_IF_EXISTS:attend_own_kernels>
  Threads::Threads Eigen3::Eigen nlohmann_json::nlohmann_json GTest::gmock)

# Two units. Only one of them compiles the task classes.
file(GLOB sources CONFIGURE_DEPENDS ../backend/*_test.cpp *_test.cpp)
list(FILTER sources EXCLUDE REGEX "/emulat[^/]*$")
set(models ${sources})
list(FILTER models INCLUDE REGEX "(classifier|generator|model)[^/]*$")
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP operations)
set_source_files_properties(${models} PROPERTIES UNITY_GROUP models)
add_library(cuda_suite OBJECT ${sources})
set_target_properties(cuda_suite PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
target_link_libraries(cuda_suite PUBLIC cuda_test_base)

add_library(gpu_main OBJECT gpu_main.cpp)
target_link_libraries(gpu_main PUBLIC cuda_test_base)

add_executable(test_gpu)
target_link_libraries(test_gpu PRIVATE cuda_suite gpu_main attend_cuda)
add_test(NAME Gpu COMMAND test_gpu --gtest_brief=1)
set_tests_properties(Gpu PROPERTIES SKIP_REGULAR_EXPRESSION "PASSED  . 0 tests...  SKIPPED")

# Without sm_90a, a Hopper runs the instructions that the other GPUs use.
attend_cuda_library(attend_cuda_warps "80;90-real" EXCLUDE_FROM_ALL)
add_executable(test_gpu_warps EXCLUDE_FROM_ALL)
target_link_libraries(test_gpu_warps PRIVATE cuda_suite gpu_main attend_cuda_warps)

# The kernels and the emulator always have the sanitizers. The shared objects follow ATTEND_SANITIZE.
file(GLOB emulator CONFIGURE_DEPENDS emulator/*.cpp)
add_executable(test_emulated ${emulator} emulator_test.cpp emulated_main.cpp)
target_include_directories(test_emulated BEFORE PRIVATE emulator)
target_include_directories(test_emulated SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_compile_options(test_emulated PRIVATE -Wno-unknown-pragmas $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
if(NOT ATTEND_SANITIZE)
  target_compile_options(test_emulated PRIVATE -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_link_options(test_emulated PRIVATE -fsanitize=address,undefined)
endif()
target_link_libraries(test_emulated PRIVATE cuda_suite)
add_test(NAME Emulated.Hopper COMMAND test_emulated --gtest_brief=1)
add_test(NAME Emulated.Ampere COMMAND test_emulated --gtest_brief=1 --gtest_filter=*LongAttention* --no-warpgroups)
set_tests_properties(Gpu Emulated.Hopper Emulated.Ampere PROPERTIES LABELS cuda)
