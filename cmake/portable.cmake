# attend::portable: the kernels once for each instruction set, and the code that picks one at run time. An installed
# package that holds no compiled copy includes this file too.

# The sets from the slowest to the fastest, and the flags of each. Every processor runs the first.
macro(attend_list_instruction_sets)
  set(sets)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64)$")
    set(sets baseline avx2 avx2_vnni avx512 avx512_vnni avx512_bf16 avx512_bf16_zen avx512_amx)
    set(baseline_flags -march=x86-64 -mtune=generic)
    set(avx2_flags -march=x86-64-v3 -mtune=generic)
    set(avx2_vnni_flags ${avx2_flags} -mavxvnni)
    set(avx512_flags -march=x86-64-v4 -mtune=generic)
    set(avx512_vnni_flags ${avx512_flags} -mavx512vnni)
    set(avx512_bf16_flags ${avx512_vnni_flags} -mavx512bf16)
    set(avx512_bf16_zen_flags ${avx512_bf16_flags} -msse4a -mtune=znver4)
    set(avx512_amx_flags ${avx512_bf16_flags} -mamx-tile -mamx-int8 -mamx-bf16)
  elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    set(sets neon neon_dot neon_bf16 neon_i8mm)
    set(neon_flags -march=armv8-a)
    set(neon_dot_flags -march=armv8.2-a+dotprod)
    set(neon_bf16_flags -march=armv8.2-a+dotprod+bf16)
    set(neon_i8mm_flags -march=armv8.2-a+dotprod+bf16+i8mm)
  endif()
endmacro()

# An object library of one file of src/. It is optimized in every build type but None, which means "my flags alone".
function(attend_kernel_unit name source)
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${source})
  set_target_properties(${name} PROPERTIES
    POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF UNITY_BUILD OFF CXX_SCAN_FOR_MODULES OFF
    AUTOMOC OFF AUTOUIC OFF AUTORCC OFF)
  target_link_libraries(${name} PRIVATE attend::attend)
  target_compile_options(${name} PRIVATE $<$<NOT:$<CONFIG:None>>:-O3> -fno-lto ${ARGN})
endfunction()

# The linker keeps one copy of each inline function, such as std::vector's, and might keep one with wide instructions.
# So a set's object is sealed: it keeps its own copy of every function, and shows only its entry. The identities of
# types stay shared, for exceptions. Only an unoptimized object has constructors, for constants of Eigen that no kernel
# uses, and they would run on every processor.
function(attend_sealed_object result unit entry)
  set(${result} ${CMAKE_CURRENT_BINARY_DIR}/${entry}.o PARENT_SCOPE)
  target_compile_options(${unit} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
  add_custom_command(OUTPUT ${entry}.o DEPENDS ${unit} $<TARGET_OBJECTS:${unit}> VERBATIM
    COMMAND ${CMAKE_OBJCOPY} --remove-section=.group --remove-section=.init_array --wildcard
      --keep-global-symbol=${entry} "--keep-global-symbol=_ZT[IS]*" $<TARGET_OBJECTS:${unit}> ${entry}.o)
endfunction()

# Defines the target attend_portable where it can be built. Further arguments are flags for its files.
function(attend_add_portable sources)
  attend_list_instruction_sets()
  if(NOT sets OR NOT CMAKE_EXECUTABLE_FORMAT STREQUAL ELF OR NOT CMAKE_OBJCOPY)
    return()
  endif()
  list(GET sets 0 oldest)
  foreach(name IN LISTS ATTEND_PORTABLE_SETS)
    if(NOT name IN_LIST sets)
      message(FATAL_ERROR "ATTEND_PORTABLE_SETS names ${name}, which is none of ${sets}")
    endif()
  endforeach()

  set(entries)
  set(objects)
  foreach(name IN LISTS sets)
    if(NOT ATTEND_PORTABLE_SETS OR name IN_LIST ATTEND_PORTABLE_SETS OR name STREQUAL oldest)
      set(entry attend_kernels_${name})
      attend_kernel_unit(${entry} ${sources}/kernels.cpp ${${name}_flags} -DATTEND_ENTRY=${entry} ${ARGN})
      attend_sealed_object(object ${entry} ${entry})
      list(APPEND entries ${entry})
      list(APPEND objects ${object})
    endif()
  endforeach()
  list(JOIN entries , listed)
  attend_kernel_unit(attend_choose ${sources}/choose.cpp ${${oldest}_flags} -DATTEND_ENTRIES=${listed} ${ARGN})
  set_target_properties(${entries} attend_choose PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

  add_library(attend_portable STATIC EXCLUDE_FROM_ALL ${objects} $<TARGET_OBJECTS:attend_choose>)
  set_target_properties(attend_portable PROPERTIES EXPORT_NAME portable LINKER_LANGUAGE CXX
    AUTOMOC OFF AUTOUIC OFF AUTORCC OFF)
  target_compile_definitions(attend_portable INTERFACE ATTEND_COMPILED_KERNELS)
  target_link_libraries(attend_portable INTERFACE attend::attend)
endfunction()
