# Other people's builds. Each test is a CMake script. These compile the README's program once more, so they run
# only under `ctest -C Full`.
set(slow FetchContent PkgConfig PackageOfFetchedDependencies)

function(attend_consumer_test name script)
  if(name IN_LIST slow)
    set(when CONFIGURATIONS Full)
  endif()
  add_test(NAME Consumer.${name} ${when} COMMAND ${CMAKE_COMMAND} -DCXX=${CMAKE_CXX_COMPILER} ${ARGN}
    "-DEIGEN=$<TARGET_PROPERTY:Eigen3::Eigen,INTERFACE_INCLUDE_DIRECTORIES>"
    "-DJSON=$<TARGET_PROPERTY:nlohmann_json::nlohmann_json,INTERFACE_INCLUDE_DIRECTORIES>"
    -P ${CMAKE_CURRENT_SOURCE_DIR}/${script})
  set_tests_properties(Consumer.${name} PROPERTIES SKIP_REGULAR_EXPRESSION "Skipped: ")
endfunction()

foreach(check FastMathIsRefused AttentionNeedsNoText QtAndWindowsMacros)
  attend_consumer_test(${check} flags.cmake -DCHECK=${check})
endforeach()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|amd64")
  attend_consumer_test(IntelSyntax flags.cmake -DCHECK=IntelSyntax)
endif()
attend_consumer_test(TheManualCompiles manual.cmake)

# The consumers take each dependency from where this build took it.
set(fetched)
foreach(dependency Eigen3 nlohmann_json)
  if(NOT ${dependency}_FOUND)
    list(APPEND fetched ${dependency})
  endif()
endforeach()
list(JOIN fetched , fetched)
set(origins -DEigen3_DIR=${Eigen3_DIR} -Dnlohmann_json_DIR=${nlohmann_json_DIR})
foreach(way FindPackage FetchContent AddSubdirectory PkgConfig)
  attend_consumer_test(${way} ways.cmake -DWAYS=${way} -DFETCHED=${fetched} ${origins})
endforeach()
attend_consumer_test(PackageOfFetchedDependencies ways.cmake
  -DWAYS=FindPackage,PkgConfig -DFETCHED=Eigen3,nlohmann_json)

if(ATTEND_INSTALL AND TARGET attend_cli)
  attend_consumer_test(InstalledCommand command.cmake -DBUILD=${PROJECT_BINARY_DIR})
endif()
