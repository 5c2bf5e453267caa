# Installs the build in BUILD, and classifies with the installed command.
include(${CMAKE_CURRENT_LIST_DIR}/support.cmake)

run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${work})
expect_classification(${work}/bin/attend classify --model ${model})
file(REMOVE_RECURSE ${work})
