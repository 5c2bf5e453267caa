# The command's parts, and the real binary from end to end.
file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(test_cli ${sources})
set_target_properties(test_cli PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(test_cli PRIVATE $<$<CONFIG:Release>:-O1>)
target_include_directories(test_cli PRIVATE ..)
target_compile_definitions(test_cli PRIVATE
  ATTEND_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures" ATTEND_COMMAND="$<TARGET_FILE:attend_cli>"
  ATTEND_SCRIPTS="${PROJECT_SOURCE_DIR}/scripts")
target_link_libraries(test_cli PRIVATE attend_cli_support GTest::gmock GTest::gtest_main)
add_dependencies(test_cli attend_cli imdb_finetune)
if(TARGET mpi_finetune AND MPIEXEC_EXECUTABLE)
  target_compile_definitions(test_cli PRIVATE ATTEND_MPIEXEC="${MPIEXEC_EXECUTABLE}")
  add_dependencies(test_cli mpi_finetune)
endif()
gtest_discover_tests(test_cli DISCOVERY_MODE PRE_TEST ${on_the_cpu})

add_test(NAME Example.AnnotatedTransformer COMMAND annotated_transformer)  # it fails unless it learns to copy
