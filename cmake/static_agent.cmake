# longpole-agent: the commands of a fleet's hosts, linked statically for copying into a cloud's
# servers. `longpole` looks for it beside itself.
option(LONGPOLE_STATIC_AGENT "Build longpole-agent where the static libraries are found" ON)
if(NOT LONGPOLE_STATIC_AGENT OR LONGPOLE_SANITIZE)
    return()
endif()

set(agent_needs event_extra event_core yaml jansson hiredis pcre2-8 nghttp2 luajit-5.1 ssl crypto z
                brotlidec brotlicommon zstd)
if(URING_FOUND)
    list(APPEND agent_needs uring)
endif()
set(agent_libraries)
foreach(name IN LISTS agent_needs ITEMS c)
    find_library(STATIC_${name} lib${name}.a HINTS ${LIBS_LIBRARY_DIRS})
    mark_as_advanced(STATIC_${name})
    if(NOT STATIC_${name})
        message(STATUS "Building without longpole-agent: there is no lib${name}.a")
        return()
    endif()
    if(NOT name STREQUAL c)
        list(APPEND agent_libraries ${STATIC_${name}})
    endif()
endforeach()

# The archive is named as a file because the target would bring the shared libraries with it.
add_executable(longpole-agent src/cli/agent_main.c src/cli/allocator.c)
add_dependencies(longpole-agent longpole_core)
foreach(property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS)
    set_property(TARGET longpole-agent PROPERTY ${property}
                 $<TARGET_PROPERTY:longpole_core,INTERFACE_${property}>)
endforeach()
target_link_libraries(longpole-agent PRIVATE $<TARGET_FILE:longpole_core> ${agent_libraries}
                      Threads::Threads m ${CMAKE_DL_LIBS})
# Stripped, since every server fetches it. glibc warns that getaddrinfo and dlopen need its shared
# libraries, but from 2.34 it has DNS and /etc/hosts built in.
target_link_options(longpole-agent PRIVATE -static -s LINKER:--gc-sections)
target_compile_definitions(longpole-agent PRIVATE LP_WRAP_ALLOCATOR)
target_link_options(longpole-agent PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc)
install(TARGETS longpole-agent)
