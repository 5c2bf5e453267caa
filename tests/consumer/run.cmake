# Installs the build in BUILD, builds this folder's project against it with no flags, and checks that the
# program and the installed command both classify with the model in MODEL as Transformers does.
set(work ${BUILD}/consumer)
file(REMOVE_RECURSE ${work})
macro(run)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
endmacro()

run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${work}/prefix)
run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR} -B ${work}/build -DCMAKE_PREFIX_PATH=${work}/prefix)
run(${CMAKE_COMMAND} --build ${work}/build)

file(READ ${MODEL}/expected.json expected)
string(JSON text GET "${expected}" cases 0 text)
string(JSON label GET "${expected}" cases 0 label)
foreach(command "${work}/build/sentiment;${MODEL}" "${work}/prefix/bin/attend;classify;--model;${MODEL}")
  run(${command} "${text}")
  if(NOT output MATCHES "${label}")
    message(FATAL_ERROR "${command} printed '${output}', expected ${label}")
  endif()
endforeach()
