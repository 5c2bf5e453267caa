# What the scripts in this folder share. Each works in ${work}, a new temporary folder that stays if it fails.
cmake_minimum_required(VERSION 4.4)
set(here ${CMAKE_CURRENT_LIST_DIR})
cmake_path(SET root NORMALIZE ${here}/../..)
set(model ${root}/tests/fixtures/models/distilbert)

# For the scripts that are given the compiler CXX and the folders EIGEN and JSON.
set(includes ${root}/include ${EIGEN} ${JSON})
list(REMOVE_ITEM includes /usr/include)
list(TRANSFORM includes PREPEND -I)
set(compiler ${CXX} -std=c++23 ${includes})

# run(COMMAND...) fails the test if the command fails, and leaves what it printed in ${output}.
function(run)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output ERROR_VARIABLE errors RESULT_VARIABLE failed
    OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(failed)
    list(JOIN ARGN " " command)
    message(FATAL_ERROR "${command}\n${output}\n${errors}")
  endif()
  set(output "${output}" PARENT_SCOPE)
endfunction()

function(expect_match text pattern)
  if(NOT text MATCHES "${pattern}")
    message(FATAL_ERROR "expected '${pattern}' in:\n${text}")
  endif()
endfunction()

# The command, given a text, prints Transformers' label and the first two decimals of its score.
function(expect_classification)
  file(READ ${model}/expected.json expected)
  foreach(case 0 2)  # one of each label
    foreach(key text label score)
      string(JSON ${key} GET "${expected}" cases ${case} ${key})
    endforeach()
    string(SUBSTRING ${score} 0 4 score)
    run(${CMAKE_COMMAND} -E env CUDA_VISIBLE_DEVICES= ${ARGN} "${text}")
    expect_match("${output}" "${label}[^0-9]+${score}")
  endforeach()
endfunction()

run(mktemp -d -t attend-consumer.XXXXXX)
file(REAL_PATH ${output} work)
