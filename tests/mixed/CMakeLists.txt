# One program from two files with different instruction sets, linked in both orders. It is built without
# optimization, so that inline functions stay functions, and without sanitizers, which hide a mismatch of allocators.
add_library(mixed_plain OBJECT plain_file.cpp)
add_library(mixed_wide OBJECT wide_file.cpp)
foreach(file mixed_plain mixed_wide)
  target_link_libraries(${file} PUBLIC attend)
  target_compile_options(${file} PRIVATE -O0 -Wall -Wextra -march=x86-64)
endforeach()
target_compile_options(mixed_wide PRIVATE -mavx512f -mfma)

add_executable(mixed_plain_first $<TARGET_OBJECTS:mixed_plain> $<TARGET_OBJECTS:mixed_wide>)
add_executable(mixed_wide_first $<TARGET_OBJECTS:mixed_wide> $<TARGET_OBJECTS:mixed_plain>)

set(models ${CMAKE_CURRENT_SOURCE_DIR}/../fixtures/models)
set(without_avx512 [[command -v qemu-x86_64 && exec qemu-x86_64 -cpu Haswell "$@" || echo "Skipped: there is no qemu"]])
foreach(order plain_first wide_first)
  target_link_libraries(mixed_${order} PRIVATE attend)
  add_test(NAME Mixed.${order}.TensorsCross COMMAND mixed_${order} ${models} both)
  add_test(NAME Mixed.${order}.RunsWithoutAvx512
    COMMAND sh -c "${without_avx512}" sh $<TARGET_FILE:mixed_${order}> ${models} plain)
  set_tests_properties(Mixed.${order}.TensorsCross Mixed.${order}.RunsWithoutAvx512 PROPERTIES
    SKIP_REGULAR_EXPRESSION "Skipped: " ENVIRONMENT CUDA_VISIBLE_DEVICES=)
endforeach()
