# cuferry_add_check(<name> FILES <file>... [TYPES <type>...] [TARGETS <target>...] [OPTIONS <option>...])
#
# Adds a test that runs `cuferry check` on FILES with the compilers and flags of this build.
# Those come from compile_commands.json, so set CMAKE_EXPORT_COMPILE_COMMANDS before the targets are made,
# or name them in TARGETS. Set CUFERRY_COMMAND to choose how cuferry is started.
function(cuferry_add_check name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FILES;TYPES;TARGETS;OPTIONS")
  if(NOT arg_FILES OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Usage: cuferry_add_check(<name> FILES ... [TYPES ...] [TARGETS ...] [OPTIONS ...])")
  endif()
  if(arg_TARGETS)
    set_target_properties(${arg_TARGETS} PROPERTIES EXPORT_COMPILE_COMMANDS ON)
  elseif(NOT CMAKE_EXPORT_COMPILE_COMMANDS)
    message(FATAL_ERROR "cuferry_add_check needs the build's flags. "
                        "Set CMAKE_EXPORT_COMPILE_COMMANDS to ON, or name the targets in TARGETS.")
  endif()

  _cuferry_find_command(command)
  list(TRANSFORM arg_TYPES PREPEND "--type=")
  add_test(
    NAME ${name}
    COMMAND ${command} check ${arg_FILES} ${arg_TYPES} -p "${CMAKE_BINARY_DIR}" ${arg_OPTIONS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
endfunction()
